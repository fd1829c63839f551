/** Waits while catch-up is behind, and under other trouble. */
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { correctStoredTimes } from "../../../src/engine/upkeep/clock.ts";
import { LONGEST_HOLD_MS } from "../../../src/routing/lag.ts";
import { noteAlive } from "../../../src/routing/schedules/uptime.ts";
import { endWaits } from "../../../src/routing/waits.ts";
import { trackUptime } from "../../../src/store/receivers.ts";
import { buildDefinition } from "../../support/builds.ts";
import { fence, markdown } from "../../support/definitions.ts";
import { createStage } from "../../support/stage.ts";
import { WAIT_FILES, waitDriver } from "../../support/waits.ts";

const waiting = (kind: string, wait: object, trigger = {}) =>
  buildDefinition(kind, { title: "T" }, { trigger, rule: { wait: { key: "{{ event.repo_full_name }}", ...wait } } });
const stages = ["30m", "40m"].map((period) => ({
  id: `after-${period}`,
  condition: 'event.kind == "stages"',
  wait: { for: period, key: "{{ event.repo_full_name }}", cancel_on: ["ci.fixed"] },
  task: { title: "T" },
}));
const stage = await createStage({
  ...WAIT_FILES,
  ...waiting("gitea", { for: "30m", cancel_on: ["gitea.issue.closed"] }),
  ...waiting("github", { for: "30m", cancel_on: ["github.issue.closed"] }),
  ...waiting("own", { for: "30m", cancel_on: ["ci.fixed"] }),
  ...waiting("fixed", { until: "{{ event.job }}" }),
  ...waiting("debounced", { for: "30m", on_repeat: "restart" }, { debounce: { wait: "5m" } }),
  "activity-definitions/stages.md": markdown(
    "trigger: { type: event, event_type: ci.build }",
    ...stages.map((rule) => fence("rule", JSON.stringify(rule))),
  ),
});
const { db, store, services } = stage;
const { bus, route, work, runAll } = waitDriver(stage);
afterAll(() => stage.remove());

let start: number;
let observed;
const minute = (count: number) => new Date(start + count * MINUTE);
const goTo = (count: number) => void vi.setSystemTime(minute(count));
beforeEach(async () => {
  start = Date.now();
  goTo(0);
  onTestFinished(() => void vi.useRealTimers());
  observed = { workingSince: start };
  bus.oldestUnrouted = async () => null;
  await db.$executeRaw`
    TRUNCATE events, activity_runs, wait_cancellations, watches, watched_hooks, receivers, restores, schedule_uptime, clock_gaps CASCADE`;
});

/** Starts a wait of 30 minutes for each `kind` or `kind repository`. */
async function begin(...waits: string[]) {
  for (const [kind, repo_full_name = "acme/app"] of waits.map((wait) => wait.split(" ")))
    await route("ci.build", { kind, repo_full_name });
  await work();
}

/** What each wait is held for at that minute, or else its status. */
async function at(count: number, { receiving = true } = {}) {
  goTo(count);
  if (receiving) await db.receiver.updateMany({ where: { id: "running" }, data: { seen_at: new Date() } });
  while ((await endWaits({ ...store, bus, log: services.log }, observed)) === true);
  return (await db.ruleWait.findMany({ orderBy: { seq: "asc" } })).map(({ held_for, status }) => held_for ?? status);
}

const receiver = (id: string, from: number, to = from) =>
  db.receiver.create({ data: { id, started_at: minute(from), seen_at: minute(to) } });
const watch = (name: string, more = {}) =>
  db.watch.create({
    data: {
      name,
      since: minute(-60),
      contacted_at: minute(0),
      listed_at: minute(0),
      checked_until: minute(0),
      ...more,
    },
  });
const hook = (more = {}) =>
  db.watchedHook.create({
    data: { tracker: "github", name: "acme", path: "/orgs/acme/hooks/1", api_url: "", read_until: minute(0), ...more },
  });

test("while a receiver runs, no wait is held, and an idle receiver is asked to show itself", async () => {
  await Promise.all([watch("acme"), hook(), begin("gitea", "github")]);
  const uptime = trackUptime(db, services.log);
  onTestFinished(uptime.stop);
  await expect.poll(() => db.changesTo("receivers").arriving()).toBe(true);
  await expect.poll(() => db.receiver.count()).toBe(1);
  await db.ruleWait.updateMany({ data: { until: minute(0.5), due_at: minute(0.6) } });
  await expect.poll(() => at(1)).toEqual(["elapsed", "elapsed"]);
});

test("after downtime a wait is held until its own forge is caught up, also before the receiver has started", async () => {
  await Promise.all([watch("acme"), hook(), receiver("stopped", -60, 10), begin("gitea", "github", "own")]);
  observed.workingSince = minute(3 * 60).getTime();
  expect(await at(180)).toEqual(["catch-up", "catch-up", "elapsed"]);
  await receiver("running", 180);
  expect(await at(181)).toEqual(["catch-up", "catch-up", "elapsed"]);
  await db.watch.updateMany({ data: { checked_until: minute(181) } });
  expect(await at(182)).toEqual(["elapsed", "catch-up", "elapsed"]);
  await db.watchedHook.updateMany({ data: { read_until: minute(182) } });
  expect(await at(183)).toEqual(["elapsed", "elapsed", "elapsed"]);
});

test.each([
  ["a restart", () => receiver("running", 29)],
  [
    "a restore",
    () =>
      receiver("running", -60).then(() =>
        db.restore.create({ data: { known_until: minute(0), restored_at: minute(29) } }),
      ),
  ],
])("%s just before the deadline holds the waits from before it", async (_, happen) => {
  await Promise.all([watch("acme"), begin("gitea"), happen()]);
  goTo(29.5);
  await begin("gitea acme/later");
  await db.ruleWait.updateMany({ data: { until: minute(30), due_at: minute(30) } });
  expect(await at(31)).toEqual(["catch-up", "elapsed"]);
});

test("without a receiver a wait is held, but not for ever, and the log says so", async () => {
  await Promise.all([watch("acme"), receiver("stopped", -60, 20), begin("gitea")]);
  const warn = vi.spyOn(services.log, "warn");
  expect(await at(19 + LONGEST_HOLD_MS / MINUTE)).toEqual(["catch-up"]);
  expect(await at(21 + LONGEST_HOLD_MS / MINUTE)).toEqual(["elapsed"]);
  expect(warn).toHaveBeenCalledWith(expect.anything(), expect.stringContaining("no receiver is running"));
});

test("what cannot be read at all holds nothing, even without a receiver", async () => {
  await Promise.all([watch("acme", { reachable: false }), hook({ reachable: false }), begin("gitea", "github")]);
  expect(await at(31)).toEqual(["elapsed", "elapsed"]);
});

test("an owner whose catch-up fails holds only its own waits, for a while, and only if it has ever worked", async () => {
  const failing = { failing_since: minute(25), error: "500" };
  await Promise.all([watch("acme", failing), watch("fine"), watch("unread", { ...failing, listed_at: null })]);
  await Promise.all([receiver("running", -90), begin("gitea", "gitea fine/app", "gitea unread/app")]);
  expect(await at(31)).toEqual(["catch-up", "elapsed", "elapsed"]);
  expect(await at(26 + LONGEST_HOLD_MS / MINUTE)).toEqual(["elapsed", "elapsed", "elapsed"]);
});

test("a delivery that GitHub has to send again holds a wait until it is routed", async () => {
  const { path } = await hook({ read_until: minute(40) });
  await Promise.all([receiver("running", 40), begin("github")]);
  const missed = { tracker: "github", hook: path, delivery_id: "1", found_at: minute(40), ask_at: minute(40) };
  await db.missedDelivery.create({ data: { ...missed, guid: "before", delivered_at: minute(29) } });
  await db.missedDelivery.create({ data: { ...missed, guid: "after", delivered_at: minute(35) } });
  expect(await at(41)).toEqual(["catch-up"]);

  await db.missedDelivery.updateMany({ where: { guid: "before" }, data: { ask_at: null } });
  await db.watchedHook.updateMany({ data: { read_until: minute(42) } });
  bus.oldestUnrouted = async () => minute(41);
  expect(await at(42)).toEqual(["routing"]);
  bus.oldestUnrouted = async () => minute(43);
  expect(await at(43)).toEqual(["elapsed"]);
});

test("an event that never leaves the bus does not hold waits for ever", async () => {
  await begin("own");
  bus.oldestUnrouted = async () => minute(5);
  expect([await at(31), await at(32 + LONGEST_HOLD_MS / MINUTE)]).toEqual([["routing"], ["elapsed"]]);
});

test("a later stage does not overtake an earlier one that was held", async () => {
  await begin("stages");
  bus.oldestUnrouted = async () => minute(5);
  expect(await at(39.95)).toEqual(["routing", "waiting"]);
  bus.oldestUnrouted = async () => null;
  // The held wait is not due for another look yet.
  expect(await at(40.05)).toEqual(["elapsed", "elapsed"]);
  const runs = await db.activityRun.findMany({ where: { ends_wait: { not: null } }, orderBy: { cause_order: "asc" } });
  expect(runs.map(({ summary }) => /after-\w+/.exec(summary)[0])).toEqual(["after-30m", "after-40m"]);
});

test("one definition's error holds up no other's waits, and its own end once it is over", async () => {
  await begin("own", "gitea");
  await db.$executeRaw`ALTER TABLE activity_runs ADD CONSTRAINT broken CHECK (lineage <> 'own' OR ends_wait IS NULL)`;
  const during = await at(31).finally(() => db.$executeRaw`ALTER TABLE activity_runs DROP CONSTRAINT broken`);
  expect([during, await at(32)]).toEqual([
    ["error", "elapsed"],
    ["elapsed", "elapsed"],
  ]);
});

test("several routers end each wait once", async () => {
  await begin("own a/a", "gitea a/b", "own a/c", "github a/d");
  await Promise.all([at(31), at(31), at(31)]);
  expect(await db.activityRun.count({ where: { ends_wait: { not: null } } })).toBe(4);
});

test("after a clock that was ahead, a wait keeps what it had left, and one until a time keeps that", async () => {
  const beat = () => noteAlive(db, Date.now());
  const fixed = new Date(Math.floor((start + DAY + HOUR) / SECOND) * SECOND);
  await beat();
  await begin("gitea");
  await watch("acme");
  goTo(DAY / MINUTE);
  await beat();
  observed.workingSince = Date.now();
  await begin("own");
  await route("ci.build", { kind: "fixed", job: fixed.toISOString() });
  await work();
  expect(await at(DAY / MINUTE)).toEqual(["catch-up", "waiting", "waiting"]);

  goTo(1);
  await beat();
  await correctStoredTimes(db);
  await db.watch.deleteMany();
  expect(await at(29)).toEqual(["waiting", "waiting", "waiting"]);
  expect(await at(32)).toEqual(["elapsed", "elapsed", "waiting"]);
  await route("ci.fixed", {}, start + 2 * MINUTE);
  expect(await db.ruleWait.findMany({ orderBy: { seq: "asc" } })).toMatchObject([
    {},
    { status: "cancelled" },
    { until: fixed },
  ]);
});

test("a cause from before the deadline restarts a wait although its burst is still open", async () => {
  for (const count of [0, 6, 28, 31, 34]) {
    goTo(count);
    if (count === 0 || count === 28) await route("ci.build", { kind: "debounced" });
    await db.activityRun.updateMany({ where: { dispatch_at: { lte: new Date() } }, data: { burst_key: null } });
    await runAll();
  }
  const waits = await db.ruleWait.findMany({ orderBy: { seq: "asc" } });
  expect(waits).toMatchObject([{ status: "restarted" }, { status: "waiting", until: minute(58) }]);
});
