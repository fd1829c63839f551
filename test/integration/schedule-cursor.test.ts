/** What a wake, a sync and a backfill do to a calendar, on Postgres and with the clock in the test's hands. */
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { overview } from "../../src/operations/overview.ts";
import { backfill, cancelScheduled, listSchedules } from "../../src/operations/schedules.ts";
import { updateAlerts } from "../../src/routing/schedules/alerts.ts";
import { noteAlive } from "../../src/routing/schedules/uptime.ts";
import { wakeSchedule } from "../../src/routing/schedules/wake.ts";
import { createScheduleActivities } from "../../src/worker/activities.ts";
import { scheduleStore } from "../support/schedules.ts";

let store;
beforeAll(async () => {
  store = await scheduleStore();
  vi.useFakeTimers({ toFake: ["Date"] });
});
afterAll(() => store.db.$disconnect());
beforeEach(async () => {
  clock("01-01T00:00");
  await store.db.$executeRaw`TRUNCATE schedules, schedule_uptime, alerts, event_outbox`;
});

const daily = { type: "cron", cron: "0 9 * * *" };
const clock = (time) => vi.setSystemTime(`2027-${time}Z`);
const nine = (...days) => days.map((day) => `2027-01-0${day}T09:00:00Z`);
const item = async (id) => (await listSchedules(store)).items.find((each) => each.id === id);
const raised = async () =>
  (await store.db.outboxEvent.findMany({ orderBy: { seq: "asc" } })).map((row) => row.envelope);
function wake(id, time) {
  clock(time);
  return wakeSchedule(store, id, Date.now());
}

test("early, repeated and simultaneous wakes give one run", async () => {
  await store.put("once-a-day", daily);
  await wake("once-a-day", "01-01T08:59:59.999");
  expect(await store.fired("once-a-day")).toEqual([]);
  await Promise.all([1, 2, 3].map(() => wake("once-a-day", "01-01T09:00")));
  expect(await store.fired("once-a-day")).toEqual(nine(1));
  expect(await item("once-a-day")).toMatchObject({ status: "active", last_at: nine(1)[0], next_at: nine(2)[0] });
});

test("a wake waits when Temporal's clock is ahead, and only then", async () => {
  await store.put("skew", daily);
  const { wakeSchedule } = createScheduleActivities(store);
  clock("01-01T08:59:57");
  expect(await wakeSchedule("skew", Date.parse(nine(1)[0]))).toBe(3000);
  expect(await wakeSchedule("skew", Date.now())).toBeNull();
});

test.each([
  ["latest", nine(3), [{ from: nine(1)[0], to: nine(2)[0], count: 2, reason: "missed" }]],
  ["all", nine(1, 2, 3), []],
  ["skip", [], [{ from: nine(1)[0], to: nine(3)[0], count: 3, reason: "missed" }]],
])("missed: %s", async (missed, fired, skipped) => {
  await store.put(missed, { ...daily, missed });
  await wake(missed, "01-03T12:00");
  expect(await store.fired(missed)).toEqual(fired);
  expect((await item(missed)).skipped).toEqual(skipped);
});

test("a wake that is slow while the service is up misses nothing", async () => {
  await store.put("late", { type: "interval", every: "10s", missed: "skip" });
  for (let second = 0; second <= 40; second += 4) await noteAlive(store.db, Date.now() + second * 1000);
  await wake("late", "01-01T00:00:41");
  expect(await store.fired("late")).toHaveLength(4);
});

test("a long catch-up is bounded", async () => {
  await store.put("dense", { type: "interval", every: "1s" });
  await store.put("dense-all", { type: "interval", every: "1s", missed: "all" });
  expect((await wake("dense-all", "01-01T00:20")).queued).toBe(1000);
  expect((await wake("dense-all", "01-01T00:20")).queued).toBe(200);
  await wake("dense", "12-01T00:00");
  expect((await item("dense")).skipped).toMatchObject([{ to: "2027-11-30T23:59:58Z", count: 10_000 }]);
});

test("neither a pause nor a new calendar fires for the past, and other edits lose nothing", async () => {
  const all = { ...daily, missed: "all" };
  await store.put("edited", all, { status: "paused" });
  await wake("edited", "01-02T12:00");
  await store.put("edited", all);
  clock("01-03T12:00");
  await store.put("edited", all, { name: "Another name" });
  await wake("edited", "01-03T12:00");
  clock("01-04T12:00");
  await store.put("edited", { ...all, cron: "0 8 * * *" });
  await wake("edited", "01-04T12:00");
  expect(await store.fired("edited")).toEqual(nine(3));
  expect((await item("edited")).skipped).toMatchObject([{ from: nine(4)[0], reason: "changed" }]);
});

test("a one-off fires once, stays cancelled, and is armed again by a new time", async () => {
  const at = (day) => ({ type: "scheduled", at: nine(day)[0] });
  await store.put("one-off", at(1));
  await wake("one-off", "01-01T09:00");
  await store.put("one-off", at(1), { status: "inactive" });
  await store.put("one-off", at(1));
  expect((await item("one-off")).status).toBe("finished");
  await expect(cancelScheduled(store, "one-off")).rejects.toThrow("already fired");

  await store.put("one-off", at(2));
  await cancelScheduled(store, "one-off");
  await store.put("one-off", { ...at(2), timezone: "Europe/Berlin" });
  await wake("one-off", "01-02T09:00");
  expect((await item("one-off")).status).toBe("cancelled");
  await expect(backfill(store, "one-off", { from: "2027-01-01", to: "2027-01-02" })).rejects.toThrow("cancelled");

  await store.put("one-off", at(3));
  await wake("one-off", "01-03T09:00");
  expect(await store.fired("one-off")).toEqual(nine(1, 3));
});

test("backfill runs only past occurrences that never ran", async () => {
  await store.put("gaps", daily);
  await wake("gaps", "01-02T12:00");
  clock("01-04T08:00");
  const period = { from: "2027-01-01", to: "2027-01-09" };
  expect((await backfill(store, "gaps", { ...period, to: "2027-01-01", dryRun: true })).items).toMatchObject([
    { at: nine(1)[0] },
  ]);
  expect(await backfill(store, "gaps", period)).toMatchObject({
    items: nine(1, 3).map((at) => ({ at })),
    already_ran: 1,
  });
  expect(await backfill(store, "gaps", period)).toEqual({ items: [], already_ran: 3 });
  await wake("gaps", "01-04T08:00");
  expect(await store.fired("gaps")).toEqual(nine(2, 1, 3));

  await expect(backfill(store, "gaps", { from: "1990-01-01", to: "2027-01-01" })).rejects.toThrow("more than 10000");
  await expect(backfill(store, "gaps", { from: "2027-01-02", to: "2027-01-01" })).rejects.toThrow("before it begins");
  await expect(cancelScheduled(store, "gaps")).rejects.toThrow("not a one-off");
});

test("two definitions never share a Schedule", async () => {
  await store.put("x", { type: "scheduled", at: "2027-06-01" });
  await store.put("x-once", daily);
  expect((await item("x")).temporal_id).toBe("activity-schedule-x-once");
  expect((await item("x-once")).temporal_id).toMatch(/^activity-schedule-x-once-\w{8}$/);
});

test("an overdue schedule raises one event, and one more when it has caught up", async () => {
  await store.put("stuck", daily);
  for (const time of ["09:00:30", "09:02", "09:03"]) {
    clock(`01-01T${time}`);
    await updateAlerts(store, ["overdue"], Date.now());
  }
  expect((await item("stuck")).status).toBe("overdue");
  expect((await overview(store)).overdue_schedules).toMatchObject({ count: 1, items: [{ id: "stuck" }] });
  await wake("stuck", "01-01T09:04");
  await updateAlerts(store, ["overdue"], Date.now());
  const attributes = { definition_id: "stuck", owner: "ops", since: "2027-01-01T09:02:00Z" };
  expect(await raised()).toMatchObject([
    { type: "schedule.overdue", attributes: { ...attributes, due_at: nine(1)[0] } },
    { type: "schedule.recovered", attributes },
  ]);
});

test("three failed runs in a row raise one event, and a good run another", async () => {
  await store.put("flaky", daily);
  await store.db.$executeRaw`
    INSERT INTO activity_definitions (id, lineage, name, status, file_status, source, file, trigger_json,
      context_sources_json, governance_json, rules_json, instructions_json, updated_at)
    VALUES ('flaky', 'flaky', '', 'active', 'active', '', '', '[]', '[]', '{}', '[]', '[]', now())`;
  const seen = [];
  for (const [index, status] of ["failed", "failed", "failed", "failed", "completed"].entries()) {
    await wake("flaky", `01-0${index + 1}T09:00`);
    await store.db.activityRun.updateMany({ where: { lineage: "flaky", status: "pending" }, data: { status } });
    await updateAlerts(store, ["failing"], Date.now());
    seen.push((await item("flaky")).status);
  }
  expect(seen).toEqual(["active", "active", "failing", "failing", "active"]);
  expect((await raised()).map(({ type }) => type)).toEqual(["definition.failing", "definition.recovered"]);
});
