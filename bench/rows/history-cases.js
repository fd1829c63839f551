// What the `history` row asks of each page of the console.
import { CAPPED, definition, GATED, ISSUES, md5, WAITING } from "../lib/history.js";

/** The id of the run that this event of the history has. */
const runOf = (event) => `run-${md5(`event${event}`)}`;
// Events 515, 525 and 530 are of rule3, of the definition that waits and of the one that needs approval.
const [RUN, WAIT, APPROVAL] = [runOf(515), `wait-${md5(runOf(525))}`, `approval-${md5(runOf(530))}`];
const EVENT = md5("event515");

/**
 * A list with each filter, at its start and deep down. `rows` is how many the short history has, so the deep page is
 * among the oldest of either history, and shows the same in both.
 */
function lists(rows, ...filters) {
  return [{}, ...filters].flatMap((query) => [{ query }, { query: { ...query, cursor: rows }, name: deep(query) }]);
}

const deep = (query) => `?${decodeURIComponent(new URLSearchParams(query))} deep`.replace("? ", " ");
const explained = (name, q) => ({ name: ` ${name}`, query: { q } });
const ofDefinitions = (...ids) => ids.map((id) => ({ id }));

/** By the page's route. `id` stands for its `*`, `form` is posted, and `shows` has to be in the answer. */
export const CASES = {
  "GET /": [{}, { query: { per: "day" } }],
  "GET /health": [{}],
  "GET /definitions": [{}, { query: { status: "active" } }],
  "GET /definitions/*": ofDefinitions("rule3", WAITING, GATED, CAPPED, "by-hand"),
  "GET /events": lists(
    10_000,
    { type: "gitea.tag.created" },
    { type: "gitea.repo.deleted" },
    { type: "forge.push" },
    { repo: "acme/app3" },
    { repo: "acme/none" },
    { repo: "acme/app", number: 40 },
    { repo: "acme/app3", type: "gitea.push" },
    { repo: "acme/app3", type: "gitea.issue.edited" },
  ),
  "GET /explain": [
    explained("an event with a run", EVENT),
    explained("an event without one", md5("event504")),
    explained("a delivery", md5("delivery515")),
    explained("a repeated delivery", md5("repeat500")),
    explained("a run", RUN),
    explained("a wait", WAIT),
    explained("a task", md5(RUN)),
    explained("an issue", `${ISSUES}4#issuecomment-3`),
    explained("a definition", "rule3"),
    explained("a refused delivery", md5("refused4011")),
    { ...explained("an unknown id", "nothing"), status: 404 },
    { ...explained("an unknown issue", `${ISSUES}999999`), status: 404 },
  ],
  "GET /refused": lists(400, { status: 401 }),
  "GET /parked": lists(100),
  "GET /runs": lists(
    2000,
    { definition: "rule3" },
    { status: "failed" },
    { status: "running" },
    { status: "pending" },
    { definition: "rule3", status: "completed" },
    { definition: "rule3", status: "cancelled" },
  ),
  "GET /runs/*": [RUN, runOf(525), runOf(530)].map((id, index) => ({ id, name: ["done", "waiting", "gated"][index] })),
  "GET /waits": lists(
    100,
    { status: "waiting" },
    { status: "elapsed" },
    { definition: WAITING },
    { definition: "rule3" },
  ),
  "GET /tasks": lists(
    1900,
    { definition: "rule3" },
    { status: "created" },
    { status: "failed" },
    { status: "held" },
    { status: "pending" },
    { definition: CAPPED, status: "held" },
    { definition: "rule3", status: "held" },
    { definition: "rule3", status: "closed" },
  ),
  "GET /approvals": lists(
    100,
    { status: "pending" },
    { status: "rejected" },
    { definition: GATED },
    { definition: "rule3" },
  ),
  "GET /approvals/*": [{ id: APPROVAL, name: "pending" }],
  "GET /actions": [{}],
  "GET /start/*": [{ id: "by-hand" }],
  "POST /start/*": [{ id: "by-hand", form: {}, shows: "Nothing was written" }],
  "GET /try": [
    {},
    { query: { definition: "rule3", event: EVENT }, name: " from a definition", shows: "Issues opened" },
  ],
  "POST /try": [
    { form: { file: "rule3.md", text: definition(3, "Look at {{ event.branch }}") }, shows: "Only the live version" },
  ],
};
