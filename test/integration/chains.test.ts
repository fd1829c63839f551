import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { setPaused } from "../../src/operations/definitions.ts";
import { type FaultProxy, startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { definitionFile, onEvents, quiet, runByHand } from "../support/manual.ts";

let instance: Instance;
let proxy: FaultProxy;
let org: string;
let repo: string;

const text = (fallback?: string) => ({ type: "string", default: fallback });
const inRepo = { repo: "{{ params.repo }}" };
const onGitea = { ...inRepo, tracker: "gitea" };
const publishing = (type: string, attributes: object) => ({ action: "event.publish", with: { type, attributes } });

beforeAll(async () => {
  org = await gitea().freshOrg();
  proxy = await startFaultProxy(gitea().url);
  const params = { repo: text(), key: text("k"), due: text(""), close: { type: "boolean", default: false } };
  const task = { ...onGitea, key: "{{ params.key }}", title: "Do it", labels: ["ci"], due: "{{ params.due }}" };
  const secret = { name: "secret", type: "repo-file", repo: "{{ params.from }}", path: "README.md" };
  instance = await createInstance({
    // Gitea is not the default, so a rule that names no tracker gets there only by following its event.
    env: { ISSUE_SINK: "null,gitea", GITEA_URL: proxy.url, GITEA_TOKEN: gitea().token },
    files: {
      "event-types/note.md":
        "---\ntype: note\npublisher: acme\nattributes: { repo: string, text: string }\n---\nA note.",
      ...definitionFile(
        "maker",
        { params, timezone: "Asia/Tokyo" },
        { condition: "!params.close", task },
        { condition: "params.close", resolve: { ...onGitea, key: task.key } },
      ),
      ...definitionFile(
        "editor",
        { params: { repo: text() } },
        {
          steps: [
            { action: "issue.update", with: { ...onGitea, number: 1, title: "Do it now", add_labels: ["urgent"] } },
          ],
        },
      ),
      ...definitionFile(
        "follower",
        onEvents("task.created", "task.updated", "task.closed", "task.overdue"),
        { on: "task.closed", condition: 'event.key == "follow"', task: { title: "After {{ event.old.title }}" } },
        {
          on: "task.overdue",
          steps: [
            { action: "issue.comment", with: { number: "{{ event.issue_number }}", body: "Due {{ event.due }}" } },
          ],
        },
      ),
      ...definitionFile(
        "publisher",
        { params: { type: text("note"), attributes: { type: "object" } } },
        {
          steps: [
            { action: "event.publish", with: { type: "{{ params.type }}", attributes: "{{ params.attributes }}" } },
          ],
        },
      ),
      ...definitionFile(
        "listener",
        onEvents("note"),
        {
          condition: 'event.text != "loop"',
          task: { tracker: "gitea", repo: "{{ event.repo }}", title: "{{ event.text }}" },
        },
        { condition: 'event.text == "loop"', task: { repo: "acme/loop", title: "Again" } },
      ),
      ...definitionFile("looper", onEvents("task.created"), {
        condition: 'event.repo_full_name == "acme/loop"',
        steps: [publishing("note", { repo: "", text: "loop" })],
      }),
      ...definitionFile(
        "reader",
        { params: { repo: text(), from: text() }, context_sources: [secret] },
        { steps: [publishing("note", { ...inRepo, text: "{{ context.secret.text }}" })] },
        {
          steps: [
            {
              action: "definition.run",
              with: { id: "maker", params: { ...inRepo, key: "{{ context.secret.text }}" } },
            },
          ],
        },
      ),
    },
  });
  await instance.start();
});

beforeEach(async () => {
  repo = await freshRepo(org);
});

afterAll(async () => {
  await instance.remove();
  await proxy.close();
});

const edit = (change: object, number = 1) => gitea().api("PATCH", `/repos/${repo}/issues/${number}`, change);
const make = (params = {}) => runByHand(instance, "maker", { repo, ...params });

/** The events about this test's repository whose type starts so. */
async function eventsOf(prefix: string) {
  const rows = await instance.db.event.findMany({ where: { type: { startsWith: prefix } }, orderBy: { seq: "asc" } });
  return rows
    .map(({ type, chain, attributes }) => ({ type, chain, ...(attributes as any) }))
    .filter((event) => event.repo_full_name === repo);
}

/** Waits until the forge has reported this, and all that follows from it is done. */
async function reported(type: string, count = 1) {
  await expect.poll(async () => (await eventsOf(`gitea.issue.${type}`)).length).toBeGreaterThanOrEqual(count);
  await quiet(instance);
}

test("each change to a task is raised once, whether we made it or a person did, and not again by its echo", async () => {
  const config = { url: `${instance.url}/webhooks/gitea`, secret: SECRET, content_type: "json" };
  await gitea().api("POST", `/repos/${repo}/hooks`, { type: "gitea", active: true, events: ["issues"], config });
  await make();
  await make();
  // The change is stored and its reply is lost, so the step's second attempt finds nothing left to change.
  proxy.next("store-then-drop", ({ method }) => method === "PATCH");
  await runByHand(instance, "editor", { repo });
  await reported("labeled", 2);
  await reported("edited");
  // A person's edit is seen at once, also one that takes our marker away and then the title that we gave.
  await edit({ body: "Mine" });
  await edit({ title: "Later" });
  await gitea().api("PUT", `/repos/${repo}/issues/1/labels`, { labels: ["ci"] });
  await reported("unlabeled");
  await edit({ state: "closed" });
  await reported("closed");
  await edit({ state: "open" });
  await reported("reopened");
  await make({ close: true });
  await reported("closed", 2);

  const events = await eventsOf("task.");
  expect(events).toMatchObject([
    { type: "task.created", chain: ["maker"], old: { state: "" }, new: { state: "open", title: "Do it" } },
    {
      ...{ type: "task.updated", chain: ["editor"], changed: ["title", "labels"] },
      ...{ old: { title: "Do it", labels: ["ci"] }, new: { title: "Do it now", labels: ["ci", "urgent"] } },
    },
    { type: "task.updated", changed: ["body"], changed_by: gitea().user, old: { body: "" }, new: { body: "Mine" } },
    { type: "task.updated", changed: ["title"], old: { title: "Do it now" }, new: { title: "Later" } },
    { type: "task.updated", changed: ["labels"], changed_by: gitea().user, new: { labels: ["ci"] } },
    { type: "task.closed", chain: [], changed: ["state"], changed_by: gitea().user, old: { state: "open" } },
    { type: "task.updated", chain: [], changed: ["state"], new: { state: "open" } },
    { type: "task.closed", chain: ["maker"], changed: ["state"], changed_by: "" },
  ]);
  const { html_url } = (await issuesIn(repo))[0];
  const about = {
    definition_id: "maker",
    rule_id: "rule1",
    key: "k",
    tracker: "gitea",
    private: false,
    issue_number: 1,
  };
  for (const event of events) expect(event).toMatchObject({ ...about, html_url });
});

test("a following rule's task goes to the forge and repository of the first, and nothing is raised unheard", async () => {
  await make({ key: "follow" });
  await make({ key: "follow", close: true });
  await quiet(instance);
  expect((await issuesIn(repo)).map((issue) => issue.title)).toEqual(["Do it", "After Do it"]);

  const before = await eventsOf("task.");
  for (const id of ["follower", "looper"]) await setPaused(instance.store, id, "ana");
  await make();
  await make({ close: true });
  await quiet(instance);
  for (const id of ["follower", "looper"]) await setPaused(instance.store, id, null);
  expect(await eventsOf("task.")).toEqual(before);
});

test("task.overdue is raised once, and only if the tracker says that the issue is still open and due", async () => {
  await setPaused(instance.store, "follower", "ana");
  for (const key of ["late", "closed", "moved"]) await make({ key, due: "2020-01-10" });
  await edit({ state: "closed" }, 2);
  await edit({ due_date: "2999-01-10T12:00:00Z" }, 3);
  const moments = async () =>
    (await instance.db.taskState.findMany({ where: { overdue_at: { not: null } } })).map((row) =>
      row.overdue_at?.toISOString(),
    );
  expect(await moments()).toEqual(Array(3).fill("2020-01-10T15:00:00.000Z"));

  // The first look meets an outage, which pauses the tracker and loses nothing.
  proxy.next("rate-limit", ({ method, path }) => method === "GET" && /issues\/\d$/.test(path));
  await setPaused(instance.store, "follower", null);
  await expect.poll(moments).toEqual(["2999-01-10T15:00:00.000Z"]);
  await quiet(instance);
  expect(await eventsOf("task.overdue")).toMatchObject([{ key: "late", due: "2020-01-10", chain: ["maker"] }]);
  expect(await commentsOn(repo, 1)).toEqual(["Due 2020-01-10"]);
  expect(await instance.db.trackerState.count({ where: { paused_until: { not: null } } })).toBe(0);
});

test("event.publish gives one event, and refuses what the API would refuse", async () => {
  const publish = (params) => runByHand(instance, "publisher", params);
  const [fine, ...refused] = await Promise.all([
    publish({ attributes: { repo, text: "Hello" } }),
    publish({ attributes: { repo, text: 1 } }),
    publish({ type: "gitea.push", attributes: {} }),
    publish({ type: "task.closed", attributes: {} }),
  ]);
  expect(await instance.finishedRunsOf(fine.steps[0]?.output?.event_id as string)).toMatchObject([
    { chain: ["publisher"] },
  ]);
  expect((await issuesIn(repo)).map((issue) => issue.title)).toEqual(["Hello"]);
  expect(refused.map((run) => run.error)).toEqual([
    expect.stringContaining("text must be text"),
    expect.stringContaining("only from a signed /webhooks/gitea"),
    expect.stringContaining("Only activity-core itself"),
  ]);
  expect(await instance.db.ledgerStep.count({ where: { action: "event.publish", admitted_no: { not: null } } })).toBe(
    1,
  );
});

test("what was read from a private repository reaches no public one through an event or a nested run", async () => {
  const from = await gitea().api("POST", `/orgs/${org}/repos`, { name: "vault", private: true, auto_init: true });
  await runByHand(instance, "reader", { repo, from: from.full_name });
  await quiet(instance);
  const followers = await instance.db.activityRun.findMany({ where: { chain: { equals: ["reader"] } } });
  const refused = { status: "failed", error: expect.stringContaining(`${from.full_name}, which is private`) };
  expect(followers).toMatchObject([refused, refused]);
  expect(await issuesIn(repo)).toEqual([]);
});

test("a loop through published events and task events ends in a failed run that shows the chain", async () => {
  await runByHand(instance, "publisher", { attributes: { repo, text: "loop" } });
  await quiet(instance);
  const stopped = await instance.db.activityRun.findMany({ where: { error: { contains: "nested more than 8" } } });
  const chain = `publisher${" → listener → looper".repeat(4)} → listener.`;
  expect(stopped).toMatchObject([{ status: "failed", error: expect.stringContaining(chain) }]);
});
