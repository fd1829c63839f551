/** The counts behind the charts agree with the tables, whatever happens to their rows. */
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { DAY, HOUR } from "../../../src/common/duration.ts";
import { mergeLineage } from "../../../src/engine/upkeep/merge-lineage.ts";
import { pruneAll } from "../../../src/engine/upkeep/prune.ts";
import { activity, activityOf } from "../../../src/operations/activity.ts";
import { setPaused } from "../../../src/operations/definitions.ts";
import { backtest } from "../../../src/operations/history/backtest.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { routeEvents } from "../../../src/routing/route.ts";
import { sqlOfMigration } from "../../../src/store/database.ts";
import { BUILD_FILES, buildDefinition } from "../../support/builds.ts";
import { createStage } from "../../support/stage.ts";

const definitions = { ...buildDefinition("one", { title: "T" }), ...buildDefinition("two", { title: "T" }) };
const stage = await createStage({ ...BUILD_FILES, ...definitions });
const { db, store } = stage;
afterAll(() => stage.remove());

async function route(kinds: string[], ago = 0, queries: any = db) {
  const received_at = new Date(Date.now() - ago);
  const events = kinds.map((kind) => {
    const attributes = { repo_full_name: "acme/app", kind, job: "a", ok: false, parts: [] };
    const timestamp = received_at.toISOString();
    const envelope = { id: randomUUID(), type: "ci.build", version: 1, publisher: "ci", timestamp, attributes };
    return { envelope, chain: [], received_at };
  });
  await routeEvents(queries, await store.catalogues.latest(), events);
  await queries.$executeRaw`UPDATE events SET received_at = timestamp WHERE id = ANY(${events.map((one) => one.envelope.id)})`;
}

const SERIES = ["events", "runs", "failed_runs", "tasks"];
const totalsOf = ({ items }) => SERIES.map((name) => items.reduce((sum, item) => sum + item[name], 0));
const totals = async () => ({
  all: totalsOf(await activity(store, { per: "day" })),
  one: totalsOf(await activityOf(store, { lineage: "one" })),
  two: totalsOf(await activityOf(store, { lineage: "two" })),
});
const stored = () => db.$queryRaw`
  SELECT lineage, period, ARRAY[sum(events), sum(runs), sum(failed_runs), sum(tasks)]::int[] FROM activity_counts
  GROUP BY 1, 2 HAVING ARRAY[sum(events), sum(runs), sum(failed_runs), sum(tasks)] <> '{0,0,0,0}' ORDER BY 1, 2`;

test("they follow new rows, a failure, a retry, moved times and a merge, and equal what an upgrade counts", async () => {
  await route(["one", "none", "none"], 3 * DAY);
  await route(["one", "one", "two"], 2 * HOUR);
  const runs = await db.activityRun.findMany({ orderBy: { seq: "asc" } });
  for (const { id } of runs) await stage.pass(id);
  expect(await totals()).toEqual({ all: [6, 4, 0, 4], one: [0, 3, 0, 3], two: [0, 1, 0, 1] });

  await db.activityRun.updateMany({ where: { lineage: "one" }, data: { status: "failed" } });
  await db.activityRun.update({ where: { id: runs[0].id }, data: { status: "running", finished_at: null } });
  await db.ledgerStep.updateMany({ data: { issue_state: "closed" } });
  expect(await totals()).toEqual({ all: [6, 4, 2, 4], one: [0, 3, 2, 3], two: [0, 1, 0, 1] });

  await db.$executeRaw`UPDATE events SET received_at = received_at - interval '28 days'`;
  await db.$executeRaw`UPDATE activity_runs SET created_at = created_at - interval '40 days' WHERE lineage = 'two'`;
  await db.$executeRaw`UPDATE task_spawn_log SET finished_at = finished_at - interval '5 hours'`;
  await mergeLineage(db, "two", "one");
  expect(await totals()).toEqual({ all: [3, 3, 2, 4], one: [0, 3, 2, 4], two: [0, 0, 0, 0] });

  const kept = await stored();
  await db.activityCount.deleteMany();
  const migration = sqlOfMigration("0068_activity_counts");
  await db.$executeRawUnsafe(migration.slice(migration.indexOf("WITH past")));
  expect(await stored()).toEqual(kept);
});

test("an open transaction holds up no other's count, and one that is rolled back counts nothing", async () => {
  await route(["none"]);
  const [before] = (await totals()).all;
  const undone = db.$transaction(async (tx) => {
    await tx.$executeRaw`SELECT add_activity('', now(), 'events', 100)`;
    await route(["none", "none"]);
    throw new Error("undone");
  });
  await expect(undone).rejects.toThrow("undone");
  expect((await totals()).all[0]).toBe(before + 2);
});

test("a backtest with a limit takes the latest events, and says where it begins", async () => {
  await db.$executeRaw`TRUNCATE events, activity_runs CASCADE`;
  for (const hours of [4, 3, 2, 1]) await route([hours > 1 ? "one" : "none"], hours * HOUR);
  const files = [{ path: "one.md", content: definitions["activity-definitions/one.md"] }];
  const tried = async (maxEvents: number, hours = 5) =>
    (await backtest(store, { files, since: new Date(Date.now() - hours * HOUR), maxEvents })).definitions[0];
  expect(await tried(4)).toMatchObject({ events: { tried: 4 }, totals: { opened: 3 }, notes: [] });
  expect(await tried(3, 2.5)).toMatchObject({ events: { tried: 2 }, notes: [] });
  expect(await tried(2)).toMatchObject({
    events: { tried: 2 },
    totals: { opened: 1 },
    notes: [expect.stringContaining("Only the latest 2 events were tried")],
  });
});

test("a backtest of what has changed sees a file's change of status, and not an operator's pause", async () => {
  const path = "activity-definitions/one.md";
  const [active, paused] = ["active", "paused"].map(
    (status) => buildDefinition("one", { title: "T" }, { head: `status: ${status}` })[path],
  );
  async function changed() {
    const request = { since: new Date(Date.now() - HOUR), changed_only: true };
    const each = [active, paused].map((content) => backtest(store, { ...request, files: [{ path, content }] }));
    return (await Promise.all(each)).map((result) => result.definitions.length > 0);
  }
  async function sync(content: string) {
    writeFileSync(join(stage.root, path), content);
    await syncFiles(store, stage.settings, { what: "everything" });
  }
  await sync(paused);
  expect(await changed()).toEqual([true, false]);
  await setPaused(store, "one", "ana");
  expect(await changed()).toEqual([true, false]);
  await sync(active);
  expect(await changed()).toEqual([false, true]);
});

test("pruning drops the periods that no chart can ask for, whatever the retention", async () => {
  await db.activityCount.deleteMany();
  for (const days of [29, 32, 167, 170]) {
    await db.$executeRaw`SELECT add_activity('one', ${new Date(Date.now() - days * DAY)}, 'runs', 1)`;
  }
  expect(await pruneAll(db, new Date(Date.now() - 365 * DAY))).toMatchObject({ activity_counts: 4 });
  expect(await pruneAll(db, new Date())).toMatchObject({ activity_counts: 0 });
  expect((await db.activityCount.findMany()).map(({ lineage }) => lineage).sort()).toEqual(["", "", "", "one"]);
});
