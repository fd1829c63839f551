/** One service between the fake GitLab's webhooks and its API. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { connectForge } from "../../src/operations/connect.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import { clientOf } from "../../src/trackers/configure.ts";
import { deliveryLog } from "../../src/trackers/gitlab/deliveries.ts";
import { claimEcho } from "../../src/trackers/ledger/claim-echo.ts";
import { fetchMissedDeliveries } from "../../src/trackers/redeliveries.ts";
import { call } from "../support/contract/world.ts";
import { fence, markdown } from "../support/definitions.ts";
import { startFakeGitLab } from "../support/fake-gitlab/index.ts";
import { freshProject } from "../support/fake-gitlab/world.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { quiet, runByHand } from "../support/manual.ts";

const rule = (yaml: string) => fence("rule", yaml);
const example = (name: string) => readFileSync(`examples/${name}.md`, "utf8").replace(/```test.*/s, "");
const files = {
  "activity-definitions/digest.md": example("weekly-digest").replaceAll("acme", "acme/weekly"),
  "activity-definitions/command.md": example("label-command"),
  "activity-definitions/nudge.md": example("review-nudge")
    .replace("for: 2 working days", "for: 1s")
    .replace('"!event.draft"', `'!event.draft && event.owner == "acme/slow"'`),
  "activity-definitions/stale.md": readFileSync("examples/stale.md", "utf8").replaceAll("org: acme", "org: acme/old"),
  "activity-definitions/migrations.md": readFileSync("examples/migration-checklist.md", "utf8"),
  "activity-definitions/copy.md": markdown(
    "trigger: { type: event, event_type: forge.issue.opened }",
    rule(
      'id: copy\ncondition: event.issue_title == "Copy"\ntask: { title: Copied, body: "{{ event.issue_body }}", labels: [copy] }',
    ),
  ),
  "activity-definitions/answer.md": markdown(
    "trigger: { type: event, event_type: forge.issue.commented }\ncontext_sources: [{ name: it, type: issue }, { name: all, type: issues }]",
    rule(`id: answer
condition: event.comment_body == "ping"
steps:
  - { id: say, action: issue.comment, with: { body: "pong: {{ context.it.title }}" } }
  - { action: issue.update, with: { number: "{{ steps.say.output.number }}", add_labels: [answered] } }`),
    rule(`id: regret
condition: event.comment_body == "regret"
rollback: compensate
steps:
  - { action: issue.comment, with: { body: Soon gone } }
  - { action: issue.update, with: { title: Changed, add_labels: [new], remove_labels: [old], assignees: [ben] } }
  - { action: pull_request.request_review, with: { reviewers: [cleo] } }
  - { action: issue.close }
  - { action: issue.close, with: { number: 99 } }`),
    rule('id: copy\ncondition: event.comment_body == "copy"\ntask: { title: "{{ event.issue_title }}" }'),
    rule('id: guess\ncondition: event.comment_body == "guess"\nsteps: [{ action: issue.close, with: { number: 1 } }]'),
    rule(
      `id: list\ncondition: event.comment_body == "list"\nsteps: [{ action: issue.comment, with: { body: "{{ context.all.map(i, i.title) }}" } }]`,
    ),
  ),
};

const gitlab = await startFakeGitLab();
const log = createLogger({ LOG_LEVEL: "silent", variables: {} } as any);
let instance: Instance;
let settings: ReturnType<typeof loadSettings>;

const connect = (name: string, more = {}) =>
  connectForge(settings, instance.db, { forge: "gitlab", name, waitMs: 20_000, ...more });
const open = (project, fields = {}, type: "issues" | "merge_requests" = "issues") =>
  gitlab.open(project, type, { title: `One of the ${type}`, ...fields }, "ana");

/** The steps that what was just done has led to, once they have ended. */
async function stepsAfter(deed: () => unknown) {
  await gitlab.settled();
  const before = gitlab.hooks[0].logs.length;
  deed();
  await gitlab.settled();
  const { event_id } = JSON.parse(gitlab.hooks[0].logs.at(-before - 1).response_body);
  return (await instance.finishedRunsOf(event_id)).flatMap(({ steps }) => steps);
}

beforeAll(async () => {
  gitlab.commit(freshProject(gitlab), { "README.md": "" });
  instance = await createInstance({ files, env: { ...gitlab.settings, WEBHOOK_SECRET_GITLAB: SECRET } });
  settings = loadSettings(instance.variables, instance.root);
  await instance.start(["--sync"]);
  const { findings } = await connect("acme");
  expect(findings).toMatchObject([{ status: "ok" }, { status: "ok" }, { step: "delivery", status: "ok" }]);
});
afterAll(() => Promise.all([instance.remove(), gitlab.close()]));

test("a webhook gives an issue in a nested project, whose copied text runs nothing and whose echo starts nothing", async () => {
  const project = freshProject(gitlab);
  const description = "```\n/close\n```\n\n`\n/move acme/public\n`";
  const [step] = await stepsAfter(() => open(project, { title: "Copy", description }));
  expect(project.issues[1]).toMatchObject({ title: "Copied", state: "opened", labels: ["copy"], author: "robot" });
  expect(project.issues[1].description).toContain("\u200b/move acme/public");
  expect(gitlab.quickActions).toEqual([]);
  const echoes = { where: { echo_of: step.id } };
  await expect.poll(() => instance.db.event.count(echoes)).toBe(2);
  const address = `${step.issue_url.replace("issues", "work_items")}#note_1`;
  expect(JSON.stringify(await explain(instance.store, address))).toContain(step.run_id);
});

test("steps and reads go to the merge request or the issue that their number comes from", async () => {
  const project = freshProject(gitlab);
  const both = [open(project), open(project, {}, "merge_requests")];
  for (const [index, one] of both.entries()) {
    await stepsAfter(() => gitlab.note(one, "ping", "ana"));
    expect(both.map(({ notes, labels }) => notes.length + labels.length)).toEqual([3, 3 * index]);
    expect(one.notes[1].body).toContain(`pong: ${one.title}`);
  }
  const [guess] = await stepsAfter(() => gitlab.note(both[1], "guess", "ana"));
  expect([guess.error, ...both.map(({ state }) => state)]).toEqual([
    expect.stringContaining("is_pull_request"),
    "opened",
    "opened",
  ]);
});

test("a write to a merge request does not hide the same change to the issue of its number", async () => {
  const project = freshProject(gitlab);
  const merge = open(project, {}, "merge_requests");
  open(project);
  const steps = await stepsAfter(() => gitlab.note(merge, "ping", "ana"));
  const where = { echo_of: steps[1].id };
  await expect.poll(() => instance.db.event.count({ where })).toBe(1);
  // As if its echo were still to come.
  await instance.db.trackerWrite.updateMany({ where: { step_id: steps[1].id }, data: { labels: ["answered"] } });
  const about = { repo_full_name: steps[1].repo, sender: "robot", label: "answered" };
  const claim = (type: string, number: object) =>
    claimEcho(instance.db, { type, timestamp: new Date().toISOString(), attributes: { ...about, ...number } } as any);
  expect(await claim("gitlab.issue.labeled", { issue_number: 1 })).toBeNull();
  expect(await claim("gitlab.pull_request.labeled", { pull_number: 1 })).toBe(steps[1].id);
});

test("what is confidential stays out of a public project's issues, but can be answered where it is", async () => {
  const project = freshProject(gitlab);
  const [plain, secret] = [open(project), open(project, { confidential: true })];
  const refused = { status: "failed", error: expect.stringContaining("which is private") };
  expect(await stepsAfter(() => open(project, { title: "Copy", confidential: true }))).toMatchObject([refused]);
  expect((await stepsAfter(() => gitlab.note(plain, "ping", "ana", { internal: true })))[0]).toMatchObject(refused);
  expect(await stepsAfter(() => gitlab.note(plain, "list", "ana"))).toMatchObject([refused]);
  expect(await stepsAfter(() => gitlab.note(secret, "list", "ana"))).toMatchObject([{ status: "done" }]);

  const forMembers = freshProject(gitlab, { repository_access_level: "private" });
  const merge = open(forMembers, {}, "merge_requests");
  open(forMembers);
  expect(await stepsAfter(() => gitlab.note(merge, "copy", "ana"))).toMatchObject([refused]);
  expect(await stepsAfter(() => gitlab.note(merge, "ping", "ana"))).toMatchObject([
    { status: "done" },
    { status: "done" },
  ]);
});

test("the stale example warns an idle merge request, and not the issue of its number", async () => {
  const project = freshProject(gitlab, {}, "acme/old/deep");
  const idle = { updated_at: "2020-01-01T00:00:00Z" };
  const all = [open(project), open(project, idle, "merge_requests"), open(project, { ...idle, confidential: true })];
  expect(await instance.json("run", "stale")).toMatchObject({ status: "completed" });
  expect(all.map(({ notes, labels }) => [notes.length, ...labels])).toEqual([[0], [1, "stale"], [1, "stale"]]);
});

test("the migration example acts on a merge request after a later push", async () => {
  const project = freshProject(gitlab);
  gitlab.commit(project, { "README.md": "" });
  gitlab.commit(project, { "a.js": "" }, "topic", "main");
  const issue = open(project);
  expect(await stepsAfter(() => gitlab.open(project, "merge_requests", { title: "Change" }, "ben"))).toEqual([]);
  const [merge] = project.merge_requests;
  const steps = await stepsAfter(() => gitlab.pushTo(merge, { "db/migrations/1.sql": "one" }, "ben"));
  await expect.poll(() => instance.db.event.count({ where: { echo_of: { in: steps.map(({ id }) => id) } } })).toBe(3);
  expect(merge).toMatchObject({ labels: ["database"], notes: [{ author: "robot" }], reviewers: [{ username: "ana" }] });
  expect(issue).toMatchObject({ labels: [], notes: [] });
});

test("a rollback gives a merge request back what it had, and leaves the issue of its number alone", async () => {
  const project = freshProject(gitlab);
  const fields = { title: "Draft: Old", labels: "old", reviewer_ids: [gitlab.userId("ben")] };
  const [issue, merge] = [open(project), open(project, fields, "merge_requests")];
  const [untouched, { updated_at, ...before }] = [issue, merge].map(gitlab.shapes.issuable);
  const steps = await stepsAfter(() => gitlab.note(merge, "regret", "ana"));
  expect(steps.filter(({ direction }) => direction === "undo")).toMatchObject(Array(4).fill({ status: "done" }));
  expect(gitlab.shapes.issuable(merge)).toMatchObject(before);
  expect([merge.notes.map(({ body }) => body), gitlab.shapes.issuable(issue)]).toEqual([["regret"], untouched]);
});

test("the nudge example reminds the reviewers of a merge request, unless one has reviewed it", async () => {
  const project = freshProject(gitlab, {}, "acme/slow");
  gitlab.commit(project, { "README.md": "" });
  gitlab.commit(project, { "a.js": "" }, "topic", "main");
  const asked = { reviewer_ids: ["ben", "cleo"].map(gitlab.userId) };
  const [reviewed, waiting] = [1, 2].map(() => open(project, asked, "merge_requests"));
  gitlab.review(reviewed, "ben", "reviewed");
  await expect.poll(() => waiting.notes).toMatchObject([{ body: expect.stringContaining("review. @ben @cleo") }]);
  await quiet(instance);
  expect(reviewed.notes).toMatchObject([{ system: true }]);
});

test("the command example labels an issue, and each week's digest lists it and closes the last", async () => {
  const ops = gitlab.addProject("acme/weekly/ops", { visibility: "private" });
  const project = freshProject(gitlab, {}, "acme/weekly/deep");
  const issue = open(project, { title: "Ask @ben about ~bug" });
  open(project, {}, "merge_requests");
  await stepsAfter(() => gitlab.note(issue, "/add-label bug", "ana"));
  for (const _week of [1, 2]) expect(await runByHand(instance, "digest")).toMatchObject({ status: "completed" });
  expect(ops.issues.map(({ state }) => state)).toEqual(["closed", "opened"]);
  expect(ops.issues[1].description.split("\n").slice(0, 3)).toEqual([
    "### bug (1)",
    `- ${project.path}#1 Ask @\u200bben about ~\u200bbug`,
    "",
  ]);
});

test("after an outage the hook is switched on, what failed is resent once, and its pause is reported", async () => {
  const [project, [hook]] = [freshProject(gitlab), gitlab.hooks];
  const { url } = hook;
  await gitlab.settled();
  hook.url = `${gitlab.url}/api/v4/nowhere`;
  for (let n = 0; n < 5; n++) open(project, { title: "Copy" });
  await gitlab.settled();
  expect(gitlab.statusOf(hook)).toBe("temporarily_disabled");
  hook.url = url;

  const tracker = settings.trackers.find(({ name }) => name === "gitlab");
  const parts = {
    db: instance.db,
    log,
    stopping: new AbortController().signal,
    deadline: () => AbortSignal.timeout(60_000),
  };
  for (let turn = 0; turn < 2; turn++) await fetchMissedDeliveries(tracker, deliveryLog(tracker), parts, 0);
  await expect.poll(() => project.issues.filter(({ title }) => title === "Copied")).toHaveLength(4);
  expect(await instance.db.missedDelivery.findMany()).toMatchObject(Array(4).fill({ asked: 1, ask_at: null }));
  expect(await instance.db.catchUpGap.findMany()).toMatchObject([
    { name: "acme", what: expect.stringContaining("pauses") },
  ]);
});

test("a group without commits gets its hook, which GitLab cannot test", async () => {
  freshProject(gitlab, {}, "empty");
  const { findings } = await connect("empty");
  expect(findings).toMatchObject([{ status: "ok" }, { status: "ok" }, { step: "delivery", status: "warning" }]);
  await connect("empty", { remove: true });
});

test("on the free tier each project of a subgroup gets a hook, once, and --remove takes them away", async () => {
  gitlab.plan = "free";
  const projects = ["free/a", "free/a/b"].map((group) => freshProject(gitlab, {}, group));
  gitlab.scopes = ["read_api"];
  expect((await connect("free/a")).findings).toMatchObject([
    { status: "failed", message: expect.stringContaining("scope api") },
    { status: "ok", message: expect.stringContaining("each of the 2 projects") },
    { status: "warning" },
    { step: "delivery", status: "ok" },
  ]);
  gitlab.scopes = ["api"];
  expect(await connect(projects[0].path)).toMatchObject({ ok: true });
  const hooks = () => gitlab.hooks.slice(1).map(({ parent }) => parent);
  expect(hooks().sort()).toEqual(projects.map(({ path }) => path).sort());
  gitlab.hooks[1].issues_events = false;
  const wanted = { url: "", events: ["issue hook", "push hook", "system hook"] };
  const { connector } = clientOf(settings.trackers.find(({ name }) => name === "gitlab"));
  expect(await connector.missingEvents(instance.db, wanted, call())).toMatchObject([
    { owner: hooks()[0], events: ["issue hook"] },
  ]);
  await connect("free/a", { remove: true });
  expect([hooks(), await instance.db.watchedHook.count()]).toEqual([[], 1]);
  expect((await connect("free/nothing")).findings).toMatchObject([{ status: "failed" }]);
});
