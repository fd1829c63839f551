/** Under a backlog, plain runs share a workflow and their statements, and none suffers for another. */
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { fillBatch } from "../../../src/engine/batches.ts";
import { takeDueRuns } from "../../../src/engine/queue.ts";
import { getRun, updateRun, withRunLocked } from "../../../src/engine/runs.ts";
import { wakeRuns } from "../../../src/engine/wake.ts";
import { showRun } from "../../../src/operations/runs.ts";
import { passOverBatch } from "../../../src/worker/batch.ts";
import { startDispatcher } from "../../../src/worker/dispatcher.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const rest = await startFakeRest();
const proxy = await startFaultProxy(rest.url);
const params = { title: { type: "string", default: "T" } };
const task = { title: "{{ params.title }}", repo: "acme/app" };
const stage = await createStage(
  {
    ...definitionFile("plain", { params }, { task }),
    ...definitionFile("other", { params }, { task }),
    ...definitionFile("capped", { params, governance: { max_tasks_per_hour: 7 } }, { task }),
    ...definitionFile("reviewed", { params, governance: { approval: "always" } }, { task }),
    ...definitionFile("reading", { params, context_sources: [{ name: "own", type: "tasks" }] }, { task }),
    ...definitionFile("following", { params }, { task: { ...task, key: "k", while: "true" } }),
  },
  { ...rest.settings, ISSUE_CORE_URL: proxy.url },
);
const { db, services } = stage;

afterAll(() => Promise.all([stage.remove(), rest.close(), proxy.close()]));
beforeEach(async () => {
  proxy.reset();
  rest.issues.length = 0;
  await db.$executeRaw`TRUNCATE activity_runs, cap_counts, tracker_states CASCADE`;
});

async function queue(definition: string, count: number) {
  const ids: string[] = [];
  for (let index = 0; index < count; index++) ids.push(await queueRun(stage, definition, { title: `T${index}` }));
  return ids;
}

async function batchOfAll(id = "batch") {
  return fillBatch(db, id, await takeDueRuns(db, "", 100), 0);
}

/** Gives the arguments of the workflows that it starts, by their ids. */
function dispatch() {
  const started = new Map<string, string | string[]>();
  const start = async (_workflow, { workflowId, args }) => void started.set(workflowId, args[0]);
  const dispatcher = startDispatcher(services, { workflow: { start, signalWithStart: start } } as any);
  onTestFinished(dispatcher.stop);
  return started;
}

test("a few runs each get a workflow of their own", async () => {
  const ids = await queue("plain", 4);
  const started = dispatch();
  await expect.poll(() => [...started.keys()].sort()).toEqual(ids.toSorted());
  expect((await showRun(stage.store, ids[0])).workflow_id).toBe(ids[0]);
});

test("of a backlog, the plain runs share workflows, to which they link, and those that read context or follow a state do not", async () => {
  const [plain, reading] = [
    await queue("plain", 12),
    [...(await queue("reading", 2)), ...(await queue("following", 2))],
  ];
  const started = dispatch();
  await expect.poll(() => [...started.values()].flat().sort()).toEqual([...plain, ...reading].sort());
  expect(reading.map((id) => started.get(id))).toEqual(reading);
  const { workflow_id } = await showRun(stage.store, plain[0]);
  expect(started.get(workflow_id)).toEqual(plain);
});

test("a batch is filled from each definition, and takes no run before its turn", async () => {
  const [plain, other] = [await queue("plain", 8), await queue("other", 8)];
  await db.activityRun.update({ where: { id: other[2] }, data: { batchable: false } });
  const ids = await fillBatch(db, "batch", await takeDueRuns(db, "", 2), 12);
  expect(ids).toEqual([...plain, ...other.slice(0, 2)]);
});

test("one pass makes each issue once, also when Temporal repeats it meanwhile", async () => {
  await Promise.all([queue("plain", 20), queue("other", 20)]);
  const ids = await batchOfAll();
  await Promise.all([passOverBatch(services, "batch", ids), passOverBatch(services, "batch", ids)]);
  expect(Object.values(await passOverBatch(services, "batch", ids))).toEqual(ids.map(() => "completed"));
  expect(rest.issues).toHaveLength(40);
});

test("the hourly cap lets exactly its number through, and counts none that it holds", async () => {
  await queue("capped", 20);
  const results = Object.values(await passOverBatch(services, "batch", await batchOfAll()));
  expect(results.filter((result) => result === "completed")).toHaveLength(7);
  expect(await db.ledgerStep.count({ where: { status: "held" } })).toBe(13);
  expect(await db.$queryRaw`SELECT sum(tasks)::int FROM cap_counts`).toEqual([{ sum: 7 }]);
});

test("a run that waits sleeps, one with a fault gets a workflow of its own, and the others end", async () => {
  const [[waiting], [faulty, fine]] = [await queue("reviewed", 1), await queue("plain", 2)];
  await db.activityRun.update({ where: { id: faulty }, data: { definition_id: "lost" } });
  const results = await passOverBatch(services, "batch", await batchOfAll());
  expect(results).toEqual({ [waiting]: "waits", [faulty]: "moved on", [fine]: "completed" });
  expect(await takeDueRuns(db, "", 10)).toMatchObject([{ id: faulty, batchable: false }]);
  expect(await getRun(db, waiting)).toMatchObject({ status: "waiting_for_approval", batchable: true });
});

test("a batch leaves alone the runs that are not, or no longer, its own", async () => {
  await queue("plain", 2);
  const ids = await batchOfAll("later");
  expect(Object.values(await passOverBatch(services, "earlier", ids))).toEqual(["moved on", "moved on"]);
  expect(await db.ledgerStep.count()).toBe(0);
});

test("a workflow that a run got during the pass is woken when the batch has finished the run", async () => {
  const [id] = await queue("plain", 1);
  proxy.decide = () => "hold";
  const passing = passOverBatch(services, "batch", await batchOfAll());
  await expect.poll(proxy.heldCount).toBe(1);
  await wakeRuns(db, [id]);
  await takeDueRuns(db, "", 10);
  await proxy.release();
  await passing;
  expect(await takeDueRuns(db, "", 10)).toMatchObject([{ id, batchable: false }]);
  expect(await stage.pass(id)).toMatchObject({ status: "completed" });
  expect(rest.issues).toHaveLength(1);
});

test("so is one whose batch died after it had finished the run, when Temporal repeats the batch", async () => {
  const [id] = await queue("plain", 1);
  await passOverBatch(services, "batch", await batchOfAll());
  await db.activityRun.update({ where: { id }, data: { batch_id: null, batchable: false } });
  await passOverBatch(services, "batch", [id]);
  expect(await takeDueRuns(db, "", 10)).toMatchObject([{ id }]);
});

test("of changes that share a statement, neither a bad one nor a locked row holds up the others", async () => {
  const [locked, bad, fine] = await queue("plain", 3);
  const change = (id, error) => updateRun(db, { where: { id }, data: { error } });
  const rank = (id, priority) => updateRun(db, { where: { id }, data: { priority } });
  const outcomes = await Promise.allSettled([rank(bad, "high"), rank(fine, 1), rank("gone", 1)]);
  expect(outcomes).toMatchObject([{ status: "rejected" }, { value: true }, { value: false }]);
  await change(fine, "half \ud83d, nothing \0");
  expect((await getRun(db, fine)).error).toBe("half \ufffd, nothing \ufffd");

  const { late } = await withRunLocked(db, locked, async () => {
    const late = change(locked, "late");
    expect(await change(fine, "early")).toBe(true);
    return { late };
  });
  expect(await late).toBe(true);
});

test("work that fails in a shared transaction takes back only its own changes", async () => {
  const ids = await queue("plain", 3);
  const work = async (tx, { id }) => {
    await updateRun(tx, { where: { id }, data: { error: "changed" } });
    if (id === ids[1]) throw new Error("refused");
  };
  const outcomes = await Promise.allSettled(ids.map((id) => withRunLocked(db, id, work, { shared: true })));
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(await Promise.all(ids.map(async (id) => (await getRun(db, id)).error))).toEqual(["changed", null, "changed"]);
});
