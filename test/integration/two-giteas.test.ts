/** One service between two real Giteas that have a repository of the same name. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { fence, markdown } from "../support/definitions.ts";
import { RECORDED_FOLDER } from "../support/deliveries.ts";
import { gitea, startOtherGitea } from "../support/gitea.ts";
import { createInstance } from "../support/instance.ts";
import { twoGiteas } from "../support/named-trackers.ts";
import { uniqueName } from "../support/servers.ts";

const org = uniqueName("acme");
const repo = `/repos/${org}/app`;
const KEY = "{{ event.repo_full_name }}#{{ event.issue_number }}";
const forges = { work: gitea(), home: undefined as Awaited<ReturnType<typeof startOtherGitea>> };
let instance;
let service;

const onOpened = (...rules: string[]) =>
  markdown("trigger: { type: event, event_type: gitea.issue.opened }", ...rules.map((rule) => fence("rule", rule)));

async function addRepository({ api }) {
  await api("POST", "/orgs", { username: org });
  await api("POST", `/orgs/${org}/repos`, { name: "app" });
}

beforeAll(async () => {
  [forges.home] = await Promise.all([startOtherGitea(), addRepository(forges.work)]);
  instance = await createInstance({
    env: { ...twoGiteas(forges.work, forges.home), ACTIVITY_DEFINITION_DIRS: "team" },
    files: {
      "activity-definitions/follow-up.md": onOpened(
        `id: follow-up
context_sources: [{ name: issue, type: issue }]
task: { key: "${KEY}", title: "{{ event.forge }}: {{ context.issue.title }}" }`,
        `id: escalate
wait: { for: 1h, key: "${KEY}", cancel_on: [gitea.issue.closed] }
task: { title: Escalated }`,
      ),
      "team/greet.md": onOpened(
        'id: greet\nsteps: [{ action: issue.comment, with: { number: "{{ event.issue_number }}", body: Hello } }]',
      ),
      "policy.yaml": `sources: { team: { write: ["home:${org}/*"] } }`,
    },
  });
  [service] = await Promise.all([instance.start(), addRepository(forges.home)]);
  const reports = await Promise.all(["work", "home"].map((name) => instance.json("connect", name, org)));
  expect(reports.map(({ ok, url }) => ok && url)).toEqual(
    ["work", "home"].map((to) => `${instance.url}/webhooks/${to}`),
  );
});
afterAll(() => Promise.all([instance?.remove(), forges.home?.stop()]));

const onBoth = (ask) => Promise.all(Object.entries(forges).map(([name, { api }]) => ask(api, name)));
const titles = () =>
  onBoth(async (api) => (await api("GET", `${repo}/issues?state=all`)).map(({ title }) => title).sort());
const waits = async () =>
  (await instance.db.ruleWait.findMany()).map(({ forge, key, status }) => `${forge} ${key.at(-1)} ${status}`).sort();

test("each event's issue lands on its own forge, under a key and a policy of its own", async () => {
  const { db } = instance;
  await onBoth((api, name) => api("POST", `${repo}/issues`, { title: `Broken at ${name}` }));
  await expect.poll(titles).toEqual([
    ["Broken at work", "work: Broken at work"],
    ["Broken at home", "home: Broken at home"],
  ]);
  await expect.poll(() => db.activityRun.count({ where: { finished_at: { not: null } } })).toBe(4);
  expect(await onBoth(async (api) => (await api("GET", `${repo}/issues/1/comments`)).length)).toEqual([0, 1]);
  expect(await db.ledgerStep.findMany({ where: { status: "failed" } })).toMatchObject([
    { tracker: "work", error: expect.stringContaining(`does not let ./team write to work:${org}/app`) },
  ]);

  await forges.home.api("PATCH", `${repo}/issues/1`, { state: "closed" });
  await expect.poll(waits).toEqual(["home 1 cancelled", "work 1 waiting"]);
  const echoes = { type: "gitea.issue.opened", echo_of: { not: null } };
  await expect.poll(() => db.event.count({ where: echoes })).toBe(2);
});

test("what was done on both while the service was stopped is caught up, once", async () => {
  await service.stop();
  await onBoth((api, name) => api("POST", `${repo}/issues`, { title: `Missed at ${name}` }));
  await forges.work.api("PATCH", `${repo}/issues/1`, { state: "closed" });
  service = await instance.start();
  await expect.poll(titles).toEqual([
    ["Broken at work", "Missed at work", "work: Broken at work", "work: Missed at work"],
    ["Broken at home", "Missed at home", "home: Broken at home", "home: Missed at home"],
  ]);
  await expect.poll(waits).toEqual(["home 1 cancelled", "home 3 waiting", "work 1 cancelled", "work 3 waiting"]);
  const { items } = await instance.json("events", "--type", "gitea.issue.opened");
  const causes = items.filter(({ status }) => status === "stored");
  expect(causes.map(({ forge, attributes }) => `${forge} ${attributes.issue_number}`).sort()).toEqual([
    "home 1",
    "home 3",
    "work 1",
    "work 3",
  ]);
});

test("one text that `send` posts to both is two events, and again is none", async () => {
  const ids = [];
  for (const forge of ["work", "home", "work"])
    ids.push((await instance.json("send", `${RECORDED_FOLDER}repo-created.json`, "--forge", forge)).event_id);
  expect(ids[2]).toBe(ids[0]);
  const stored = () => instance.db.event.findMany({ where: { id: { in: ids } }, orderBy: { seq: "asc" } });
  await expect.poll(stored).toMatchObject([{ forge: "work" }, { forge: "home" }]);
});
