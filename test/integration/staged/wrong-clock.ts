/** Our clock is a day ahead for 30 seconds. Postgres's is right throughout. */
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { Attempt } from "../../../src/engine/attempt.ts";
import { markReady, takeDueRuns } from "../../../src/engine/queue.ts";
import { correctStoredTimes, findClockError } from "../../../src/engine/upkeep/clock.ts";
import { startPruning } from "../../../src/engine/upkeep/prune.ts";
import { requireWorker } from "../../../src/operations/await-run.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { listSchedules } from "../../../src/operations/schedules.ts";
import { noteAlive } from "../../../src/routing/schedules/uptime.ts";
import { wakeSchedule } from "../../../src/routing/schedules/wake.ts";
import { probeTrackers } from "../../../src/trackers/ledger/breaker.ts";
import { watchClock } from "../../../src/worker/capabilities/heartbeat.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { startFakeGitHub } from "../../support/fake-github.ts";
import { startFaultProxy } from "../../support/fault-proxy.ts";
import { definitionFile } from "../../support/manual.ts";
import { COMPLETED, createStage } from "../../support/stage.ts";
import { queueRun } from "../../support/steps.ts";

const github = await startFakeGitHub();
const proxy = await startFaultProxy(github.url);
const repo = github.addRepo("acme/app");
const task = { title: "T", repo: "acme/app" };
const hourly = (missed: string) =>
  definitionFile(missed, { trigger: { type: "interval", every: "1h", missed } }, { task });
const stage = await createStage(
  {
    ...hourly("latest"),
    ...hourly("all"),
    ...hourly("skip"),
    ...definitionFile("plain", {}, { task }),
    ...definitionFile("keyed", {}, { task: { ...task, key: "k" } }),
    ...definitionFile("asking", { governance: { approval: "always" } }, { task }),
  },
  { ...github.settings, GITHUB_API_URL: proxy.url },
);
const { db, store, services, pass, stepOf } = stage;
afterAll(() => Promise.all([stage.remove(), github.close(), proxy.close()]));

let clock: Clock;
beforeEach(async () => {
  await db.$executeRaw`TRUNCATE activity_runs, tracker_states, schedule_uptime, schedule_skips, clock_gaps CASCADE`;
  proxy.reset();
  clock = stopClock();
  await beat();
});

const beat = () => noteAlive(db, Date.now());
const start = (definition: string) => queueRun(stage, definition);
const schedule = async (id: string) => (await listSchedules(store)).items.find((item) => item.id === id);
const wake = (id: string) => wakeSchedule(store, id, Date.now());

async function whileAhead<Result>(work: () => Promise<Result>, ms = DAY) {
  clock.advance(ms);
  await beat();
  const result = await work();
  clock.advance(30 * SECOND);
  await beat();
  clock.advance(-ms);
  await beat();
  return result;
}

/** Moves to ten seconds before the calendar's next occurrence, and gives that. */
async function beforeNext(id: string) {
  const next = Date.parse((await schedule(id)).next_at);
  await db.$executeRaw`TRUNCATE schedule_uptime, clock_gaps`;
  vi.setSystemTime(next - 10 * SECOND);
  await beat();
  await db.clockGap.deleteMany();
  return next;
}

async function hoursFired(id: string, first: number) {
  const runs = await db.activityRun.findMany({ where: { lineage: id }, orderBy: { seq: "asc" } });
  return runs.map((run) => (Date.parse(run.cause.now) - first) / HOUR);
}

const hours = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

test.each([
  ["latest", [23, ...hours(0, 22), 24, 25]],
  ["all", hours(0, 25)],
  ["skip", hours(1, 25)],
])("a calendar with `missed: %s` goes on, and no occurrence runs twice", async (id, expected) => {
  const first = await beforeNext(id);
  await whileAhead(() => wake(id));
  expect((await schedule(id)).status).toBe("overdue");

  expect(await correctStoredTimes(db)).not.toBeNull();
  await wake(id);
  expect(await schedule(id)).toMatchObject({ status: "active", skipped: id === "skip" ? [{ count: 1 }] : [] });
  for (const hour of hours(1, 25)) {
    vi.setSystemTime(first + hour * HOUR - SECOND);
    await beat();
    clock.advance(SECOND);
    await wake(id);
  }
  expect(await hoursFired(id, first)).toEqual(expected);
});

test("so does one that was resumed from a machine with a wrong clock", async () => {
  const first = await beforeNext("all");
  await setPaused(store, "all", "ana");
  clock.advance(DAY);
  await setPaused(store, "all", null);
  clock.advance(-DAY);
  await correctStoredTimes(db);
  clock.advance(10 * SECOND);
  await wake("all");
  expect(await hoursFired("all", first)).toEqual([0]);
});

test("a clock that falls behind changes nothing, so no calendar fires for the past", async () => {
  const first = await beforeNext("all");
  clock.advance(-10 * DAY);
  await beat();
  expect(await correctStoredTimes(db)).toBeNull();
  clock.advance(10 * DAY + 10 * SECOND);
  await beat();
  await wake("all");
  expect(await hoursFired("all", first)).toEqual([0]);
});

test("a worker corrects the times when it starts, and leaves them while another's clock is still ahead", async () => {
  await whileAhead(async () => {});
  const look = watchClock({ db, log: services.log });
  await look();
  expect(await findClockError(db, Date.now())).toBeNull();

  for (const ms of [2000, 4000, 6000]) {
    await noteAlive(db, Date.now() + DAY + ms);
    await look();
    expect(await findClockError(db, Date.now())).not.toBeNull();
  }
  await look();
  expect(await findClockError(db, Date.now())).toBeNull();
});

test("a run that was queued starts, and a step whose worker died is taken over when its lease ends", async () => {
  const [queued, abandoned] = await whileAhead(async () => {
    const id = await start("plain");
    await stage.plan(id);
    await Attempt.claim(services, (await stepOf(id)).id);
    return [await start("plain"), id];
  });
  const atWork = await start("plain");
  await stage.plan(atWork);
  const { step } = await Attempt.claim(services, (await stepOf(atWork)).id);
  await correctStoredTimes(db);
  expect((await stepOf(atWork)).lease_until).toEqual(step.lease_until);
  await markReady(db);
  expect((await takeDueRuns(db, "", 10)).map(({ id }) => id)).toEqual([abandoned, queued, atWork]);
  clock.advance(MINUTE);
  expect(await pass(abandoned)).toMatchObject(COMPLETED);
});

test("a tracker's pause keeps the time that it had left", async () => {
  const id = await whileAhead(async () => {
    const id = await start("plain");
    const pause = { paused_since: new Date(), paused_until: new Date(Date.now() + 90 * SECOND), reason: "busy" };
    await db.trackerState.create({ data: { tracker: "github", ...pause } });
    await pass(id);
    return id;
  });
  await correctStoredTimes(db);
  expect(await pass(id)).toHaveProperty("waitMs");
  expect(await stepOf(id)).toMatchObject({ wait_detail: expect.stringContaining("busy") });
  clock.advance(MINUTE);
  await probeTrackers(db);
  expect(await pass(id)).toMatchObject(COMPLETED);
});

test("a write with an unclear reply is looked for from before the clock went wrong", async () => {
  const before = new Date();
  proxy.next("fail");
  const id = await whileAhead(async () => {
    const id = await start("plain");
    await pass(id);
    return id;
  });
  await correctStoredTimes(db);
  expect(await db.trackerWrite.findMany()).toMatchObject([{ first_sent_at: before }]);
  const issues = repo.issues.length;
  clock.advance(5 * MINUTE);
  expect(await pass(id)).toMatchObject(COMPLETED);
  expect(repo.issues).toHaveLength(issues + 1);
});

test("later causes of a key are not stale", async () => {
  await whileAhead(async () => clock.through(pass(await start("keyed"))));
  await correctStoredTimes(db);
  const id = await start("keyed");
  await clock.through(pass(id));
  expect((await stepOf(id)).outcome).toBe("repeated");
});

test("an approval keeps its time, whether it was asked for before or meanwhile", async () => {
  const earlier = await start("asking");
  const { waitMs } = await pass(earlier);
  const meanwhile = await whileAhead(async () => {
    const id = await start("asking");
    await pass(id);
    return id;
  });
  await correctStoredTimes(db);
  for (const id of [earlier, meanwhile]) expect(await pass(id)).toMatchObject({ waitMs: waitMs - 30 * SECOND });
  clock.advance(waitMs);
  for (const id of [earlier, meanwhile]) expect(await pass(id)).toMatchObject({ status: "cancelled" });
});

test("a worker that stopped meanwhile does not count as running", async () => {
  await whileAhead(async () => {});
  await db.$executeRaw`INSERT INTO workers VALUES ('gone', '{}', 'null', false, now() + interval '1 day')`;
  await expect(clock.through(requireWorker(store))).rejects.toThrow("No worker is running");
});

test("a start with the clock years ahead prunes nothing", async () => {
  const [old, recent] = [await start("plain"), await start("plain")];
  await db.activityRun.update({ where: { id: old }, data: { finished_at: new Date(Date.now() - 999 * DAY) } });
  await db.activityRun.update({ where: { id: recent }, data: { finished_at: new Date() } });
  clock.advance(9999 * DAY);
  await beat();
  onTestFinished(startPruning(db, stage.settings, services.log).stop);
  const pruned = () => db.activityRun.findMany({ where: { pruned: true }, select: { id: true } });
  await expect.poll(pruned).toEqual([{ id: old }]);
});
