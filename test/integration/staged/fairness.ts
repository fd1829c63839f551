/** One slow or large thing holds up no other. */
import pg from "pg";
import { pino } from "pino";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import * as queue from "../../../src/engine/queue.ts";
import { lock } from "../../../src/store/database.ts";
import { createRunActivities } from "../../../src/worker/activities.ts";
import { SLOTS_PER_PLACE, startDispatcher } from "../../../src/worker/dispatcher.ts";
import { startFakeRest } from "../../support/fake-rest.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const times = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, at) => make(at));
const rest = await startFakeRest();
const proxy = await startFaultProxy(rest.url);
const HANGING = ["hanging-1", "hanging-2", "hanging-3"];
const stage = await createStage(
  {
    ...Object.assign({}, ...HANGING.map((id) => definitionFile(id, {}, { task: { title: "T", repo: "acme/app" } }))),
    ...definitionFile(
      "one",
      { params: { repo: { type: "string" } } },
      { task: { title: "T", repo: "{{ params.repo }}" } },
    ),
    ...definitionFile(
      "mixed",
      {},
      {
        for_each: ["slow 1", "slow 2", "fine 1", "slow 3", "fine 2"],
        task: { title: "{{ item }}", repo: 'acme/{{ item.split(" ")[0] }}' },
      },
    ),
    ...definitionFile(
      "large",
      { params: { items: { type: "array" } } },
      { for_each: "params.items", task: { title: "Item {{ item }}", repo: "acme/app", tracker: "null" } },
    ),
  },
  { ...rest.settings, ISSUE_SINK: "rest,null", ISSUE_CORE_URL: proxy.url },
);
const { db, services, pass } = stage;

afterAll(() => Promise.all([stage.remove(), rest.close(), proxy.close()]));
beforeEach(async () => {
  proxy.reset();
  proxy.decide = ({ body }) => (body.includes("acme/slow") ? "hold" : "pass");
  rest.issues.length = 0;
  await db.activityRun.updateMany({ data: { dispatch_at: null, ready: false } });
});

function recover() {
  proxy.reset();
  return proxy.release();
}

test("steps for a slow repository sleep, let another repository pass, and are woken when it answers", async () => {
  const ids = [];
  for (let count = 0; count < 12; count++) ids.push(await queueRun(stage, "one", { repo: "acme/slow" }));
  const passes = Promise.all(ids.map((id) => pass(id)));
  const asleep = () => db.activityRun.findMany({ where: { wait_kind: "line" } });
  await expect.poll(asleep).toHaveLength(4);
  const sleepers = await asleep();
  expect(await pass(await queueRun(stage, "one", { repo: "acme/fine" }))).toMatchObject(COMPLETED);
  expect(proxy.heldCount()).toBe(4);

  await recover();
  await passes;
  expect(await db.activityRun.count({ where: { ready: true } })).toBe(4);
  for (const { id } of sleepers) expect(await pass(id)).toMatchObject(COMPLETED);
  expect(rest.issues).toHaveLength(13);
});

test("the items of one run do not wait for a slow repository, and those of each repository keep their order", async () => {
  const id = await queueRun(stage, "mixed");
  const passing = pass(id);
  const titles = () => rest.issues.map(({ title }) => title);
  await expect.poll(titles).toEqual(["fine 1", "fine 2"]);
  expect(proxy.heldCount()).toBe(1);
  await recover();
  await passing;
  expect(await pass(id)).toMatchObject(COMPLETED);
  expect(titles().slice(2)).toEqual(["slow 1", "slow 2", "slow 3"]);
});

test("a for_each of 5,000 never blocks the event loop for long, is held at once, and logs one line", async () => {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line).msg) });
  const id = await queueRun(stage, "large", { items: times(5000, (n) => n) });
  // In processor time, which a busy machine does not stretch.
  const cpuMs = () => process.cpuUsage().user / 1000;
  let [last, longest] = [cpuMs(), 0];
  const timer = setInterval(() => {
    longest = Math.max(longest, cpuMs() - last);
    last = cpuMs();
  }, 1);
  onTestFinished(() => clearInterval(timer));
  while ((await pass(id, { log })).waitMs === 0);

  expect(longest).toBeLessThan(500);
  expect(lines).toEqual(["5000 steps: 50 done, 4950 held"]);
  expect(await db.ledgerStep.count({ where: { run_id: id, attempt: { gt: 0 } } })).toBe(51);
});

describe("a dispatcher", () => {
  /** The workflows that it starts never end. Gives their ids. */
  function dispatch(WORKER_CONCURRENCY: number, onStart = () => {}) {
    const started: string[] = [];
    async function start(_workflow, { workflowId }) {
      started.push(workflowId);
      void dispatcher.during(workflowId, () => new Promise(() => {}));
      setImmediate(onStart);
    }
    const client: any = { workflow: { start, signalWithStart: start } };
    const dispatcher = startDispatcher({ ...services, settings: { ...stage.settings, WORKER_CONCURRENCY } }, client);
    onTestFinished(dispatcher.stop);
    return { started, dispatcher };
  }

  test("lets one hanging definition fill half of the slots, and has room for another after three", async () => {
    // Places lapse at once.
    const now = performance.now.bind(performance);
    let skipped = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + skipped);
    onTestFinished(() => clock.mockRestore());
    for (let count = 0; count < 20; count++) await queueRun(stage, HANGING[0]);
    const { started, dispatcher } = dispatch(16 / SLOTS_PER_PLACE, () => {
      skipped += 1000;
      dispatcher.nudge();
    });
    const shares = () => HANGING.map((id) => started.filter((run) => run.startsWith(id)).length);
    await expect.poll(shares).toEqual([8, 0, 0]);
    for (const [id, expected] of [
      [HANGING[1], [8, 4, 0]],
      [HANGING[2], [8, 4, 2]],
    ] as const) {
      await db.$transaction(async (tx) => {
        for (let count = 0; count < 10; count++) await queueRun({ ...stage, db: tx }, id);
      });
      await expect.poll(shares).toEqual(expected);
    }

    const other = await queueRun(stage, "one", { repo: "acme/fine" });
    await expect.poll(() => started.at(-1)).toBe(other);
    expect(shares()).toEqual([8, 4, 2]);
  });

  test("ends a run's sleep at its time, and asks Postgres nothing meanwhile", async () => {
    proxy.decide = () => "rate-limit";
    const id = await queueRun(stage, "one", { repo: "acme/fine" });
    await stage.plan(id);
    expect(await createRunActivities(services, () => undefined).emitTasks(id)).toMatchObject({ waitMs: null });
    const { not_before } = await stage.stepOf(id);
    const { dispatch_at } = await db.activityRun.findUniqueOrThrow({ where: { id } });
    expect(Math.abs(Number(dispatch_at) - Number(not_before))).toBeLessThan(1000);

    await db.activityRun.update({ where: { id }, data: { dispatch_at: new Date(Date.now() + 3_600_000) } });
    const peeks = vi.spyOn(queue, "peekQueue");
    onTestFinished(() => peeks.mockRestore());
    const { started } = dispatch(16);
    await expect.poll(db.changesTo().arriving).toBe(true);
    peeks.mockClear();
    await new Promise((resolve) => setTimeout(resolve, 700));
    // The start of the notifications causes one turn.
    expect(peeks.mock.calls.length).toBeLessThanOrEqual(1);

    const due = new Date(Date.now() + 300);
    await db.activityRun.update({ where: { id }, data: { dispatch_at: due } });
    await expect.poll(() => started, { timeout: 10_000 }).toEqual([id]);
    expect(Date.now()).toBeGreaterThanOrEqual(Number(due));
  });
});

test("a frozen process that was waiting for a lock does not get it", async () => {
  const frozen = new pg.Client({ connectionString: stage.settings.DATABASE_URL });
  await frozen.connect();
  onTestFinished(() => frozen.end());
  let live: Promise<void>;
  await db.$transaction(async (tx) => {
    await lock(tx, "contended");
    await frozen.query("BEGIN");
    const asked = frozen.query("SELECT try_lock('contended') AS locked");
    live = db.$transaction((other) => lock(other, "contended")).then();
    expect((await asked).rows).toEqual([{ locked: false }]);
  });
  await live;
});
