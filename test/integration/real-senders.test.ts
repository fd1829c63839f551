/** The whole service between a real Gitea and a real Alertmanager, through a downtime and an alert that flaps. */
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { startAlertmanager } from "../support/alertmanager.ts";
import { fence, markdown } from "../support/definitions.ts";
import { gitea } from "../support/gitea.ts";
import { createInstance, SECRET } from "../support/instance.ts";

const { api, freshOrg, url, token } = gitea();
const TYPES = ["push", "issue.opened", "issue.commented", "issue.closed", "pull_request.merged", "release.published"];
let org;
let instance;
let service;

beforeAll(async () => {
  org = await freshOrg();
  await api("POST", `/orgs/${org}/repos`, { name: "ops" });
  await api("POST", `/orgs/${org}/repos`, { name: "app", auto_init: true, default_branch: "main" });
  await api("POST", `/repos/${org}/app/contents/a.txt`, { content: btoa("a"), new_branch: "fix" });
  await api("POST", `/repos/${org}/app/pulls`, { title: "Fix", head: "fix", base: "main" });

  const rule = (type, n) => {
    const title = type === "push" ? "push {{ event.changed_files }}" : type;
    return fence("rule", `id: r${n}\non: gitea.${type}\ntask: { repo: ${org}/ops, title: "${title}", labels: [seen] }`);
  };
  const types = [...TYPES, "workflow.completed"];
  const sticky = `id: keep\ncondition: event.severity == "sticky"
task: { repo: ${org}/ops, key: "{{ event.fingerprint }}", title: "{{ event.alertname }}", on_closed: reopen }`;
  instance = await createInstance({
    files: {
      "activity-definitions/all.md": markdown(
        `trigger: { type: event, event_type: [${types.map((type) => `gitea.${type}`)}] }`,
        ...types.map(rule),
      ),
      "activity-definitions/alerts.md": readFileSync(packagePath("examples/alerts.md"), "utf8").replaceAll(
        "acme/",
        `${org}/`,
      ),
      "activity-definitions/sticky.md": markdown(
        "trigger: { type: event, event_type: alertmanager.alert.firing }",
        fence("rule", sticky),
      ),
    },
    env: { GITEA_URL: url, GITEA_TOKEN: token, WEBHOOK_SECRET_ALERTMANAGER: SECRET },
  });
  service = await instance.start();
  expect((await instance.json("connect", "gitea", org)).ok).toBe(true);
});
afterAll(() => instance.remove());

const issues = () => api("GET", `/repos/${org}/ops/issues?state=all&limit=50`);
const titles = async () => (await issues()).map(({ title }) => title).sort();

/** Takes the service's port, and keeps each request that arrives without ever answering it. */
async function loseDeliveries() {
  const lost: Buffer[][] = [];
  const server = createServer((socket) => {
    const chunks = [];
    lost.push(chunks);
    socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
    socket.setTimeout(500, () => socket.destroy());
  });
  await new Promise((resolve) => server.listen(Number(instance.variables.PORT), "127.0.0.1", resolve));
  const deliveries = () =>
    lost.map((chunks) => {
      const [head, body = ""] = Buffer.concat(chunks).toString().split("\r\n\r\n");
      const lines = [...head.matchAll(/^(x-gitea-[\w-]+): (.*)$/gim)];
      return { headers: Object.fromEntries(lines.map(([, name, value]) => [name.toLowerCase(), value])), body };
    });
  return { deliveries, close: () => new Promise((resolve) => server.close(resolve)) };
}

test("what was done while the service was stopped is acted on once, and replaying it adds nothing", async () => {
  await service.stop();
  const hole = await loseDeliveries();
  const repo = `/repos/${org}/app`;
  await api("POST", `${repo}/issues`, { title: "It breaks" });
  await api("POST", `${repo}/issues/2/comments`, { body: "Me too" });
  await api("PATCH", `${repo}/issues/2`, { state: "closed" });
  await expect.poll(() => api("POST", `${repo}/pulls/1/merge`, { Do: "merge" }).then(() => true, String)).toBe(true);
  await api("POST", `${repo}/releases`, { tag_name: "v1" });
  // The release's tag is a push and a create as well.
  await expect.poll(() => hole.deliveries().length).toBe(8);
  await hole.close();

  service = await instance.start();
  const expected = ["push a.txt", ...TYPES.slice(1)].sort();
  await expect.poll(titles).toEqual(expected);
  const { id } = await instance.db.event.findFirstOrThrow({ where: { type: "gitea.pull_request.merged" } });
  expect((await instance.cli(["explain", id])).stdout).toContain("It was caught up");

  for (const delivery of hole.deliveries()) {
    const { status, body } = await instance.send(delivery);
    if (status === 202)
      await expect
        .poll(
          () => instance.db.eventRepeat.count({ where: { delivery_id: delivery.headers["x-gitea-delivery"] } }),
          body.type,
        )
        .toBe(1);
  }
  expect([await titles(), await instance.db.activityRun.count()]).toEqual([expected, expected.length]);

  const { checks } = JSON.parse((await instance.cli(["doctor", "--json"])).stdout);
  expect(checks.filter(({ check }) => check === "work")).toMatchObject([
    { status: "warning", message: expect.stringMatching(`in ${org}, from 20.* to 20.*gitea.workflow.completed`) },
  ]);
});

test("an issue that was closed in time while the service was stopped does not escalate, and another does", async () => {
  const rule = `id: escalate
condition: event.issue_title.startsWith("sev1")
wait: { for: 1h, key: "{{ event.issue_title }}", cancel_on: [gitea.issue.closed] }
task: { repo: ${org}/sla, title: "Nobody has taken {{ event.issue_title }}" }`;
  const trigger = "trigger: { type: event, event_type: gitea.issue.opened }";
  instance.write({ "activity-definitions/sla.md": markdown(trigger, fence("rule", rule)) });
  await Promise.all([instance.json("sync-activity-definitions"), api("POST", `/orgs/${org}/repos`, { name: "sla" })]);
  const { db } = instance;
  const path = `/repos/${org}/sla/issues`;
  for (const title of ["sev1 closed", "sev1 open", "sev1 later"]) await api("POST", path, { title });
  await expect.poll(() => db.ruleWait.count()).toBe(3);
  /** Brings the deadline to the next full second, so that how long the steps before took does not matter. */
  async function endSoon(...keys: string[]) {
    const until = new Date(Math.floor(Date.now() / 1000) * 1000 + 1000);
    await db.ruleWait.updateMany({ where: { key: { in: keys } }, data: { until, due_at: until, status: "waiting" } });
    await sleep(until.getTime() - Date.now());
  }

  await service.stop();
  const hole = await loseDeliveries();
  await api("PATCH", `${path}/1`, { state: "closed" });
  await expect.poll(() => hole.deliveries().length).toBeGreaterThan(0);
  await hole.close();
  await endSoon("sev1 closed", "sev1 open");
  service = await instance.start();

  const escalated = async () =>
    (await api("GET", `${path}?state=all`)).map(({ title }) => title).filter((title) => title.startsWith("Nobody"));
  await expect.poll(escalated).toEqual(["Nobody has taken sev1 open"]);
  expect(service.output()).toContain("A wait is held");
  expect(await db.ruleWait.findFirst({ where: { key: "sev1 closed" } })).toMatchObject({ status: "cancelled" });

  // The next round is two minutes away, and a running receiver needs none.
  await endSoon("sev1 later");
  await expect.poll(() => db.ruleWait.count({ where: { status: "elapsed" } })).toBe(2);
  const { checked_until } = await db.watch.findFirstOrThrow();
  expect(await db.ruleWait.count({ where: { key: "sev1 later", until: { gt: checked_until } } })).toBe(1);
  expect(await db.activityRun.count({ where: { ends_wait: { not: null } } })).toBe(2);
});

test("an issue follows an alert that fires again, and one that is closed by hand comes back", async () => {
  const alertmanager = await startAlertmanager(`${instance.url}/webhooks/alertmanager`, SECRET);
  onTestFinished(alertmanager.stop);
  const startsAt = new Date(Date.now() - 60_000).toISOString();
  const alert = (alertname, severity, ms = 600_000) => ({
    labels: { alertname, severity },
    startsAt,
    endsAt: new Date(Date.now() + ms).toISOString(),
  });
  const named = async (name) => (await issues()).filter(({ title }) => title === name);
  const isIn = (name, state) =>
    expect.poll(async () => (await named(name)).map((issue) => issue.state)).toEqual([state]);

  await alertmanager.post([alert("Disk", "warning"), alert("Queue", "sticky")]);
  await isIn("Disk", "open");
  // As when Prometheus is out of reach, and then sends the alert with its old start.
  await alertmanager.post([alert("Disk", "warning", 0)]);
  await isIn("Disk", "closed");
  await alertmanager.post([alert("Disk", "warning")]);
  await isIn("Disk", "open");

  await isIn("Queue", "open");
  await api("PATCH", `/repos/${org}/ops/issues/${(await named("Queue"))[0].number}`, { state: "closed" });
  await isIn("Queue", "open");

  await alertmanager.post(
    Array.from({ length: 1001 }, (_, n) => ({ labels: { alertname: "Many", instance: `${n}` }, startsAt })),
  );
  const firsts = { type: "alertmanager.alert.firing", repeat: null };
  await expect.poll(() => instance.db.event.count({ where: firsts })).toBe(1004);
});

test("connect --remove takes the webhook away, and ends the catching up", async () => {
  expect((await instance.json("connect", "gitea", org, "--remove")).ok).toBe(true);
  expect([await api("GET", `/orgs/${org}/hooks`), await instance.db.watch.count()]).toEqual([[], 0]);
});
