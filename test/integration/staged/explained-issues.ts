/** Finding events by their repository and issue, in `events` and `explain`. */
import { afterAll, expect, test } from "vitest";
import { pruneAll } from "../../../src/engine/upkeep/prune.ts";
import { listEvents } from "../../../src/operations/events.ts";
import { explain } from "../../../src/operations/explain/explain.ts";
import { createRefusalLog } from "../../../src/store/deliveries.ts";
import { backfillEvents } from "../../../src/store/event-search.ts";
import { eventsOf, fromGithub, githubIssue, recorded } from "../../support/deliveries.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { definitionFile, onEvents } from "../../support/manual.ts";
import { route } from "../../support/routing.ts";
import { createStage } from "../../support/stage.ts";
import { waitDriver } from "../../support/waits.ts";

const tracker = await startFakeRest();
const stage = await createStage(
  definitionFile("triage", onEvents("github.issue.opened"), {
    condition: 'event.issue_title == "It breaks"',
    task: { title: "T", repo: "acme/ops" },
  }),
  tracker.settings,
);
afterAll(() => Promise.all([stage.remove(), tracker.close()]));
const { db, store } = stage;

async function arrive(
  action: string,
  number: number,
  { host = "github.example", title = "It breaks", forge = undefined } = {},
) {
  const issue = githubIssue({ number, title, html_url: `https://${host}/acme/app/issues/${number}` });
  const [envelope] = eventsOf(fromGithub("issues", { action, issue, label: { name: "bug" } }));
  await route(stage, () => [{ envelope: { ...envelope, forge }, chain: [] }]);
  await waitDriver(stage).work();
  return envelope.id;
}
const listed = async (query: object) => (await listEvents(store, query)).items.map(({ id }) => id);
const explained = async (id: string) => (await explain(store, id)).causes.map(({ event }) => event.id);

const opened = await arrive("opened", 7);
const labeled = await arrive("labeled", 7);
const other = await arrive("opened", 8, { title: "A wish" });
const elsewhere = await arrive("labeled", 7, { host: "work.example", forge: "work" });

test("an item has its repository, subject and outcome", async () => {
  expect((await listEvents(store, { repo: "ACME/App" })).items.slice(1)).toMatchObject([
    { repo: "acme/app", number: 8, subject: "#8 A wish", outcome: "not_matched", definitions: [] },
    { subject: "#7 It breaks (bug)", outcome: "no_trigger" },
    { subject: "#7 It breaks", outcome: "created", definitions: ["triage"] },
  ]);
  await expect(listed({ number: 7 })).rejects.toThrow("without its repository");
  await expect(listed({ repo: "acme/app", number: "seven" })).rejects.toThrow("such as 7");
  await expect(listed({ repo: "https://github.example/acme/app" })).rejects.toThrow("such as acme/app");
});

async function expectFound() {
  expect(await listed({ repo: "acme/app", number: "7" })).toEqual([elsewhere, labeled, opened]);
  expect(await listed({ repo: "work:acme/app" })).toEqual([elsewhere]);
  expect(await listed({ repo: "acme/app", type: "forge.issue.opened" })).toEqual([other, opened]);
  const { next } = await listEvents(store, { repo: "acme/app", limit: 1 });
  expect(await listed({ repo: "acme/app", limit: 2, cursor: next })).toEqual([other, labeled]);
  expect(await explained("https://GitHub.example/Acme/app/issues/7/?x=1#comment-3")).toEqual([opened, labeled]);
  expect(await explained("acme/app#7")).toEqual([opened, labeled, elsewhere]);
}

test("events are found by repository and issue, also before and while those of an earlier release are indexed", async () => {
  await expectFound();
  const { seq } = await db.event.findFirstOrThrow({ where: { id: labeled } });
  await db.event.updateMany({ where: { seq: { lte: seq } }, data: { repo: null, number: null } });
  await db.eventBackfill.updateMany({ data: { until: seq } });
  await expectFound();
  expect(await backfillEvents(db)).toBe(false);
  expect(await db.eventBackfill.findMany()).toEqual([{ until: 0n }]);
  await expectFound();
});

test("an issue that we wrote is explained by its run, at whatever address its tracker gave", async () => {
  const { issue_url, issue_number } = await db.ledgerStep.findFirstOrThrow();
  expect(await explained(`${issue_url}/#comment-3`)).toEqual([opened]);
  expect(await explained(`acme/ops#${issue_number}`)).toEqual([opened]);
});

test("refused deliveries about an issue are shown, and those that could not be read are mentioned", async () => {
  const page = "https://github.example/acme/app/issues/9";
  await expect(explain(store, page)).rejects.toThrow(/No event about .* is stored.*sets the hook up\.$/);
  const log = createRefusalLog(db);
  log.add({ source: "github", status: 401, reason: "No signature." });
  await log.flush();
  await expect(explain(store, page)).rejects.toThrow("could not be read: 1");
  for (const host of ["github.example", "work.example"]) {
    log.add({
      source: "github",
      status: 401,
      reason: host,
      repo: "Acme/app",
      number: 9,
      page: page.replace("github.example", host),
    });
  }
  await log.flush();
  expect((await explain(store, page)).refusals).toMatchObject([{ reason: "github.example", about: "Acme/app#9" }]);
});

test("a pull request is explained by its URL, or that of one of its tabs", async () => {
  const envelopes = ["issue-opened", "pull-opened", "pull-comment"].map((name) => eventsOf(recorded(name))[0]);
  await route(stage, () => envelopes.map((envelope) => ({ envelope, chain: [] })));
  const page = "https://git.example.com/acme/Billing_Service.v2/pulls/2";
  for (const address of [page, `${page}/files`, `${page}#issuecomment-1`]) {
    expect(await explained(address), address).toEqual(envelopes.slice(1).map(({ id }) => id));
  }
  await expect(explain(store, `${page}0`)).rejects.toThrow("No event about");
});

test("a definition is explained by its id or its file", async () => {
  for (const name of ["triage", "./activity-definitions/triage.md"]) {
    expect((await explain(store, name)).definition).toMatchObject({ definition: "triage", totals: { issues: 1 } });
  }
  await expect(explain(store, "triag")).rejects.toThrow("Did you mean triage?");
});

test("a pruned event is still found", async () => {
  await pruneAll(db, new Date(Date.now() + 60_000));
  expect((await listEvents(store, { repo: "acme/app", number: 8 })).items).toMatchObject([
    { status: "pruned", repo: "acme/app", subject: "#8" },
  ]);
  expect(await explained("https://github.example/acme/app/issues/8")).toEqual([other]);
});
