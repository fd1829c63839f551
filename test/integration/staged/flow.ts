/** The hourly cap after a backlog, and that a backtest debounces, throttles and caps as a live run does. */
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { afterAll, beforeEach, expect, test } from "vitest";
import { defineAction } from "../../../src/actions/action.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { Attempt } from "../../../src/engine/attempt.ts";
import { backtest } from "../../../src/operations/history/backtest.ts";
import { replay } from "../../../src/operations/history/replay.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { stepContext } from "../../../src/worker/actions/step-context.ts";
import { loadRun } from "../../../src/worker/load.ts";
import { BUILD_FILES, buildDefinition } from "../../support/builds.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { createStage } from "../../support/stage.ts";

const key = "{{ event.job }}";
const rule = { for_each: "event.parts" };
const head = "governance: { max_tasks_per_run: 2, max_tasks_per_hour: 3 }";
const throttle = { key, limit: 2, per: "40m" };
const debounce = { key, wait: "10m", max_wait: "15m" };
const everything = buildDefinition(
  "everything",
  { title: "{{ event.job }} {{ item }} of {{ size(events) }}" },
  { rule, head, trigger: { debounce, throttle, event_type: "ci.other" } },
);
const stage = await createStage({
  ...BUILD_FILES,
  "event-types/ci.other.md": BUILD_FILES["event-types/ci.build.md"].replace("ci.build", "ci.other"),
  ...everything,
  ...buildDefinition("usual", { title: "{{ item }}" }, { rule }),
  ...buildDefinition("small", { title: "T" }, { head }),
  ...buildDefinition("spread", { title: "T" }, { head, trigger: { throttle } }),
});
const { db, store } = stage;
afterAll(() => stage.remove());

let clock: Clock;
const forget = () => db.$executeRaw`TRUNCATE events, activity_runs, cap_counts CASCADE`;
beforeEach(async () => {
  clock = stopClock();
  await forget();
});

const ago = (ms: number) => new Date(Date.now() - ms);
const HOURS_AGO = [5, 4, 3, 2, 1].map((hours) => hours * HOUR);

async function route(fields: object, more = {}, received_at = new Date()) {
  const attributes = { repo_full_name: "acme/app", job: "a", ok: false, parts: [], ...fields };
  const timestamp = received_at.toISOString();
  const envelope = { id: randomUUID(), type: "ci.build", version: 1, publisher: "ci", timestamp, attributes, ...more };
  return (await routeEvents(db, await store.catalogues.latest(), [{ envelope, chain: [], received_at }])).runs;
}

/** Gives each run a turn, the newest first, and counts the steps by status. */
async function workOff() {
  for (const { id } of await db.activityRun.findMany({ orderBy: { seq: "desc" } })) await stage.pass(id);
  const groups = await db.ledgerStep.groupBy({ by: ["status"], _count: true });
  return Object.fromEntries(groups.map(({ status, _count }) => [status, _count]));
}

test("45 tasks an hour through a five-hour outage are not held by a cap of 200", async () => {
  const parts = Array.from({ length: 45 }, (_, index) => `${index}`);
  for (const ms of HOURS_AGO) await route({ kind: "usual", parts }, {}, ago(ms));
  expect(await workOff()).toEqual({ done: 225 });
});

test("events that their sender delivers late count at their own time, and old history does not", async () => {
  for (const ms of HOURS_AGO) await route({ kind: "small" }, { timestamp: ago(ms).toISOString() });
  expect(await workOff()).toEqual({ done: 5 });
  await forget();
  for (const ms of HOURS_AGO) await route({ kind: "small" }, { timestamp: ago(100 * ms).toISOString() });
  expect(await workOff()).toEqual({ done: 3, held: 2 });
});

test("what was caught up counts at the time in the forge's record, however long ago", async () => {
  for (const ms of HOURS_AGO) {
    await route({ kind: "small" }, { timestamp: ago(100 * ms).toISOString(), caught_up: true });
  }
  expect(await workOff()).toEqual({ done: 5 });
});

test("a replay counts at the time when it is asked for", async () => {
  for (const ms of HOURS_AGO) await route({ kind: "small" }, {}, ago(ms));
  await db.activityRun.deleteMany();
  await replay(store, stage.settings, { since: ago(DAY), definition: "small" });
  expect(await workOff()).toEqual({ done: 3, held: 2 });
});

test("the cap does not hold what a throttle has spread over more than an hour", async () => {
  for (const job of "aaaaaa") await route({ kind: "spread", job });
  await workOff();
  clock.advance(2 * HOUR);
  // The turns come two at a time, at 0, 40 and 80 minutes. Only the fourth is over the cap.
  expect(await workOff()).toEqual({ done: 5, held: 1 });
});

test("a backtest opens and holds the tasks that live runs did", async () => {
  /** Starts each burst and each throttled run at its time. */
  async function liveUntil(until: number) {
    for (;;) {
      const [next] = await db.$queryRaw<{ id: string; at: Date }[]>`
        SELECT id, coalesce(throttled_until, dispatch_at) AS at FROM activity_runs run
        WHERE planned_at IS NULL OR EXISTS (SELECT FROM task_spawn_log WHERE run_id = run.id AND status = 'pending')
        ORDER BY at LIMIT 1`;
      const due = next && next.at.getTime() <= until;
      clock.advance((due ? next.at.getTime() : until) - Date.now());
      if (!due) return;
      await stage.pass(next.id);
    }
  }

  const parts = fc.subarray(["x", "y", "z"], { minLength: 1 });
  const build = fc.record({ gap: fc.constantFrom(1, 4, 8, 12, 25), job: fc.constantFrom("a", "a", "b"), parts });
  const files = Object.entries(everything).map(([path, content]) => ({ path, content }));
  const seen = { held: 0, throttled: 0, joined: 0 };
  await fc.assert(
    fc.asyncProperty(fc.array(build, { minLength: 8, maxLength: 12 }), async (builds) => {
      await forget();
      const since = new Date();
      for (const { gap, ...fields } of builds) {
        // The odd second keeps any two things from being due at the same moment.
        await liveUntil(Date.now() + gap * MINUTE + SECOND);
        await route({ kind: "everything", ...fields }, { type: "ci.other" });
      }
      await liveUntil(Date.now() + DAY);

      const steps = await db.ledgerStep.findMany();
      const live = steps.map(
        ({ input, status, wait_detail }) => `${input.title}: ${status === "held" ? wait_detail : "opened"}`,
      );
      const [{ issues, totals }] = (await backtest(store, { files, since })).definitions;
      expect(issues.items.map(({ title, reason, kind }) => `${title}: ${reason ?? kind}`).sort()).toEqual(live.sort());
      seen.held += totals.held;
      seen.throttled += totals.throttled;
      seen.joined += builds.length - totals.runs;
    }),
    { seed: 1, numRuns: 4, endOnFailure: true },
  );
  expect(Object.values(seen)).not.toContain(0);
});

test("an action that never asks to be counted is held by a full cap, unless it says that its change is free", async () => {
  for (let count = 0; count < 4; count++) await route({ kind: "small" });
  const runs = await db.activityRun.findMany({ where: { definition_id: "small" }, orderBy: { seq: "asc" } });
  for (const { id } of runs.slice(0, 3)) await stage.pass(id);
  const { services } = stage;
  const fourth = runs[3]?.id ?? "";
  await stage.plan(fourth);
  const loaded = await loadRun(services, fourth);
  const attempt: any = await Attempt.claim(services, (await stage.stepOf(loaded.run.id)).id);
  const newest = await services.catalogues.latest();
  const given = { services, loaded, newest, attempt, input: attempt.step.input, signal: new AbortController().signal };
  const declared = { name: "forgetful", description: "", repositories: [], counts: "alone" as const };
  const done = { outcome: "done", output: {} };
  const perform = (work) =>
    defineAction({ ...declared, perform: async (step) => (await work(step)) ?? done }).perform(stepContext(given));
  const comment = (step) => step.withTracker(({ writer }) => writer.comment({ repo: "acme/app", number: 1 }, "Hi"));

  for (const work of [comment, (step) => step.beginSend(), () => {}]) {
    await expect(perform(work)).rejects.toMatchObject({ wait: { kind: "release" } });
    expect(attempt.step.sent).toBeNull();
  }
  await perform((step) =>
    step
      .decide(
        async () => ({}),
        () => true,
      )
      .then(() => comment(step)),
  );
  expect(attempt.step.sent).toBe("yes");
  expect(await stage.stepOf(loaded.run.id)).toMatchObject({ admitted_at: null });
});
