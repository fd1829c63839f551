/** The engine's rare orders of events, staged on Postgres with no service running. */
import { randomUUID } from "node:crypto";
import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { cancelSteps } from "../../src/engine/control.ts";
import { nextMove } from "../../src/engine/moves.ts";
import { insertSteps } from "../../src/engine/plans.ts";
import { markReady, peekQueue, takeDueRuns } from "../../src/engine/queue.ts";
import { getRun } from "../../src/engine/runs.ts";
import { stepsOfRun } from "../../src/engine/steps.ts";
import { setPaused, showDefinition } from "../../src/operations/definitions.ts";
import { checkWork } from "../../src/operations/doctor/work.ts";
import { decideParked, listParked } from "../../src/operations/events.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { decideHeld } from "../../src/operations/held-steps.ts";
import { cancelRun, cancelRunsOf, retryFailed } from "../../src/operations/run-control.ts";
import { showRun } from "../../src/operations/runs.ts";
import { routeEvents } from "../../src/routing/route.ts";
import { startRouter, takeFromOutbox } from "../../src/routing/router.ts";
import { raiseEvent, sendToRouter } from "../../src/store/events.ts";
import { revise } from "../../src/sync/revise.ts";
import { saveDefinitions } from "../../src/sync/save-definitions.ts";
import { createMetrics } from "../../src/telemetry/metrics.ts";
import { claimEcho } from "../../src/trackers/ledger/claim-echo.ts";
import { patchWithEchoes } from "../../src/trackers/ledger/echoes.ts";
import { createClient } from "../../src/trackers/null/client.ts";
import { createRunActivities } from "../../src/worker/activities.ts";
import { startDispatcher } from "../../src/worker/dispatcher.ts";
import { loadRun } from "../../src/worker/load.ts";
import { recordProgress } from "../../src/worker/progress.ts";
import { BUILD_ENV, BUILD_FILES, buildDefinition } from "../support/builds.ts";
import { sinkFor } from "../support/contract/world.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { query } from "../support/servers.ts";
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
      ...buildDefinition("keyed", { title: "Fails", key: "{{ event.job }}" }),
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

function build(attributes: object = {}) {
  return {
    ...{ id: randomUUID(), type: "ci.build", version: 1, publisher: "ci", timestamp: new Date().toISOString() },
    attributes: { repo_full_name: "acme/app", kind: "plain", job: "build", ok: false, parts: [], ...attributes },
  };
}

async function route(attributes: object) {
  const events = [{ envelope: build(attributes), chain: [] }];
  const { runs } = await routeEvents(instance.db, await services.catalogues.latest(), events);
  return runs.map(({ run }) => run);
}

/** Makes Postgres refuse the rows of a table that meet the condition, with this SQLSTATE. Gives the way to end that. */
async function refuse(table: string, condition: string, state: string) {
  await query(
    instance.variables.DATABASE_URL,
    `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no such row' USING ERRCODE = '${state}'; END $$;
     CREATE TRIGGER refuse BEFORE INSERT ON ${table} FOR EACH ROW WHEN (${condition}) EXECUTE FUNCTION refuse()`,
  );
  const mend = async () =>
    void (await query(instance.variables.DATABASE_URL, "DROP FUNCTION IF EXISTS refuse CASCADE"));
  onTestFinished(mend);
  return mend;
}

const waitingForLocks = () => instance.db.$queryRaw`
  SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;

test("a release that meets a cancellation waits for it, and finds nothing held", async () => {
  const id = await stagedRun({ status: "held" });
  let release;
  await instance.db.$transaction(async (tx) => {
    await getRun(tx, id, { lock: true });
    release = decideHeld(services, id, "release").catch((error) => error);
    await expect.poll(waitingForLocks).toHaveLength(1);
    await cancelSteps(tx, id, "keep cleanup");
  });
  expect(await release).toMatchObject({ kind: "not_found" });
  expect(await stepsOfRun(instance.db, id)).toMatchObject([{ status: "cancelled" }]);
});

/** What a workflow does once. */
async function pass(id: string) {
  const sinks = new Map([["null", createClient({ name: "null" } as any).sink]]);
  const parts = { settings: { variables: { GITEA_TOKEN: "such row" } }, sinks, forges: new Map(), timeoutMs: 1000 };
  const activities = createRunActivities({ ...services, ...parts }, () => undefined);
  await activities.evaluateRules(id);
  return activities.emitTasks(id);
}

test("a keyed step does not wait for an earlier run whose workflow is late, unless it has the same key", async () => {
  const ids = [];
  for (const job of ["same", "other", "same"]) {
    const id = (await route({ kind: "keyed", job })).find((run) => run.startsWith("keyed"));
    await instance.db.activityRun.update({ where: { id }, data: { started_at: new Date(Date.now() - 5000) } });
    ids.push(id);
  }
  const [late, other, same] = ids;
  const ended = (outcome) => ({ result: { steps: [`open: issue.upsert ${outcome}`] } });
  expect(await pass(other)).toMatchObject(ended("created"));
  expect(await stepsOfRun(instance.db, late)).toMatchObject([{ status: "pending" }]);
  const waiting = pass(same);
  expect(await pass(late)).toMatchObject(ended("created"));
  expect(await waiting).toMatchObject({ result: { steps: [expect.not.stringContaining("created")] } });
});

describe("a pause of a definition", () => {
  const reason = "an operator to resume its definition";
  const keyedRun = async (job: string) => (await route({ kind: "keyed", job })).find((run) => run.startsWith("keyed"));
  const take = async () => (await takeDueRuns(instance.db, "", 10)).map(({ id }) => id);

  test("keeps its backlog from the workers, in order, but for a run that is cancelled", async () => {
    await instance.db.activityRun.updateMany({ data: { dispatch_at: null } });
    const [first, cancelled, last] = [await keyedRun("a"), await keyedRun("b"), await keyedRun("c")];
    await setPaused(instance.store, "keyed", "ana");
    await cancelRun(services, cancelled);
    expect(await take()).toEqual([cancelled]);
    expect(await pass(cancelled)).toMatchObject({ result: { status: "cancelled" } });
    expect(JSON.stringify(await checkWork(services))).toContain("Runs that wait until their definition is resumed");
    expect(JSON.stringify(await explain(services, first))).toContain(`It waits for ${reason}.`);

    await setPaused(instance.store, "keyed", null);
    expect(await showRun(services, first)).toMatchObject({ status: "pending", waiting_for: null });
    expect(await take()).toEqual([first, last]);
    for (const id of [first, last]) expect(await pass(id)).toMatchObject({ result: { status: "completed" } });
  });

  test("lets its whole backlog be cancelled, and no other definition's", async () => {
    const backlog = [await keyedRun("d"), await keyedRun("e")];
    await setPaused(instance.store, "keyed", "ana");
    const cancelled = await cancelRunsOf(services, "keyed");
    expect(cancelled).toEqual(expect.arrayContaining(backlog));
    expect(await cancelRunsOf(services, "keyed")).toEqual([]);
    expect(await instance.db.activityRun.count({ where: { id: { in: cancelled }, lineage: { not: "keyed" } } })).toBe(
      0,
    );
    expect(await take()).toEqual(cancelled);
    for (const id of cancelled) expect(await pass(id)).toMatchObject({ result: { status: "cancelled" } });
    await setPaused(instance.store, "keyed", null);
  });

  test("does not keep a cancelled run's cleanup waiting in the line of a key", async () => {
    const [held, cancelled] = [await keyedRun("shared"), await keyedRun("shared")];
    expect(await take()).toEqual([held, cancelled]);
    await setPaused(instance.store, "keyed", "ana");
    await pass(held);
    await pass(cancelled);
    await instance.db.ledgerStep.updateMany({
      where: { run_id: cancelled },
      data: { phase: "always", not_before: null },
    });
    await cancelRun(services, cancelled);
    expect(await pass(cancelled)).toMatchObject({ result: { steps: ["open: issue.upsert created"] } });

    await setPaused(instance.store, "keyed", null);
    expect(await pass(held)).toMatchObject({ result: { steps: ["open: issue.upsert stale"] } });
  });

  test("holds the steps of a run that has started, also once the file is gone", async () => {
    const id = await keyedRun("started");
    expect(await take()).toEqual([id]);
    await setPaused(instance.store, "keyed", "ana");
    await revise(instance.store, { reason: "a test" }, (revision) => {
      const definition = { ...revision.before.definitions.get("keyed"), status: "inactive" as const };
      return saveDefinitions(revision, [{ definition, pausedBy: "ana" }]);
    });
    await pass(id);
    expect(Number((await getRun(instance.db, id)).dispatch_at) - Date.now()).toBeGreaterThan(60_000);
    expect(await showRun(services, id)).toMatchObject({ waiting_for: reason, steps: [{ status: "pending" }] });
    expect(await take()).toEqual([]);

    await setPaused(instance.store, "keyed", null);
    expect(await take()).toEqual([id]);
    expect(await pass(id)).toMatchObject({ result: { steps: ["open: issue.upsert created"] } });
  });
});

test("two cancellations of a definition at once leave the cleanup of its runs", async () => {
  const id = await stagedRun({ status: "done" }, {}, { phase: "always" });
  let both;
  await instance.db.$transaction(async (tx) => {
    await tx.$executeRaw`SELECT FROM activity_runs WHERE lineage = 'plain' FOR NO KEY UPDATE`;
    both = Promise.all([cancelRunsOf(services, "plain"), cancelRunsOf(services, "plain")]);
    await expect.poll(waitingForLocks).toHaveLength(2);
  });
  expect((await both).flat().filter((run) => run === id)).toEqual([id]);
  expect((await stepsOfRun(instance.db, id)).map((step) => step.status)).toEqual(["done", "cancelled", "pending"]);
});

describe("a fault that recurs", () => {
  async function startedRun() {
    const id = (await route({})).find((run) => run.startsWith("plain"));
    await instance.db.activityRun.update({ where: { id }, data: { started_at: new Date(Date.now() - 60_000) } });
    return id;
  }

  test("in planning is shown without secrets, while the run sleeps until it is mended or cancelled", async () => {
    const mend = await refuse("task_spawn_log", "true", "23514");
    const [mended, cancelled] = [await startedRun(), await startedRun()];
    for (const id of [mended, mended, cancelled]) {
      expect(await pass(id)).toEqual({ plan: true, jobs: [], waitMs: null });
      expect(Number((await getRun(instance.db, id)).dispatch_at) - Date.now()).toBeGreaterThan(10_000);
    }
    const cause = /another try after a fault: .*no \[hidden\]/;
    expect((await showRun(services, mended)).waiting_for).toMatch(cause);
    expect(JSON.stringify(await explain(services, mended))).toMatch(new RegExp(`It waits for ${cause.source}`));

    await cancelRun(services, cancelled);
    const client: any = { workflow: { start: vi.fn(), signalWithStart: vi.fn() } };
    const dispatcher = startDispatcher({ ...services, settings: { WORKER_CONCURRENCY: 100 } }, client);
    const woken = () => client.workflow.signalWithStart.mock.calls.map(([, { workflowId }]) => workflowId);
    await expect.poll(woken).toContain(cancelled).finally(dispatcher.stop);
    expect(await pass(cancelled)).toMatchObject({ result: { status: "cancelled" } });

    await mend();
    expect(await pass(mended)).toMatchObject({
      result: { status: "completed", steps: ["open: issue.create created"] },
    });
    expect(await showRun(services, mended)).toMatchObject({ waiting_for: null, error: null });
  });

  test("anywhere else is shown too", async () => {
    const id = await startedRun();
    await instance.db.activityRun.update({ where: { id }, data: { definition_id: "lost" } });
    await expect(pass(id)).rejects.toThrow();
    expect((await showRun(services, id)).waiting_for).toContain("There is no definition lost");
  });
});

describe("an event that cannot be routed", () => {
  function router() {
    const errors = vi.fn();
    const bus = { consume: () => ({ stop() {} }) };
    const log = { error: errors, warn() {}, info() {} };
    onTestFinished(startRouter({ ...services, log, bus, onRuns() {} }).stop);
    return errors;
  }
  const stored = (...events: { id: string }[]) =>
    instance.db.event.findMany({ where: { id: { in: events.map(({ id }) => id) } }, orderBy: { seq: "asc" } });

  test("is parked, lets the others pass, and keeps what it had read when it is retried", async () => {
    const [before, bad, after] = [build(), build({ repo_full_name: "acme/bad" }), build()];
    const mend = await refuse("activity_runs", "NEW.summary LIKE '%acme/bad'", "22001");
    const origin = { chain: ["parent"], private_reads: ["acme/secret"] };
    for (const envelope of [before, bad, after]) await sendToRouter(instance.db, { envelope, ...origin });
    router();
    await expect.poll(() => stored(before, bad, after)).toMatchObject([{ id: before.id }, { id: after.id }]);
    const { parked } = await explain(services, bad.id);
    expect(parked).toMatchObject([{ reason: expect.stringContaining("could not be routed") }]);

    await mend();
    await decideParked(services, parked[0].id, "retry");
    await expect.poll(() => stored(bad)).toMatchObject([origin]);
  });

  test.each([
    ["activity_runs", "53100"],
    ["events", "40P01"],
  ])("only for the server's trouble waits in the outbox: %s, %s", async (table, state) => {
    const envelope = build();
    const mend = await refuse(table, "true", state);
    await sendToRouter(instance.db, { envelope, chain: [] });
    const errors = router();
    await expect.poll(() => errors).toHaveBeenCalled();
    await mend();
    await expect.poll(() => stored(envelope)).toHaveLength(1);
    expect((await listParked(services)).items).toEqual([]);
  });
});

test("a dispatcher reads no more for the runs that sleep, and takes one whose sleep is over", async () => {
  await instance.db.activityRun.updateMany({ data: { dispatch_at: null } });
  onTestFinished(async () => void (await instance.db.activityRun.deleteMany({ where: { summary: "asleep" } })));
  await instance.db.$executeRaw`
    INSERT INTO activity_runs (id, definition_id, lineage, revision, summary, cause_id, event_seqs, chain, priority, dispatch_at)
    SELECT n, 'plain', 'plain', 1, 'asleep', n, '{}', '{}', 50, now() + interval '1 day' FROM generate_series(1, 30000) n`;
  await instance.db.$executeRaw`ANALYZE activity_runs`;
  await instance.db.activityRun.update({ where: { id: "30000" }, data: { dispatch_at: new Date() } });
  await instance.db.$transaction(async (tx) => {
    const pagesRead = async () =>
      (
        await tx.$queryRaw<any>`
          SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int AS pages FROM pg_class
          WHERE relname ~ '^(activity_)?runs'`
      )[0].pages;
    await markReady(tx);
    expect(await takeDueRuns(tx, "", 10)).toMatchObject([{ id: "30000" }]);
    const before = await pagesRead();
    expect(await peekQueue(tx)).toEqual({ anyReady: false, nextDue: expect.any(Date) });
    await markReady(tx);
    expect(await takeDueRuns(tx, "", 10)).toEqual([]);
    expect((await pagesRead()) - before).toBeLessThan(100);
  });
});

test("a step that was at work when its run was cancelled does not go to sleep", async () => {
  const id = await stagedRun({ status: "sending" });
  const loaded = await loadRun(services, id);
  await cancelRun(services, id);
  await instance.db.ledgerStep.updateMany({ where: { run_id: id }, data: { status: "held" } });
  expect(await recordProgress(services, loaded, [])).toMatchObject({ result: { status: "cancelled" } });
});

test.each([{ status: "sending" }, { sent: "yes" }])(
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
  const issue: any = { repo: "acme/app", number: 1, state: "open", labels: [], assignees: [] };
  const sink: any = { name: "gitea", writeGapMs: 0, account: async () => "bot", updateIssue: async () => ({ issue }) };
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
  const made = sinkFor(tracker.settings).createIssue("acme/app", draft, creation);
  await expect(made.finally(tracker.close)).rejects.toMatchObject({ kind: "permanent" });
});

test("a file that is paused during an operator's pause stays paused after it", async () => {
  await setPaused(instance.store, "plain", "operator");
  instance.write(buildDefinition("plain", { title: "Fails" }, { head: "status: paused" }));
  await instance.json("sync-activity-definitions");
  expect(await setPaused(instance.store, "plain", null)).toMatchObject({
    status: "paused",
    warning: expect.any(String),
  });
});

test("pausing a definition keeps the problem of its file", async () => {
  await instance.db.activityDefinition.update({ where: { id: "burst" }, data: { problem: "broken" } });
  await setPaused(instance.store, "burst", "operator");
  expect(await showDefinition(instance.store, "burst")).toMatchObject({ problem: "broken", paused_by: "operator" });
});
