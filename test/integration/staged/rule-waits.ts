/** A rule's `wait`, from the event that starts it to the run in which the rule acts. */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { DAY, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { pruneAll } from "../../../src/engine/upkeep/prune.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { sendToRouter } from "../../../src/store/events.ts";
import { startReceiver } from "../../support/actions.ts";
import { buildDefinition } from "../../support/builds.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { createStage } from "../../support/stage.ts";
import { WAIT_FILES, waitDriver } from "../../support/waits.ts";

const source = await startReceiver();
const task = { title: "{{ event.job }} {{ event.parts }} at {{ now }}" };
const wait = { for: "30m", key: "{{ event.job }}", cancel_on: ["ci.fixed"] };
const waiting = (kind: string, changes = {}, more: any = {}) =>
  buildDefinition(kind, more.task ?? task, { ...more, rule: { wait: { ...wait, ...changes }, ...more.rule } });
const stage = await createStage(
  {
    ...WAIT_FILES,
    ...waiting("kept"),
    ...waiting("restarted", { on_repeat: "restart" }),
    ...waiting("edited"),
    ...waiting("approved", {}, { head: "governance: { approval: always }" }),
    ...waiting(
      "checked",
      { still: "context.state.broken" },
      { rule: { context_sources: [{ name: "state", type: "http", url: source.url }] } },
    ),
    ...waiting(
      "items",
      { key: "{{ item }}", cancel_on: [{ event_type: "ci.fixed", key: "{{ event.job }}", condition: "event.ok" }] },
      { rule: { for_each: "event.parts" }, task: { title: "{{ item }}" } },
    ),
    ...waiting("keyed", {}, { task: { title: "T", key: "{{ event.job }}" } }),
    ...waiting("long", { for: "400d" }),
  },
  { HTTP_ALLOWED_HOSTS: "127.0.0.1" },
);
const { db, store } = stage;
const { bus, envelope, route, work, endDue, runAll } = waitDriver(stage);
afterAll(() => Promise.all([stage.remove(), source.close()]));

let clock: Clock;
let start: number;
beforeEach(async () => {
  clock = stopClock();
  start = Date.now();
  bus.oldestUnrouted = async () => null;
  await db.$executeRaw`TRUNCATE events, activity_runs, cap_counts, wait_cancellations, event_outbox CASCADE`;
});

const minute = (count: number) => start + count * MINUTE;
const statuses = async () => (await db.ruleWait.findMany({ orderBy: { seq: "asc" } })).map(({ status }) => status);
const titles = async () =>
  (await db.ledgerStep.findMany({ where: { status: "done" }, orderBy: { seq: "asc" } })).map(
    ({ input }: any) => input.title,
  );

async function until(minutes: number) {
  await work();
  clock.advance(minute(minutes) + 2 * SECOND - Date.now());
  await runAll();
}

test("the rule acts once, when the time is up, on the event that started the wait", async () => {
  await route("ci.build", { kind: "kept", parts: ["first"] });
  await until(10);
  await route("ci.build", { kind: "kept", parts: ["second"] });
  await until(29);
  expect(await db.activityRun.count({ where: { finished_at: null } })).toBe(0);
  expect([await statuses(), await titles()]).toEqual([["waiting", "repeat"], []]);
  await until(30);
  await until(90);
  expect(await titles()).toEqual([
    expect.stringMatching(`first.* at ${new Date(minute(30)).toISOString().slice(0, 19)}`),
  ]);
});

test("with `restart`, a further cause takes the place of the first", async () => {
  await route("ci.build", { kind: "restarted", parts: ["first"] });
  await until(10);
  await route("ci.build", { kind: "restarted", parts: ["second"] });
  await until(39);
  expect(await statuses()).toEqual(["restarted", "waiting"]);
  await until(41);
  expect(await titles()).toEqual([expect.stringContaining("second")]);
});

test("an event cancels only its own key, also before that wait has been planned", async () => {
  for (const job of ["a", "b"]) await route("ci.build", { kind: "kept", job });
  await route("ci.fixed", { job: "a" });
  await until(30);
  expect(await statuses()).toEqual(["cancelled", "elapsed"]);
});

test("a cancellation whose time is cut to the second counts within that second", async () => {
  const second = Math.floor(start / SECOND) * SECOND - SECOND;
  await route("ci.build", { kind: "kept" }, second + 300);
  await work();
  await route("ci.fixed", {}, second);
  expect(await statuses()).toEqual(["cancelled"]);
});

test("among the causes of an issue's key, the end of a wait stands at its deadline", async () => {
  await route("ci.build", { kind: "keyed" });
  await until(30);
  // From before the deadline, and delivered after it.
  await route("ci.build", { kind: "keyed", ok: true }, minute(20));
  await work();
  const steps = await db.ledgerStep.findMany({ orderBy: { seq: "asc" } });
  expect(steps.map(({ outcome }) => outcome)).toEqual(["created", "stale"]);
});

test("a late cancellation ends the wait that was open then, and a later cause gets a wait of its own", async () => {
  clock.advance(20 * MINUTE);
  await route("ci.build", { kind: "kept" }, minute(0));
  await route("ci.build", { kind: "kept" }, minute(20));
  await work();
  await route("ci.fixed", {}, minute(-5));
  expect(await statuses()).toEqual(["waiting", "repeat"]);
  await route("ci.fixed", {}, minute(10));
  expect(await statuses()).toEqual(["cancelled", "waiting"]);
});

test("a wait does not end while an earlier event is on the bus, in the outbox or not yet planned", async () => {
  await route("ci.build", { kind: "restarted" });
  await work();
  clock.advance(40 * MINUTE);
  async function heldFor() {
    clock.advance(MINUTE);
    await endDue();
    return (await db.ruleWait.findFirstOrThrow()).held_for;
  }
  bus.oldestUnrouted = async () => new Date(minute(29));
  expect(await heldFor()).toBe("routing");
  bus.oldestUnrouted = () => Promise.reject(new Error("NATS is not connected"));
  expect(await heldFor()).toBe("routing");
  bus.oldestUnrouted = async () => new Date(minute(35));
  await sendToRouter(db, { envelope: envelope("ci.fixed", {}, minute(29)), chain: [] });
  expect(await heldFor()).toBe("routing");
  await db.outboxEvent.deleteMany();
  await route("ci.build", { kind: "restarted" }, minute(29));
  expect(await heldFor()).toBe("planning");
  await work();
  expect(await statuses()).toEqual(["restarted", "waiting"]);
});

test("a cancellation from before the deadline wins for as long as the rule has done nothing", async () => {
  await route("ci.build", { kind: "approved" });
  await until(40);
  await route("ci.fixed", {}, minute(35));
  expect(await db.approval.findMany()).toMatchObject([{ status: "pending" }]);
  await route("ci.fixed", {}, minute(25));
  expect(await db.approval.findMany()).toMatchObject([{ status: "cancelled" }]);
  expect(await statuses()).toEqual(["cancelled"]);
});

test.each([true, false])("`still` reads its context when the time is up: %s", async (broken) => {
  source.reset();
  await route("ci.build", { kind: "checked" });
  await work();
  expect(source.requests).toEqual([]);
  source.answer = () => ({ body: { broken } });
  await until(30);
  expect(await titles()).toHaveLength(broken ? 1 : 0);
});

test("each item waits under its own key, and a cancellation may have a key and a condition", async () => {
  await route("ci.build", { kind: "items", parts: ["x", "y", "z"] });
  await until(1);
  await route("ci.fixed", { job: "x", ok: true });
  await route("ci.fixed", { job: "y", ok: false });
  await until(30);
  expect(await titles()).toEqual(["y", "z"]);
});

test("during a pause a wait can be cancelled, and one that elapses acts after it", async () => {
  for (const job of ["a", "b"]) await route("ci.build", { kind: "kept", job });
  await until(1);
  await setPaused(store, "kept", "ana");
  await route("ci.fixed", { job: "a" });
  await until(60);
  expect([await statuses(), await titles()]).toEqual([["cancelled", "elapsed"], []]);
  await setPaused(store, "kept", null);
  await work();
  expect(await titles()).toEqual([expect.stringMatching(/^b /)]);
});

test("pruning keeps what a wait needs, however long that is", async () => {
  await route("ci.build", { kind: "long" });
  await until((399 * DAY) / MINUTE);
  await pruneAll(db, new Date(Date.now() - 90 * DAY));
  await until((400 * DAY) / MINUTE);
  expect(await titles()).toHaveLength(1);
  clock.advance(91 * DAY);
  expect(await pruneAll(db, new Date(Date.now() - 90 * DAY))).toMatchObject({ runs: 2, events: 1 });
});

test("the rule acts as it is written then, and not at all once its definition is gone", async () => {
  const [[path, text]] = Object.entries(waiting("edited", {}, { task: { title: "New" } }));
  await route("ci.build", { kind: "edited", job: "a" });
  await until(10);
  await route("ci.build", { kind: "edited", job: "b" });
  writeFileSync(join(stage.root, path), text);
  await syncFiles(store, stage.settings, { what: "everything" });
  await until(30);
  rmSync(join(stage.root, path));
  await syncFiles(store, stage.settings, { what: "everything" });
  expect(await statuses()).toEqual(["elapsed", "dropped"]);
  await until(60);
  expect(await titles()).toEqual(["New"]);
});
