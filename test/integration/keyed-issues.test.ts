import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { keyIdOf } from "../../src/engine/steps.ts";
import { mergeLineage } from "../../src/engine/upkeep/merge-lineage.ts";
import { markerOf } from "../../src/trackers/ledger/marker.ts";
import {
  BUILD_ENV,
  BUILD_FILES,
  type Build,
  buildDefinition,
  outcomesOf,
  sendBuild,
  settled,
} from "../support/builds.ts";
import { fence, markdown } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";

let instance: Instance;
let org: string;
let repo: string;

beforeAll(async () => {
  org = await gitea().freshOrg();
  const task = { title: "{{ event.job }} fails", body: "- [ ] Look at it", key: "{{ event.job }}" };
  instance = await createInstance({
    env: { ...BUILD_ENV, GITEA_URL: gitea().url, GITEA_TOKEN: gitea().token },
    files: {
      ...BUILD_FILES,
      ...buildDefinition("main", task),
      ...buildDefinition("weekly", { ...task, labels: ["bug", "ci"], on_repeat: "replace", carry_over: true }),
      "activity-definitions/follow.md": markdown(
        "trigger: { type: event, event_type: [gitea.issue.opened, gitea.issue.closed, gitea.issue.commented, gitea.issue.labeled] }",
        fence("rule", 'id: follow\ntask: { title: "After {{ run.event_type }} of {{ event.issue_number }}" }'),
      ),
    },
  });
  await instance.start();
});

beforeEach(async () => {
  repo = await freshRepo(org);
});

afterAll(() => instance.remove());

const build = (fields: Partial<Build> = {}) => outcomesOf(instance, { kind: "main", repo, ...fields });
const edit = (number: number, change: object) => gitea().api("PATCH", `/repos/${repo}/issues/${number}`, change);
const states = async () => (await issuesIn(repo)).map((issue) => issue.state);
const inHours = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

test("the whole life of a keyed issue, with no webhook from its repository", async () => {
  expect(await build()).toEqual(["created"]);
  const [{ body }] = await issuesIn(repo);
  await edit(1, { body: body.replace("[ ]", "[x]") });
  await gitea().api("POST", `/repos/${repo}/labels`, { name: "mine", color: "#ff0000" });
  await gitea().api("POST", `/repos/${repo}/issues/1/labels`, { labels: ["mine"] });
  expect([await build(), await build()]).toEqual([["repeated"], ["repeated"]]);
  expect(await issuesIn(repo)).toMatchObject([
    {
      body: expect.stringMatching(/^- \[x\] Look at it\n\n_Seen 3 times[^\n]*\n\n<!--/),
      labels: [{ name: "mine" }],
      comments: 0,
    },
  ]);

  await edit(1, { state: "closed" });
  expect(await build()).toEqual(["created"]);
  expect(await build({ ok: true })).toEqual(["resolved"]);
  expect([await states(), await commentsOn(repo, 2)]).toEqual([["closed", "closed"], ["Green again."]]);
  expect(await build({ ok: true })).toEqual(["nothing_open"]);

  expect(await build()).toEqual(["reopened"]);
  expect(await build({ ok: true })).toEqual(["resolved"]);
  await instance.db.issueKey.updateMany({ data: { resolved_at: inHours(-25) } });
  expect(await build()).toEqual(["created"]);
  expect(await states()).toEqual(["closed", "closed", "open"]);
});

test("twenty failures at the same moment give one issue, no notification, and a count of twenty", async () => {
  const at = new Date().toISOString();
  await settled(
    instance,
    await Promise.all(Array.from({ length: 20 }, () => sendBuild(instance, { kind: "main", repo, at }))),
  );
  expect(await issuesIn(repo)).toMatchObject([{ comments: 0, body: expect.stringContaining("Seen 20 times") }]);
});

test("an older event changes nothing, also when the recovery arrives before its failure", async () => {
  expect(await build({ at: inHours(-1), ok: true })).toEqual(["nothing_open"]);
  expect(await build({ at: inHours(-2) })).toEqual(["stale"]);
  expect(await build()).toEqual(["created"]);
  expect(await build({ at: inHours(-0.5), ok: true })).toEqual(["stale"]);
  expect(await states()).toEqual(["open"]);
});

test("a replacement links to and closes only its predecessor, and carries over the unticked boxes", async () => {
  await build({ kind: "weekly" });
  const [first] = await issuesIn(repo);
  await edit(1, { body: `- [x] Done\n- [ ] Left over\n\n${first.body}` });
  await gitea().api("POST", `/repos/${repo}/issues`, {
    title: first.title,
    labels: first.labels.map((label) => label.id),
  });
  expect(await build({ kind: "weekly" })).toEqual(["replaced"]);
  expect(await states()).toEqual(["closed", "open", "open"]);
  expect((await issuesIn(repo))[2].body).toMatch(
    /^- \[ \] Look at it\n\nCarried over from #1:\n\n- \[ \] Left over\n\n<!--/,
  );
});

test("an issue that took our number in a new repository of the same name is left alone", async () => {
  await build();
  await gitea().api("DELETE", `/repos/${repo}`);
  await new Promise((resolve) => setTimeout(resolve, 1000));
  await gitea().api("POST", `/orgs/${org}/repos`, { name: repo.split("/")[1] });
  await gitea().api("POST", `/repos/${repo}/issues`, { title: "build fails" });
  expect(await build({ ok: true })).toEqual(["nothing_open"]);
  expect(await states()).toEqual(["open"]);
});

test("a key follows its repository through a rename, and a new one of the old name starts afresh", async () => {
  const oldName = repo;
  expect(await build()).toEqual(["created"]);
  repo = `${oldName}-renamed`;
  await gitea().api("PATCH", `/repos/${oldName}`, { name: repo.split("/")[1] });
  const at = new Date().toISOString();
  const underBothNames = [repo, oldName, repo, oldName].map((name) =>
    sendBuild(instance, { kind: "main", repo: name, at }),
  );
  await settled(instance, await Promise.all(underBothNames));
  expect(await build({ repo: oldName })).toEqual(["repeated"]);
  expect(await states()).toEqual(["open"]);

  await gitea().api("POST", `/orgs/${org}/repos`, { name: oldName.split("/")[1] });
  expect(await build({ repo: oldName })).toEqual(["created"]);
  expect(await build({ ok: true })).toEqual(["resolved"]);
  expect(await build({ repo: oldName })).toEqual(["repeated"]);
  const tasks = await instance.db.ledgerStep.findMany({ where: { repo: { in: [repo, oldName] }, outcome: "created" } });
  expect(Object.fromEntries(tasks.map((task) => [task.repo, task.issue_state]))).toEqual({
    [repo]: "closed",
    [oldName]: "open",
  });
  expect([await states(), (await issuesIn(oldName)).length]).toEqual([["closed"], 1]);
});

test("an issue that the ledger lacks is found by a marker with the name from before a rename and a transfer", async () => {
  const markers = [keyIdOf("main", "gitea", repo, "build"), "0".repeat(32)].map(markerOf);
  await gitea().api("POST", `/repos/${repo}/issues`, { title: "build fails", body: markers.join("\n\n") });
  const [name, new_owner] = [`${repo.split("/")[1]}-renamed`, await gitea().freshOrg()];
  await gitea().api("PATCH", `/repos/${repo}`, { name });
  // Gitea's feed is sorted by the second.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  await gitea().api("POST", `/repos/${org}/${name}/transfer`, { new_owner });
  repo = `${new_owner}/${name}`;
  expect([await build(), await build({ ok: true }), await states()]).toEqual([["repeated"], ["resolved"], ["closed"]]);
});

test("a key that a late `renamed_from` hands over still follows its repository", async () => {
  expect(await build({ kind: "weekly" })).toEqual(["created"]);
  await mergeLineage(instance.db, "weekly", "main");
  await gitea().api("PATCH", `/repos/${repo}`, { name: `${repo.split("/")[1]}-renamed` });
  repo += "-renamed";
  expect(await build()).toEqual(["repeated"]);
  expect(await states()).toEqual(["open"]);
});

test("of two records for one repository, each under another name, the one with the open issue is kept", async () => {
  expect(await build({ ok: true })).toEqual(["nothing_open"]);
  await gitea().api("PATCH", `/repos/${repo}`, { name: `${repo.split("/")[1]}-renamed` });
  repo += "-renamed";
  expect(await build({ kind: "weekly" })).toEqual(["created"]);
  await mergeLineage(instance.db, "weekly", "main");
  expect(await build({ ok: true })).toEqual(["resolved"]);
  expect(await states()).toEqual(["closed"]);
});

test("our own writes start no run, while a person with the same account does", async () => {
  const config = { url: `${instance.url}/webhooks/gitea`, secret: SECRET, content_type: "json" };
  await gitea().api("POST", `/repos/${repo}/hooks`, {
    type: "gitea",
    active: true,
    events: ["issues", "issue_comment", "issue_label"],
    config,
  });
  const echoes = () =>
    instance.db.event.count({
      where: { echo_of: { not: null }, type: { notIn: ["gitea.issue.labeled", "gitea.issue.edited"] } },
    });
  await build({ kind: "weekly" });
  await expect.poll(() => instance.db.event.count({ where: { type: "gitea.issue.labeled" } })).toBeGreaterThan(0);
  await build({ kind: "weekly", ok: true });
  await expect.poll(echoes).toBe(3);
  expect(await states()).toEqual(["closed"]);

  await edit(1, { state: "open" });
  await edit(1, { state: "closed" });
  await expect.poll(echoes).toBe(4);
  await gitea().api("POST", `/repos/${repo}/issues`, { title: "A copy", body: (await issuesIn(repo))[0].body });
  await expect.poll(echoes).toBe(5);
  expect((await issuesIn(repo)).map((issue) => issue.title)).toEqual([
    "build fails",
    "After gitea.issue.closed of 1",
    "A copy",
    "After gitea.issue.opened of 3",
  ]);
});
