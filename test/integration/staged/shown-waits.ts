/** What the lists, `explain`, the overview and `doctor` say of waits, and how a person cancels one. */
import { afterAll, beforeEach, expect, test } from "vitest";
import { DAY, MINUTE } from "../../../src/common/duration.ts";
import { pruneAll } from "../../../src/engine/upkeep/prune.ts";
import { checkWork } from "../../../src/operations/doctor/work.ts";
import { explain } from "../../../src/operations/explain/explain.ts";
import { overview } from "../../../src/operations/overview.ts";
import { cancelDefinition, cancelRun } from "../../../src/operations/run-control.ts";
import { showRun } from "../../../src/operations/runs.ts";
import { cancelWait, listWaits } from "../../../src/operations/waits.ts";
import { buildDefinition } from "../../support/builds.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { createStage } from "../../support/stage.ts";
import { WAIT_FILES, waitDriver } from "../../support/waits.ts";

const wait = { for: "30m", key: "{{ event.job }}", cancel_on: ["ci.fixed"] };
const waiting = (kind: string, changes = {}, rule = {}) =>
  buildDefinition(kind, { title: "Late" }, { rule: { wait: { ...wait, ...changes }, ...rule } });
const stage = await createStage({
  ...WAIT_FILES,
  ...waiting("kept"),
  ...waiting("restarted", { on_repeat: "restart" }),
  ...waiting("checked", { still: 'event.job == "b"' }),
  ...waiting("picky", { cancel_on: [{ event_type: "ci.fixed", condition: 'event.parts[0] == "x"' }] }),
  ...waiting("items", { key: "{{ item }}", cancel_on: [] }, { for_each: "event.parts" }),
});
const { db, store } = stage;
const { bus, route, work, endDue, runAll } = waitDriver(stage);
afterAll(() => stage.remove());

let clock: Clock;
beforeEach(async () => {
  clock = stopClock();
  bus.oldestUnrouted = async () => null;
  await db.$executeRaw`TRUNCATE events, activity_runs, cap_counts, wait_cancellations CASCADE`;
});

/** Gives the event's id, a minute later. */
async function send(type: string, fields: object, at?: number) {
  await route(type, fields, at);
  await work();
  clock.advance(MINUTE);
  return (await db.event.findFirstOrThrow({ orderBy: { seq: "desc" } })).id;
}

async function pastDeadline() {
  clock.advance(31 * MINUTE);
  await runAll();
}

const listed = async (query = {}) => (await listWaits(store, query)).items;
const said = async (id: string, definition?: string) =>
  (await explain(store, id, { definition })).causes.flatMap((cause) =>
    cause.definitions.map(({ outcome, reason }) => `${outcome}: ${reason}`),
  );

test("an event that started a wait is not said to have acted, until the wait's own run has", async () => {
  const first = await send("ci.build", { kind: "kept" });
  const second = await send("ci.build", { kind: "kept" });
  const [open, ...others] = await listed();
  expect([open, others]).toMatchObject([{ status: "waiting", definition: "kept", rule: "open", key: "a" }, []]);
  expect(await listed({ status: "repeat" })).toMatchObject([{ other_wait: open.id }]);
  expect(await said(first, "kept")).toEqual([
    expect.stringContaining(`waiting: It started a wait until ${open.until}`),
  ]);
  expect(await said(second, "kept")).toEqual([expect.stringContaining(`wait_joined: It joined ${open.id}`)]);

  await pastDeadline();
  const [{ status, outcome, ending_run_id }] = await listed();
  expect([status, outcome]).toEqual(["elapsed", "created"]);
  const story = [expect.stringMatching(/^wait_over: /), expect.stringMatching(/^created: The time was up. It opened/)];
  expect(await said(open.id)).toEqual(story);
  expect(await said(first, "kept")).toEqual(story.toReversed());
  expect(await showRun(store, ending_run_id)).toMatchObject({ ends_wait: open.id, waits: [{ id: open.id }] });
  await expect(cancelWait(store, open.id, "ana")).rejects.toThrow("has ended already. The time was up");
});

test("a false `still` says that nothing was done", async () => {
  await send("ci.build", { kind: "checked" });
  await pastDeadline();
  expect(await listed()).toMatchObject([
    { outcome: "not_matched", reason: expect.stringMatching(/nothing was done: .*event.job is "a"/) },
  ]);
});

test("a restart names the wait on each side of it", async () => {
  await send("ci.build", { kind: "restarted" });
  const event = await send("ci.build", { kind: "restarted" });
  const [second, first] = await listed();
  expect([first, second]).toMatchObject([{ status: "restarted", other_wait: second.id }, { restarts: first.id }]);
  expect(await said(event, "restarted")).toEqual([expect.stringContaining(`It restarted ${first.id}`)]);
});

test("a cancelling event is explained although it is no trigger, also once it is pruned", async () => {
  await send("ci.build", { kind: "kept" });
  const event = await send("ci.fixed", {});
  expect(await listed()).toMatchObject([{ status: "cancelled", cancelled_by_event: event, cancelled_by: null }]);
  expect(await said(event, "kept")).toEqual([expect.stringMatching(/^wait_cancelled: /)]);
  clock.advance(2 * DAY);
  await pruneAll(db, new Date(Date.now() - DAY));
  expect(await said(event, "kept")).toEqual([expect.stringMatching(/^wait_cancelled: /)]);
});

test("a `cancel_on` that did not apply says why", async () => {
  const inTime = Date.now() + 5 * MINUTE;
  await send("ci.build", { kind: "picky" });
  const why = async (fields: object, at?: number) => (await said(await send("ci.fixed", fields, at), "picky")).join();
  expect(await why({ parts: ["y"] })).toMatch(/^wait_not_cancelled: .*did not apply: .* is false/);
  expect(await why({ parts: [] })).toContain("could not be evaluated");
  expect(await why({ parts: ["x"], job: "b" })).toContain('No wait of the rule open for the key "b"');
  await pastDeadline();
  expect(await why({ parts: ["x"] })).toContain("after the deadline");
  expect(await why({ parts: ["x"] }, inTime)).toContain("It happened in time, but arrived only after");
});

test("a run's many waits are counted and paged, and a person cancels one or all", async () => {
  const event = await send("ci.build", { kind: "items", parts: Array.from({ length: 25 }, (_, n) => `p${n}`) });
  await send("ci.build", { kind: "kept" });
  const { items, next } = await listWaits(store, { definition: "items", limit: 20 });
  const [{ id, run_id }] = items;
  expect(await listed({ run: run_id, cursor: next })).toHaveLength(5);
  await expect(cancelRun(store, run_id)).rejects.toThrow("has left a wait");
  expect(await cancelWait(store, id, "ana")).toMatchObject({ item: "p24", reason: "It was cancelled by ana." });
  expect((await showRun(store, run_id)).waits).toHaveLength(20);
  expect(await said(event, "items")).toEqual([expect.stringContaining("25 waits: 24 waiting, 1 cancelled")]);
  expect(await cancelDefinition(store, "items", "ana")).toMatchObject({ runs: [], waits: 24 });
  await pastDeadline();
  expect(await db.ledgerStep.findMany()).toMatchObject([{ lineage: "kept" }]);
});

test("a wait past its time says what holds it, and after a while so do the overview and `doctor`", async () => {
  await send("ci.build", { kind: "kept" });
  const held = async () => (await checkWork(store)).filter(({ message }) => message.startsWith("Waits"));
  expect(await overview(store)).toMatchObject({ open_waits: 1, held_waits: [] });
  clock.advance(31 * MINUTE);
  expect(await listed()).toMatchObject([{ held_for: "router" }]);
  bus.oldestUnrouted = () => Promise.reject(new Error("NATS is not connected"));
  await endDue();
  expect(await overview(store)).toMatchObject({ held_waits: [{ held_for: "routing", count: 1 }] });
  expect(await held()).toMatchObject([{ status: "warning", message: expect.stringContaining("events to be routed") }]);
});
