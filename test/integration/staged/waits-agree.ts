/** The live engine, `test`, `backtest` and `replay` come to the same waits from the same events. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeEach, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../../src/common/duration.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { backtest } from "../../../src/operations/history/backtest.ts";
import { replay } from "../../../src/operations/history/replay.ts";
import { syncFiles } from "../../../src/operations/sync.ts";
import { createCatalogues } from "../../../src/store/catalogue.ts";
import { createDatabase } from "../../../src/store/database.ts";
import { eventHistory } from "../../../src/store/event-history.ts";
import { WorkerIdentity } from "../../../src/worker/capabilities/identity.ts";
import { buildDefinition } from "../../support/builds.ts";
import { type Clock, stopClock } from "../../support/clock.ts";
import { fence, parse } from "../../support/definitions.ts";
import { createStage } from "../../support/stage.ts";
import { eventOf, fenceOf, modelledDefinition, modelOf, stories } from "../../support/wait-model.ts";
import { WAIT_FILES, waitDriver } from "../../support/waits.ts";

const stage = await createStage({
  ...WAIT_FILES,
  "activity-definitions/keep.md": modelledDefinition("keep"),
  "activity-definitions/restart.md": modelledDefinition("restart"),
  ...buildDefinition("grown", { title: "at once" }),
});
const { db, store, settings } = stage;
afterAll(() => stage.remove());

let clock: Clock;
const empty = () => db.$executeRaw`TRUNCATE events, activity_runs, cap_counts, wait_cancellations CASCADE`;
beforeEach(async () => {
  clock = stopClock();
  await empty();
});

async function titles() {
  const steps = await db.ledgerStep.findMany({ where: { status: "done" } });
  return steps.map(({ input }: any) => input.title).sort();
}

/** A process of its own: it shares nothing with the one before but the database. */
function startService() {
  const db = createDatabase(settings.DATABASE_URL);
  const store = { db, catalogues: createCatalogues(db) };
  const services = { ...stage.services, ...store, worker: new WorkerIdentity() };
  const pass = (id: string) => stage.pass(id, services);
  return { ...waitDriver({ ...stage, db, store, services, pass }), pass, stop: () => db.$disconnect() };
}

/** What the service gets to do between two arrivals. */
const turns = fc.array(fc.constantFrom("work", "work", "plan the newest", "end", "end", "restart"), { maxLength: 3 });

test("the live engine, `test` and `backtest` agree with a model, through late deliveries and restarts", async () => {
  let service = startService();
  const seen = new Set<string>();

  async function playLive({ onRepeat, events }, between, start: number) {
    const timeOf = (minute) => start + minute * MINUTE;
    for (const [index, one] of events.entries()) {
      clock.advance(timeOf(one.minute + one.late) + 2 * SECOND - Date.now());
      // What has happened and has not arrived is on the bus.
      const oldest = Math.min(...events.slice(index).map(({ minute }) => timeOf(minute)));
      for (const turn of between[index]) {
        service.bus.oldestUnrouted = async () => (oldest <= Date.now() ? new Date(oldest) : null);
        if (turn === "work") await service.work();
        else if (turn === "end") await service.endDue();
        else if (turn === "restart") service = await service.stop().then(startService);
        else {
          const newest = await db.activityRun.findFirst({ where: { finished_at: null }, orderBy: { seq: "desc" } });
          if (newest) await service.pass(newest.id);
        }
      }
      const { type, attributes } = eventOf(one, onRepeat);
      await service.route(type, attributes, timeOf(one.minute));
    }
    service.bus.oldestUnrouted = async () => null;
    clock.advance(HOUR);
    await service.runAll();
    const rows = await db.ruleWait.findMany({ orderBy: [{ started_at: "asc" }, { cause_order: "asc" }] });
    return rows.map(({ key, until, status }) => ({ key, until: (until.getTime() - start) / MINUTE, status }));
  }

  await fc.assert(
    fc.asyncProperty(stories, fc.array(turns, { minLength: 10, maxLength: 10 }), async (story, between) => {
      await empty();
      const start = Date.now();
      const model = modelOf(story);
      for (const { status } of model.waits) seen.add(status);

      expect(await playLive(story, between, start)).toEqual(model.waits.map(({ name: _, ...wait }) => wait));
      expect(await titles()).toEqual(model.titles);

      const content = modelledDefinition(story.onRepeat, fenceOf(story, start));
      const catalogue = await store.catalogues.latest();
      const { definition, tests, path } = parse(content, catalogue);
      expect(await runTest(tests[0], definition, path, catalogue)).toMatchObject({ errors: [], differences: [] });

      const [result] = (await backtest(store, { files: [{ path, content }], since: new Date(start) })).definitions;
      expect(result.totals).toMatchObject(model.totals);
      expect(result.issues.items.map(({ title }) => title).sort()).toEqual(model.titles);
      expect(result.synced).toMatchObject({ only_draft: { count: 0 }, only_synced: { count: 0 } });
    }),
    { seed: 15, numRuns: 15 },
  );
  await service.stop();
  expect([...seen].sort()).toEqual(["cancelled", "elapsed", "repeat", "restarted"]);
});

test("history is read by time across batches, also with ties, late events and clocks that are ahead", async () => {
  await db.$executeRaw`
    INSERT INTO events (id, publisher, type, version, timestamp, received_at, attributes, incomplete, chain, revision)
    SELECT n, 'ci', 'ci.build', 1, to_timestamp(n * 37 % 101), to_timestamp(90), '{}', '{}', '{}', 1
    FROM generate_series(1, 1200) n ORDER BY n`;
  const ids = [];
  for await (const rows of (await eventHistory(db, ["ci.build"], new Date(0))).batchesByTime()) {
    ids.push(...rows.map(({ id }) => Number(id)));
  }
  const time = (n) => Math.min((n * 37) % 101, 90);
  expect(ids).toEqual(Array.from({ length: 1200 }, (_, index) => index + 1).sort((a, b) => time(a) - time(b)));
  expect(await (await eventHistory(db, ["ci.fixed"], new Date(0))).batchesByTime().next()).toMatchObject({
    done: true,
  });
});

test("a backtest takes a `still` that needs the context of the time as true, and counts echoes and open waits", async () => {
  const { route } = waitDriver(stage);
  const start = Date.now() - HOUR;
  for (const job of ["a", "b"]) await route("ci.build", { kind: "sla", job }, start);
  await route("ci.fixed", { job: "b" }, start + MINUTE);
  await db.event.updateMany({ where: { type: "ci.fixed" }, data: { echo_of: "step" } });
  await route("ci.build", { kind: "sla", job: "c" });
  const wait = { for: "30m", key: "{{ event.job }}", cancel_on: "ci.fixed", still: "context.state.broken" };
  const rule = { wait, context_sources: [{ name: "state", type: "http", url: "https://status.example.com/" }] };
  const [[path, content]] = Object.entries(buildDefinition("sla", { title: "T" }, { rule }));
  const tryWith = async (context) =>
    (await backtest(store, { files: [{ path, content }], since: new Date(start), context })).definitions[0];

  const { totals, notes } = await tryWith({});
  expect(totals).toMatchObject({ waits_started: 3, waits_cancelled: 1, waits_elapsed: 1, waits_open: 1, opened: 1 });
  expect(notes).toContainEqual(expect.stringContaining("taken as true"));
  const given = await tryWith({ state: { broken: false } });
  expect(given.totals).toMatchObject({ waits_elapsed: 1, opened: 0 });
  expect(given.notes).not.toContainEqual(expect.stringContaining("taken as true"));
});

test("a replay for a new rule honours what has happened since, and no rule acts twice", async () => {
  const { route, runAll, work, endDue } = waitDriver(stage);
  const start = Date.now();
  for (const job of ["fixed", "left", "again"]) await route("ci.build", { kind: "grown", job });
  clock.advance(10 * MINUTE);
  await route("ci.fixed", { job: "fixed" });
  await route("ci.build", { kind: "grown", job: "again", parts: ["second"] });
  await work();
  clock.advance(HOUR);

  async function replayWith(for_each: string) {
    const [[path, text]] = Object.entries(buildDefinition("grown", { title: "at once" }));
    const wait = { for: "30m", key: "{{ event.job }}", on_repeat: "restart", cancel_on: "ci.fixed" };
    const rule = { id: "late", for_each, wait, task: { title: "{{ event.job }} {{ size(event.parts) }}" } };
    writeFileSync(join(stage.root, path), text + fence("rule", JSON.stringify(rule)));
    expect((await syncFiles(store, settings, { what: "everything" })).problems).toEqual([]);
    const { queued } = await replay(store, settings, { since: new Date(start), definition: "grown" });
    // The first waits are overdue before the last cause has been planned.
    const runs = await db.activityRun.findMany({ where: { finished_at: null }, orderBy: { seq: "asc" } });
    for (const { id } of runs) await stage.pass(id).then(endDue);
    clock.advance(MINUTE);
    await runAll();
    return queued;
  }

  const expected = ["again 1", ...Array(4).fill("at once"), "left 0"];
  expect([await replayWith("[1]"), await titles()]).toEqual([4, expected]);
  expect([await replayWith("[2]"), await titles()]).toEqual([0, expected]);
});
