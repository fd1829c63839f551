import { readdirSync, readFileSync } from "node:fs";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { STREAM } from "../../src/ingest/bus/stream.ts";
import { fence, markdown } from "../support/definitions.ts";
import { RECORDED_FOLDER, recorded } from "../support/deliveries.ts";
import { gitea } from "../support/gitea.ts";
import { issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance, SECRET } from "../support/instance.ts";
import { temporalAddress } from "../support/servers.ts";

const onEvent = (type: string, ...rules: string[]) =>
  markdown(`trigger: { type: event, event_type: ${type} }`, ...rules.map((rule) => fence("rule", rule)));

let instance: Instance;
let service: Awaited<ReturnType<Instance["start"]>>;
let nats: Awaited<ReturnType<typeof connectNats>>;
let temporal: Client;

beforeAll(async () => {
  instance = await createInstance({
    files: {
      "activity-definitions/onboarding.md": readFileSync("activity-definitions/onboarding.md", "utf8"),
      "activity-definitions/pushes.md": onEvent(
        "gitea.push",
        'id: push\ntask: { title: "Push to {{ event.branch }}" }',
      ),
      "activity-definitions/closed.md": onEvent(
        "gitea.issue.closed",
        "id: broken\ncondition: event.issue_number > 100 && 1 / (event.issue_number - 101) > 0\ntask: { title: Never }",
        'id: closed\ntask: { title: "Closed #{{ event.issue_number }}" }',
      ),
    },
  });
  service = await instance.start();
  nats = await connectNats({ NATS_URL: instance.nats.url });
  temporal = new Client({
    connection: await Connection.connect({ address: temporalAddress() }),
    namespace: instance.namespace,
  });
});

afterAll(async () => {
  await nats.close();
  await temporal.connection.close();
  await instance.remove();
});

const titles = async () => (await instance.json("tasks")).items.map((task) => task.title).sort();

test("a wrong signature gets 401 and leaves no trace in the stream", async () => {
  const { headers, body } = recorded("repo-created");
  const response = await fetch(`${instance.url}/webhooks/gitea`, { method: "POST", headers, body: `${body} ` });
  expect(response.status).toBe(401);
  expect((await (await jetstreamManager(nats)).streams.info(STREAM)).state.last_seq).toBe(0);
});

test("each recorded delivery gives the right tasks, and no more when it is sent again after a crash", async () => {
  async function sendAll() {
    const replies = [];
    for (const file of readdirSync(RECORDED_FOLDER))
      replies.push(await instance.send(recorded(file.replace(".json", ""))));
    // Events are routed in order, so once a new one is through, the repeats before it are too.
    await instance.deliver(recorded("tag.2", (payload) => Object.assign(payload, { ref: `v${Math.random()}` })));
    for (const { body } of replies) if (body.event_id) await instance.finishedRunsOf(body.event_id);
    return replies;
  }
  // Alone, so that its run has a workflow of its own for the next test to look at.
  await instance.deliver(recorded("repo-created"));
  const first = await sendAll();
  const expected = [
    "Closed #1",
    "Closed #1",
    "Closed #1",
    "Onboard acme/Billing_Service.v2",
    "Push to feature/tax/eu",
    ...Array(5).fill("Push to main"),
  ];
  expect(await titles()).toEqual(expected);

  await service.stop("SIGKILL");
  service = await instance.start();
  expect(await sendAll()).toEqual(first);
  expect(await titles()).toEqual(expected);
});

test("a run's workflow has a readable id and summary, and its result says what fired", async () => {
  const [run] = (await instance.json("runs", "--definition", "onboarding")).items;
  expect(run.id).toMatch(/^onboarding-gitea\.repo\.created-/);
  const workflow = temporal.workflow.getHandle(run.id);
  expect(await workflow.result()).toMatchObject({ status: "completed", fired: ["checklist"] });
  expect(await (await workflow.describe()).staticSummary()).toBe(
    "onboarding: gitea.repo.created in acme/Billing_Service.v2",
  );
});

test("a rule that fails is logged, and the others still run", async () => {
  const [run] = await instance.deliver(
    recorded("issue-closed", (payload) => Object.assign(payload.issue, { number: 101 })),
  );
  expect(run.outcomes).toMatchObject([{ outcome: "rule_eval_error" }, { rule: "closed", outcome: "matched" }]);
  expect(run).toMatchObject({ status: "failed", steps: [{ status: "done" }] });
  const { rule, reason } = run.outcomes[0];
  expect(run.error).toBe(`${rule}: ${reason}`);
  const message = `${rule}: its evaluation failed`;
  await expect(temporal.workflow.getHandle(run.id).result()).rejects.toMatchObject({
    cause: { message, details: [{ errors: [message] }] },
  });
});

test("a bad message is parked without blocking the next, and can be routed once its type exists", async () => {
  const publish = (message: string) => jetstream(nats).publish("activity.events", message);
  await publish("not json\0");
  await publish(JSON.stringify({ id: "late", type: "acme.late", attributes: {} }));
  await instance.deliver(recorded("issue-closed", (payload) => Object.assign(payload.issue, { number: 7 })));
  const [late, garbage] = (await instance.json("parked")).items;
  expect([late.reason, garbage.reason]).toEqual([
    expect.stringContaining("no event type"),
    expect.stringContaining("not JSON"),
  ]);

  instance.write({
    "event-types/acme.late.md": "---\ntype: acme.late\nversion: 1\npublisher: acme\nattributes: {}\n---\nLate.\n",
    "activity-definitions/late.md": onEvent("acme.late", "id: late\ntask: { title: Late, repo: acme/app }"),
  });
  await instance.json("sync-activity-definitions");
  expect((await instance.json("parked", "--retry", late.id)).items).toEqual([garbage]);
  expect(await instance.finishedRunsOf("late")).toMatchObject([{ status: "completed" }]);
});

test("a workflow started through Temporal's open port writes nothing", async () => {
  const before = await instance.db.ledgerStep.findMany({ orderBy: { seq: "asc" } });
  const start = (id: string) =>
    temporal.workflow.execute("RunActivityWorkflow", {
      workflowId: `by-hand-${id}`,
      taskQueue: "activity-core",
      args: [id],
    });
  await expect(start("no-such-run")).rejects.toThrow();
  const history = JSON.stringify(await temporal.workflow.getHandle("by-hand-no-such-run").fetchHistory());
  expect(history).toContain("The worker's log has the cause.");
  expect(history).not.toContain("There is no run");
  await expect.poll(service.output).toContain("There is no run no-such-run");
  expect(await start(before[0].run_id)).toMatchObject({ status: "completed" });
  expect(await instance.db.ledgerStep.findMany({ orderBy: { seq: "asc" } })).toEqual(before);
});

test("while NATS is away, deliveries are kept in Postgres and still give their tasks", async () => {
  await instance.nats.stop();
  const runs = await instance.deliver(
    recorded("issue-closed", (payload) => Object.assign(payload.issue, { number: 8 })),
  );
  expect(runs).toMatchObject([{ status: "completed" }]);
  await instance.nats.start();
});

test("creating a repository on a real Gitea opens the onboarding issue in it, once", async () => {
  const { url, token, api, freshOrg, addOrgHook } = gitea();
  expect(await service.stop()).toBe(0);
  service = await instance.start([], { GITEA_URL: url, GITEA_TOKEN: token });
  const org = await freshOrg();
  for (const _ of ["one hook", "and another"]) await addOrgHook(org, `${instance.url}/webhooks/gitea`, SECRET);
  await api("POST", `/orgs/${org}/repos`, { name: "billing" });

  // Both deliveries have arrived, and so has the webhook for our own issue.
  await expect
    .poll(() => instance.db.event.count({ where: { type: "gitea.issue.opened", echo_of: { not: null } } }))
    .toBe(1);
  const issues = await issuesIn(`${org}/billing`);
  expect(issues).toMatchObject([{ title: `Onboard ${org}/billing`, labels: [{ name: "onboarding" }] }]);
  const [run] = (await instance.json("runs", "--limit", "1")).items;
  expect(await temporal.workflow.getHandle(run.id).result()).toMatchObject({ issues: [issues[0].html_url] });
});
