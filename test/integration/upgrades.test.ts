/** What each release has stored, opened by this one. `make release-fixtures` records it. */
import { readFileSync } from "node:fs";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { describe, expect, onTestFinished, test } from "vitest";
import { DAY } from "../../src/common/duration.ts";
import { packagePath } from "../../src/common/package-root.ts";
import { connectNats } from "../../src/ingest/bus/connection.ts";
import { listEvents } from "../../src/operations/events.ts";
import { explain } from "../../src/operations/explain/explain.ts";
import { migrate } from "../../src/store/database.ts";
import { historiesOf, readFixture, releases, rowCounts, type Surroundings } from "../releases/fixtures.ts";
import { BUILD_ENV, sendBuild, settled } from "../support/builds.ts";
import { recorded } from "../support/deliveries.ts";
import { startFakeRest } from "../support/fake-rest.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { query } from "../support/servers.ts";

Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging: { filter: { core: "ERROR" } } } });
const BUNDLE = readFileSync(packagePath("dist/workflows.js"), "utf8");

/** The name of the error that each history gives, or null. */
async function replay(code: string, histories: ReturnType<typeof historiesOf>) {
  const errors: Record<string, string | null> = {};
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle: { code } }, histories)) {
    errors[workflowId] = error?.name ?? null;
  }
  return errors;
}

test("a workflow that has changed does not replay", async () => {
  const changed = BUNDLE.replace("await evaluateRules(runId)", "await emitTasks(runId)");
  const plain = historiesOf(releases()[0]).filter(({ workflowId }) => workflowId === "run-plain.json");
  expect(await replay(changed, plain)).toEqual({ "run-plain.json": "DeterminismViolationError" });
});

/** Moves the service's own times, so that it was stopped two days ago whenever the test runs. */
async function age({ db }: Instance, recordedAt: string) {
  const columns = await db.$queryRaw<any[]>`
    SELECT table_name::text, column_name::text FROM information_schema.columns
    WHERE table_schema = 'public' AND udt_name = 'timestamptz' AND (table_name, column_name) <> ('events', 'timestamp')`;
  const shift = `interval '${Date.now() - 2 * DAY - Date.parse(recordedAt)} ms'`;
  for (const { table_name, column_name } of columns) {
    await db.$executeRawUnsafe(`UPDATE ${table_name} SET "${column_name}" = "${column_name}" + ${shift}`);
  }
}

/** The command that lists each table's rows. */
const LISTS = {
  activity_runs: "runs",
  events: "events",
  activity_definitions: "definitions",
  approvals: "approvals",
  schedules: "schedules",
  parked_messages: "parked",
  refused_deliveries: "deliveries",
  definition_repos: "repositories",
  api_tokens: "tokens",
};

describe.each(releases())("release %s", (release) => {
  test("its histories replay", async () => {
    const histories = historiesOf(release);
    expect(await replay(BUNDLE, histories)).toEqual(Object.fromEntries(histories.map((one) => [one.workflowId, null])));
  });

  test("its database migrates and opens, its open work ends, and no repeat makes a duplicate", async () => {
    const was: Surroundings = JSON.parse(readFixture(release, "surroundings.json"));
    const tracker = await startFakeRest();
    tracker.issues.push(...structuredClone(was.issues));
    // With no files, so that all comes from the stored catalogue.
    const instance = await createInstance({ env: { ...BUILD_ENV, ...tracker.settings } });
    onTestFinished(() => instance.remove().then(tracker.close));
    const { db, json } = instance;
    await query(String(instance.variables.DATABASE_URL), readFixture(release, "database.sql"));
    await age(instance, was.recorded_at);
    const rows = await rowCounts(instance);

    const { items: tasks } = await json("tasks");
    expect(tasks.map(({ title }) => title)).toEqual(expect.arrayContaining(was.issues.map(({ title }) => title)));
    const lists: Record<string, any[]> = {};
    for (const [table, command] of Object.entries(LISTS)) {
      lists[command] = (await json(command)).items;
      expect(lists[command], command).toHaveLength(rows[table]);
    }
    await migrate(db, String(instance.variables.DATABASE_URL));
    const { repo } = lists.events.find((event) => event.repo);
    const ofRepo = lists.events.filter((event) => event.repo === repo).map(({ id }) => id);
    const foundByRepo = async () => (await listEvents(instance.store, { repo })).items.map(({ id }) => id);
    expect(await foundByRepo()).toEqual(ofRepo);
    const counted = await db.ledgerStep.count({ where: { admitted_no: { not: null } } });
    expect((await db.capCount.aggregate({ _sum: { tasks: true } }))._sum.tasks).toBe(counted);
    for (const { id } of [...lists.runs, ...lists.events]) {
      expect((await explain(instance.store, id)).causes).toHaveLength(1);
    }

    await instance.start(["--roles", "ingest,router,worker"]);
    await expect.poll(() => db.eventBackfill.findMany()).toEqual([{ until: 0n }]);
    expect(await foundByRepo()).toEqual(expect.arrayContaining(ofRepo));
    const nats = await connectNats({ NATS_URL: instance.nats.url });
    await nats.request(was.message.subject, was.message.data).finally(() => nats.close());
    await json("approve", lists.approvals.find(({ status }) => status === "pending").id);
    await json("release", tasks.find(({ status }) => status === "held").id);
    const titles = () => tracker.issues.map(({ title }) => title).sort();
    const expected = [...was.issues.map(({ title }) => title), ...was.to_come].sort();
    await expect.poll(titles).toEqual(expected);
    // Its calendar catches up, although Temporal has come back empty.
    await expect.poll(() => db.schedule.count({ where: { next_at: { gt: new Date() } } })).toBe(rows.schedules);
    await expect.poll(() => tracker.issues.find(({ title }) => title === "keyed main").body).toContain("Seen 2 times");

    const ids = await Promise.all([
      ...was.builds.map((build) => sendBuild(instance, build)),
      ...was.deliveries.map(async (name) => (await instance.send(recorded(name))).body.event_id),
    ]);
    // All but the two on the stream and in the outbox are known by the ids that they had.
    expect(lists.events.map(({ id }) => id).filter((id) => ids.includes(id))).toHaveLength(ids.length - 2);
    await json("replay", ...ids);
    await settled(instance, ids);
    expect(titles()).toEqual(expected);
    const failed = await db.activityRun.findMany({ where: { status: "failed" }, distinct: "lineage" });
    expect(failed.map(({ lineage }) => lineage)).toEqual(["broken"]);
  });
});
