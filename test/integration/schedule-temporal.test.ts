/** Schedules on a Temporal server of this file's own, so that it can be restarted. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
  ScheduleNotFoundError,
} from "@temporalio/client";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import pino from "pino";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { formatInstant } from "../../src/language/calendar/instant.ts";
import { occurrences } from "../../src/language/calendar/occurrences.ts";
import { acquireServers } from "../../src/local-servers/index.ts";
import { cancelScheduled, listSchedules } from "../../src/operations/schedules.ts";
import { applySchedules, auditSchedules, reconcileSchedules } from "../../src/routing/schedules/reconcile.ts";
import { startSchedules } from "../../src/routing/schedules/service.ts";
import { createScheduleActivities } from "../../src/worker/activities.ts";
import { startHeartbeat } from "../../src/worker/capabilities/heartbeat.ts";
import { WorkerIdentity } from "../../src/worker/capabilities/identity.ts";
import { trigger } from "../support/calendar.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { scheduleStore } from "../support/schedules.ts";

const folder = mkdtempSync(join(tmpdir(), "activity-schedules-"));
const startTemporal = () => acquireServers(managedSettings(folder), ["temporal"], console.error);
const logger = new DefaultLogger("ERROR");
const calls: string[] = [];
let server;
let store;
let parts;
let workflowBundle;

beforeAll(async () => {
  Runtime.install({ logger, telemetryOptions: { logging: { filter: "off" } } });
  const workflowsPath = join(import.meta.dirname, "../../src/worker/workflows/schedule.ts");
  [server, store, workflowBundle] = await Promise.all([
    startTemporal(),
    scheduleStore(),
    bundleWorkflowCode({ workflowsPath, logger }),
  ]);
  const retrying = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());
  const noteCall = (options, next) => {
    calls.push(options.method_definition.path.split("/").at(-1));
    return retrying(options, next);
  };
  const connection = await Connection.connect({ address: server.temporalAddress, interceptors: [noteCall] });
  parts = { db: store.db, temporal: new Client({ connection }), taskQueue: "schedules" };
});

afterAll(async () => {
  await parts?.temporal.connection.close();
  await store?.db.$disconnect();
  await server?.release();
  rmSync(folder, { recursive: true, force: true });
});

async function startWorker() {
  const connection = await NativeConnection.connect({ address: server.temporalAddress });
  const activities = createScheduleActivities(store);
  const worker = await Worker.create({ connection, workflowBundle, activities, taskQueue: parts.taskQueue });
  const running = worker.run();
  const services = { db: store.db, log: pino({ level: "silent" }), worker: new WorkerIdentity() };
  const row = { id: services.worker.id, capabilities: [], runs_with: "null", specialist: false };
  const heartbeat = await startHeartbeat(services, () => row);
  const before = new Date();
  const uptime = await heartbeat.recordUptime(() => parts.temporal.workflowService.getSystemInfo({}));
  // Commands tell by this that a worker runs, so it is there before the service says that it is ready.
  expect(await store.db.scheduleUptime.count({ where: { seen_at: { gte: before } } })).toBe(1);
  const schedules = startSchedules(parts, services.log);
  return async () => {
    worker.shutdown();
    await Promise.all([running, schedules.stop(), uptime.stop(), heartbeat.stop()]);
    await connection.close();
  };
}

const handle = (name) => parts.temporal.schedule.getHandle(`activity-schedule-${name}`);
const paused = async (name) => (await handle(name).describe()).state.paused;
const july = { type: "cron", cron: "0 0 1 7 *" };

test("the server's own times for a Schedule are the next occurrences", async () => {
  const raw = { type: "cron", cron: "15 2 13 * SUN", timezone: "Australia/Lord_Howe" };
  await store.put("covered", raw, { status: "draft" });
  await applySchedules(parts);
  const [from, until] = [Date.now(), Date.now() + 400 * 86_400_000];
  const { startTime } = await parts.temporal.workflowService.listScheduleMatchingTimes({
    namespace: "default",
    scheduleId: "activity-schedule-covered",
    startTime: { seconds: Math.floor(from / 1000) },
    endTime: { seconds: Math.floor(until / 1000) },
  });
  const expected = [...occurrences(trigger(raw), from, until)].map(({ at }) => at);
  expect(startTime.map(({ seconds }) => Number(seconds) * 1000)).toEqual(expected.slice(0, 20));
});

test("a Schedule is renewed when half of its times have passed, and a pause in Temporal outlasts that", async () => {
  await store.put("renewed", july);
  await applySchedules(parts);
  await handle("renewed").pause("by hand");
  const where = { lineage: "renewed" };
  const { renew_at } = await store.db.schedule.findUnique({ where });
  await store.db.schedule.update({ where, data: { cursor: new Date(renew_at - 1) } });
  expect(await applySchedules(parts)).toBe(0);
  await store.db.schedule.update({ where, data: { cursor: renew_at } });
  expect([await applySchedules(parts), await applySchedules(parts)]).toEqual([1, 0]);
  await store.db.schedule.delete({ where });
  const { spec, state } = await handle("renewed").describe();
  expect(spec.calendars[0].year[0].start).toBe(renew_at.getUTCFullYear() + 1);
  expect(state).toMatchObject({ paused: true, note: "by hand" });
});

test("a sync writes only what changed, pauses instead of deleting, and leaves no stray", async () => {
  await store.put("chore", july);
  expect(await reconcileSchedules(parts)).toBe(1);
  const { info } = await handle("chore").describe();
  expect(info.nextActionTimes[0].toISOString()).toMatch(/-07-01T00:00:00/);

  calls.length = 0;
  await store.put("chore", { ...july, missed: "all" }, { name: "Renamed" });
  await reconcileSchedules(parts);
  expect(calls).toContain("CountWorkflowExecutions");
  expect(calls.filter((call) => !/^(Count|List|Describe)/.test(call))).toEqual([]);

  await store.put("chore", july, { status: "inactive" });
  await applySchedules(parts);
  await expect.poll(() => paused("chore")).toBe(true);

  await store.put("chore", { type: "scheduled", at: "2099-01-01" });
  await applySchedules(parts);
  await expect(handle("chore").describe()).rejects.toThrow(ScheduleNotFoundError);
  expect((await handle("chore-once").describe()).state).toMatchObject({ paused: false, remainingActions: 1 });

  await cancelScheduled(store, "chore");
  await reconcileSchedules(parts);
  await expect(handle("chore-once").describe()).rejects.toThrow(ScheduleNotFoundError);
});

test("a lost Schedule is made again, and one paused in Temporal is left alone", async () => {
  await store.put("lost", july);
  await applySchedules(parts);
  await handle("lost").delete();
  await expect.poll(() => reconcileSchedules(parts)).toBe(1);
  await handle("lost").pause();
  await expect.poll(() => paused("lost")).toBe(true);
  await auditSchedules(parts, Number.MAX_SAFE_INTEGER);
  expect(await applySchedules(parts)).toBe(0);
});

test("the list of Schedules is read when the server refuses to count them", async () => {
  await store.put("uncounted", july);
  await applySchedules(parts);
  await handle("uncounted").delete();
  const { count } = parts.temporal.workflow;
  const refused = vi.spyOn(parts.temporal.workflow, "count").mockImplementation(function () {
    return count.call(this, 'NoSuchAttribute = "x"');
  });
  onTestFinished(() => refused.mockRestore());
  await expect.poll(() => reconcileSchedules(parts)).toBe(1);
  expect(refused.mock.settledResults[0].type).toBe("rejected");
});

test("a Schedule that is soon due is triggered as it is written, since a busy server may take it up too late", async () => {
  await store.put("soon", { type: "scheduled", at: formatInstant(Date.now() + 45_000) });
  calls.length = 0;
  await applySchedules(parts);
  expect(calls.filter((call) => /^(Create|Patch)/.test(call))).toEqual(["CreateSchedule", "PatchSchedule"]);
  await expect.poll(async () => (await handle("soon-once").describe()).info.numActionsTaken).toBe(1);
  // That wake is early, so the one at its time is still to come.
  expect((await handle("soon-once").describe()).state.remainingActions).toBe(1);
});

test("each occurrence fires once, or as `missed` says, across a restart of the worker and of Temporal", async () => {
  const every = 3000;
  const times = async (id) => (await store.fired(id)).map(Date.parse);
  const firedAfter = (time) =>
    Promise.all(
      ["all", "latest", "skip"].map((id) => expect.poll(async () => (await times(id)).at(-1) > time).toBe(true)),
    );
  let stopWorker = await startWorker();
  await store.put("july", july);
  for (const missed of ["all", "latest", "skip"]) await store.put(missed, { type: "interval", every: "3s", missed });
  const before = formatInstant(Date.now() + 2000);
  await store.put("before", { type: "scheduled", at: before });
  await firedAfter(Date.parse(before));
  await expect.poll(() => store.fired("before")).toEqual([before]);

  await stopWorker();
  const down = Date.now();
  const during = formatInstant(down + 4000);
  await store.put("during", { type: "scheduled", at: during });
  // Its twenty times are all past by the time that Temporal gets them.
  await store.put("dry", { type: "recurrence", rrule: "FREQ=SECONDLY", start: "2020-01-01", missed: "all" });
  const long = new Date(Math.floor(down / 1000) * 1000 - 60_000);
  await store.db.schedule.update({
    where: { lineage: "dry" },
    data: { cursor: long, next_at: new Date(+long + 1000) },
  });
  await applySchedules(parts);
  await server.release();
  server = await startTemporal();
  await sleep(Math.max(0, down + 4 * every - Date.now()));
  const up = Date.now();
  stopWorker = await startWorker();
  await firedAfter(up + 2 * every);
  await expect.poll(() => store.fired("during")).toEqual([during]);
  await expect.poll(async () => (await times("dry")).at(-1)).toBeGreaterThan(Date.now());
  await stopWorker();
  const dry = await times("dry");
  expect(dry).toEqual(dry.map((_, index) => +long + (index + 1) * 1000));

  const all = await times("all");
  expect(all).toEqual(all.map((_, index) => all[0] + index * every));
  const whileDown = (list) => list.filter((time) => time > down && time < up - every);
  expect(whileDown(all).length).toBeGreaterThanOrEqual(2);
  const { items } = await listSchedules(store);
  for (const id of ["latest", "skip"]) {
    const fired = await times(id);
    const { skipped } = items.find((item) => item.id === id);
    expect(whileDown(fired)).toEqual([]);
    // Each occurrence either ran or is on record as skipped.
    const recorded = skipped
      .filter(({ from }) => Date.parse(from) > fired[0])
      .reduce((sum, { count }) => sum + count, 0);
    expect(fired.length + recorded).toBe((fired.at(-1) - fired[0]) / every + 1);
  }
  expect(await store.fired("before")).toEqual([before]);
  expect(await store.fired("july")).toEqual([]);
  expect((await handle("july").describe()).info.numActionsTaken).toBe(0);
});
