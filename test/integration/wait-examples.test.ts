/** The examples that wait, on a real Gitea. Only their periods are shortened. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, test } from "vitest";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { commentsOn, freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { definitionFile, onEvents } from "../support/manual.ts";

const { api, freshOrg, addOrgHook, url, token, user } = gitea();
const example = (name: string) => readFileSync(`examples/${name}.md`, "utf8");

let instance: Instance;
let org: string;
let hook: { id: number };
const proxy = await startFaultProxy(url);
/** The service cannot read these repositories yet, so a slow machine does not make a person late. */
const unreadable = new Set<string>();
proxy.decide = ({ path }) => ([...unreadable].some((repo) => path.includes(`${repo}/`)) ? "hold" : "pass");

beforeAll(async () => {
  org = await freshOrg();
  await api("POST", `/orgs/${org}/repos`, { name: "ops" });
  const sla = example("sev1-sla").replace("for: 30m", "for: 2s").replace("for: 2h", "for: 4s");
  instance = await createInstance({
    env: { GITEA_URL: proxy.url, GITEA_TOKEN: token, WEBHOOK_SECRET_ALERTMANAGER: SECRET },
    files: {
      "activity-definitions/sev1-sla.md": sla.replaceAll("acme/ops", `${org}/ops`),
      "activity-definitions/remind-me.md": example("remind-me"),
      ...definitionFile("page", onEvents("alertmanager.alert.firing"), {
        task: { repo: "{{ event.labels.repo }}", title: "{{ event.alertname }}", labels: ["sev1"] },
      }),
    },
  });
  hook = await addOrgHook(org, `${instance.url}/webhooks/gitea`, SECRET, ["issues"]);
  await instance.start();
});

afterAll(async () => {
  await api("DELETE", `/orgs/${org}/hooks/${hook.id}`);
  await Promise.all([instance.remove(), proxy.close()]);
});

async function openSev1(repo: string, fields = {}) {
  const label = await api("POST", `/repos/${repo}/labels`, { name: "sev1", color: "ff0000" });
  await api("POST", `/repos/${repo}/issues`, { title: "Down", labels: [label.id], ...fields });
}

const escalationsOf = async (repo: string) =>
  (await issuesIn(`${org}/ops`)).filter(({ body }) => body.includes(`${repo}/issues/1`));

/** Both stages, for both the opening and the label, have ended, and so have their runs. */
async function bothStagesOver(repo: string, expect) {
  const where = { key: { contains: `${repo}/` }, status: { not: "waiting" } };
  await expect.poll(() => instance.db.ruleWait.count({ where })).toBe(4);
  await expect.poll(() => instance.db.activityRun.count({ where: { finished_at: null } })).toBe(0);
}

async function expectBothStages(repo: string, expect) {
  await bothStagesOver(repo, expect);
  const escalations = await escalationsOf(repo);
  expect(escalations).toMatchObject([{ title: "Nobody has taken Down", body: expect.stringMatching(/^@ana/) }]);
  expect(await commentsOn(`${org}/ops`, escalations[0].number)).toEqual([expect.stringMatching(/^@ben/)]);
  return escalations[0];
}

test.concurrent("the SLA escalates twice when nobody takes the issue, and not its own escalation", async ({
  expect,
}) => {
  const repo = await freshRepo(org);
  await openSev1(repo);
  const { html_url } = await expectBothStages(repo, expect);
  const where = { type: "gitea.issue.opened", echo_of: { not: null } };
  const echo = async () =>
    (await instance.db.event.findMany({ where })).find((one: any) => one.attributes.html_url === html_url);
  await expect.poll(echo).toBeDefined();
  expect(await instance.db.activityRun.count({ where: { event_seqs: { has: (await echo()).seq } } })).toBe(0);
});

test.concurrent("the SLA also watches an issue that an alert has opened", async ({ expect }) => {
  const repo = await freshRepo(org);
  const alert = { status: "firing", fingerprint: "5f2a", startsAt: new Date().toISOString() };
  const body = JSON.stringify({ receiver: "ops", alerts: [{ ...alert, labels: { alertname: "Down", repo } }] });
  expect(await instance.send({ source: "alertmanager", headers: {}, body })).toMatchObject({ status: 202 });
  await expectBothStages(repo, expect);
});

test.concurrent.for([
  ["somebody is assigned", {}, { assignees: [user] }],
  ["it is closed", {}, { state: "closed" }],
  ["it was opened with an assignee", { assignees: [user] }, null],
])("the SLA does not escalate when %s", async ([, fields, change], { expect }) => {
  const repo = await freshRepo(org);
  unreadable.add(repo);
  await openSev1(repo, fields);
  if (change) await api("PATCH", `/repos/${repo}/issues/1`, change);
  unreadable.delete(repo);
  await proxy.release();
  await bothStagesOver(repo, expect);
  expect(await escalationsOf(repo)).toEqual([]);
  expect(await instance.db.activityRun.count({ where: { status: "failed" } })).toBe(0);
});

test.concurrent("a reminder comes after its time, and a time that cannot be read gets a hint", async ({ expect }) => {
  const repo = await freshRepo(org);
  await api("POST", `/repos/${repo}/issues`, { title: "Look again" });
  const say = (body: string) => api("POST", `/repos/${repo}/issues/1/comments`, { body });
  const asked = await say("/remind me in 3 seconds");
  await say("/remind me in a while");
  await expect.poll(() => commentsOn(repo, 1)).toHaveLength(4);
  const comments = await api("GET", `/repos/${repo}/issues/1/comments`);
  const reminder = comments.find(({ body }) =>
    body.startsWith(`@${user}, you asked for a reminder: ${asked.html_url}`),
  );
  expect(Date.parse(reminder.created_at) - Date.parse(asked.created_at)).toBeGreaterThanOrEqual(3000);
  expect(await commentsOn(repo, 1)).toContain("When? Write `/remind me in 3 hours`.");
  expect(await instance.db.activityRun.count({ where: { status: "failed" } })).toBe(0);
});
