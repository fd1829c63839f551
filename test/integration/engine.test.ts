/** The engine's rare orders of events, staged on Postgres with no service running. */
import { randomUUID } from "node:crypto";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { createMetrics } from "../../src/metrics.ts";
import { setPaused, showDefinition } from "../../src/operations/definitions.ts";
import { cancelRun, retryFailed } from "../../src/operations/run-control.ts";
import { routeEvents } from "../../src/routing/route.ts";
import { takeFromOutbox } from "../../src/routing/router.ts";
import { insertSteps } from "../../src/run/add-steps.ts";
import { AT_WORK_PER_PLACE, startDispatcher } from "../../src/run/dispatcher.ts";
import { loadRun } from "../../src/run/load.ts";
import { nextMove } from "../../src/run/moves.ts";
import { settleRun } from "../../src/run/settle.ts";
import { raiseEvent } from "../../src/store/events.ts";
import { stepsOfRun } from "../../src/store/steps.ts";
import { claimEcho, patchWithEchoes } from "../../src/trackers/ledger/echoes.ts";
import { createIssueCoreRestSink } from "../../src/trackers/rest/sink.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition } from "../support/builds.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { queueRun } from "../support/steps.ts";

let instance: Instance;
let services;

beforeAll(async () => {
  const debounce = { key: "{{ event.job }}", wait: "1h", max_wait: "2h" };
  instance = await createInstance({
    env: BUILD_ENV,
    files: {
      ...BUILD_FILES,
      ...buildDefinition("plain", { title: "Fails" }),
      ...buildDefinition("burst", { title: "Fails" }, { trigger: { debounce } }),
    },
  });
  await instance.json("sync-activity-definitions");
  services = { ...instance.store, log: pino({ enabled: false }), metrics: createMetrics() };
});
afterAll(() => instance.remove());

/** A run that is under way, with these steps in one group. */
async function stagedRun(...steps: object[]) {
  const run_id = await queueRun(instance, "plain");
  await instance.db.activityRun.update({
    where: { id: run_id },
    data: { started_at: new Date(), planned_at: new Date() },
  });
  const rows = steps.map((step, index) => ({
    ...{ run_id, cause_id: run_id, tracker: "gitea", lineage: "plain", rule_id: "open", item: "", leads: index === 0 },
    ...{ step_id: `step-${index}`, direction: "do", phase: "main", rollback: "none", action: "issue.upsert" },
    ...{ status: "pending", ...step },
  }));
  await insertSteps(instance.db, rows);
  return run_id;
}

async function route(attributes: object) {
  const envelope = {
    ...{ id: randomUUID(), type: "ci.build", version: 1, publisher: "ci", timestamp: new Date().toISOString() },
    attributes: { repo_full_name: "acme/app", kind: "plain", job: "build", ok: false, parts: [], ...attributes },
  };
  const { runs } = await routeEvents(instance.db, await services.catalogues.latest(), [{ envelope, chain: [] }]);
  return runs.map(({ run }) => run);
}

test("a step that was at work when its run was cancelled does not go to sleep", async () => {
  const id = await stagedRun({ status: "sending" });
  const loaded = await loadRun(services, id);
  await cancelRun(services, id);
  await instance.db.ledgerStep.updateMany({ where: { run_id: id }, data: { status: "held" } });
  expect(await settleRun(services, loaded)).toMatchObject({ result: { status: "cancelled" } });
});

test.each([{ status: "sending" }, { decision: { outcome: "created" } }])(
  "a retry lets a step that is half done end first: %j",
  async (begun) => {
    const id = await stagedRun({ status: "failed" }, { phase: "on_failure", ...begun });
    await retryFailed(services, id);
    const move = nextMove(await stepsOfRun(instance.db, id), { rollback_choice: null });
    expect(move).toMatchObject({ step: { phase: "on_failure" } });
  },
);

test("no event joins a burst that has been cancelled", async () => {
  const [first] = await route({ kind: "burst", job: "cancelled" });
  await instance.db.activityRun.update({ where: { id: first }, data: { cancelled: true } });
  expect(await route({ kind: "burst", job: "cancelled" })).toEqual([expect.not.stringMatching(first)]);
});

test("the outbox gives large events one by one, and nothing that cannot be stored", async () => {
  const texts = ["x".repeat(5 << 20), "a\0b\ud800", "last"];
  for (const text of texts) await raiseEvent(instance.db, { id: randomUUID(), type: "odd", attributes: { text } });
  expect(await takeFromOutbox(instance.db)).toHaveLength(1);
  const rest = await takeFromOutbox(instance.db);
  expect(await routeEvents(instance.db, await services.catalogues.latest(), rest)).toMatchObject({ stored: 2 });
});

test("a step that closes an issue a second time has a second echo", async () => {
  const [step] = await stepsOfRun(instance.db, await stagedRun({}));
  const sink: any = { name: "gitea", account: async () => "bot", updateIssue: async () => ({}) };
  const issue: any = { repo: "acme/app", number: 1, state: "open" };
  const attributes = { repo_full_name: "acme/app", issue_number: 1, sender: "bot" };
  const closed: any = { type: "gitea.issue.closed", timestamp: new Date().toISOString(), attributes };
  for (const _attempt of [1, 2]) {
    await patchWithEchoes(instance.db, sink, step.id, issue, { state: "closed" }, { signal: AbortSignal.any([]) });
    expect([await claimEcho(instance.db, closed), await claimEcho(instance.db, closed)]).toEqual([step.id, null]);
  }
});

test("an issue's number that the ledger cannot hold fails the task", async () => {
  const tracker = await startFakeRest();
  tracker.issues.length = 2 ** 31;
  const draft: any = { title: "Fails", body: "", labels: [], assignees: [] };
  const creation = { idempotencyKey: "key", signal: AbortSignal.any([]) };
  const made = createIssueCoreRestSink(tracker.url, tracker.token).createIssue("acme/app", draft, creation);
  await expect(made.finally(tracker.close)).rejects.toMatchObject({ kind: "permanent" });
});

test("runs that stay at work keep the backlog in Postgres", async () => {
  await instance.db.activityRun.updateMany({ data: { dispatch_at: null } });
  for (let count = 0; count <= AT_WORK_PER_PLACE; count++) await queueRun(instance, "plain");
  const ends: (() => void)[] = [];
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() });
  async function start(_workflow, { workflowId }) {
    void dispatcher.during(workflowId, () => new Promise<void>((end) => ends.push(end)));
    // Its place lapses.
    vi.setSystemTime(Date.now() + 5001);
  }
  const client: any = { workflow: { start } };
  const dispatcher = startDispatcher({ ...services, settings: { WORKER_CONCURRENCY: 1 } }, client);
  try {
    await expect.poll(() => ends.length).toBe(AT_WORK_PER_PLACE);
    await new Promise((resolve) => setTimeout(resolve, 600));
    expect(ends).toHaveLength(AT_WORK_PER_PLACE);
    ends[0]();
    await expect.poll(() => ends.length).toBe(AT_WORK_PER_PLACE + 1);
  } finally {
    await dispatcher.stop();
    vi.useRealTimers();
  }
});

test("a file that is paused during an operator's pause stays paused after it", async () => {
  await setPaused(instance.store, "plain", "operator");
  instance.write(buildDefinition("plain", { title: "Fails" }, { head: "status: paused" }));
  await instance.json("sync-activity-definitions");
  expect(await setPaused(instance.store, "plain", null)).toBe("paused");
});

test("pausing a definition keeps the problem of its file", async () => {
  await instance.db.activityDefinition.update({ where: { id: "burst" }, data: { problem: "broken" } });
  await setPaused(instance.store, "burst", "operator");
  expect(await showDefinition(instance.store, "burst")).toMatchObject({ problem: "broken", paused_by: "operator" });
});
