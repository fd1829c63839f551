import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { listDefinitions, setPaused } from "../../src/operations/definitions.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { migrate } from "../../src/store/database.ts";
import { Prisma } from "../../src/store/generated/client.ts";
import { fence, markdown } from "../support/definitions.ts";
import { recorded } from "../support/deliveries.ts";
import { createInstance, type Instance } from "../support/instance.ts";

const file = (title: string, head = "") =>
  markdown(
    `trigger: { type: event, event_type: gitea.push }\n${head}`,
    fence("rule", `id: open\ntask: { title: ${title} }`),
  );

let instance: Instance;

const sync = (options = {}, env = {}) =>
  syncFiles(instance.store, loadSettings({ ACTIVITY_DEFINITION_DIRS: "team", ...env }, instance.root), {
    what: "everything",
    ...options,
  });
const statuses = async () =>
  Object.fromEntries((await listDefinitions(instance.store)).items.map(({ id, status }) => [id, status]));
const titleOf = async (id: string) =>
  ((await instance.db.activityDefinition.findUniqueOrThrow({ where: { id } })).rules_json as any)[0].steps[0].with
    .title;

beforeEach(async () => {
  instance = await createInstance({
    files: { "activity-definitions/a.md": file("A"), "activity-definitions/b.md": file("B"), "team/c.md": file("C") },
    env: { ACTIVITY_DEFINITION_DIRS: "team" },
  });
  await migrate(instance.db, instance.variables.DATABASE_URL as string);
});

afterEach(() => instance.remove());

test("syncs at the same time make one revision, and a dry run or an unchanged sync makes none", async () => {
  expect((await sync({ dryRun: true })).changes).toContainEqual({ kind: "definition", name: "a", change: "added" });
  expect(await statuses()).toEqual({});
  const reports = await Promise.all([sync(), sync(), sync()]);
  expect(reports.map(({ changes }) => changes.length > 0).sort()).toEqual([false, false, true]);
  expect(await instance.db.catalogueRevision.count()).toBe(1);
  expect(await statuses()).toEqual({ a: "active", b: "active", c: "active" });
});

test("a broken file keeps its last good version and gives exit status 1, while the rest is synced", async () => {
  await sync();
  instance.write({
    "activity-definitions/a.md": file('"{{ event.brnach }}"'),
    "activity-definitions/b.md": file("New"),
  });
  const { code, stdout } = await instance.cli(["sync"]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /updated +definition b\nactivity-definitions\/a\.md:7.*branch.*\na keeps its last good version/,
  );
  expect([await titleOf("a"), await titleOf("b")]).toEqual(["A", "New"]);
  expect((await listDefinitions(instance.store)).items[0]).toMatchObject({
    status: "active",
    problem: expect.stringContaining("a.md:7"),
  });

  instance.write({ "activity-definitions/a.md": file("A") });
  await sync();
  expect((await listDefinitions(instance.store)).items[0].problem).toBeNull();
});

test("a definition whose file is gone becomes inactive, and comes back with it", async () => {
  await sync();
  instance.write({ "activity-definitions/a.md": null });
  expect((await sync()).changes).toEqual([{ kind: "definition", name: "a", change: "deactivated" }]);
  expect(await statuses()).toMatchObject({ a: "inactive", b: "active" });
  instance.write({ "activity-definitions/a.md": file("A") });
  await sync();
  expect(await statuses()).toMatchObject({ a: "active" });
  expect((await instance.store.catalogues.at(2)).definitions.get("a")?.status).toBe("inactive");
});

test("an unreadable folder deactivates nothing, and dropping a whole folder takes --prune", async () => {
  await sync();
  renameSync(join(instance.root, "team"), join(instance.root, "away"));
  expect((await sync({ prune: true })).problems).toMatchObject([{ severity: "error" }]);
  mkdirSync(join(instance.root, "team"));
  for (const env of [{}, { ACTIVITY_DEFINITION_DIRS: "" }]) {
    expect((await sync({}, env)).problems).toMatchObject([{ message: expect.stringContaining("--prune") }]);
  }
  expect(await statuses()).toMatchObject({ c: "active" });
  expect((await sync({ prune: true })).problems).toEqual([]);
  expect(await statuses()).toEqual({ a: "active", b: "active", c: "inactive" });
});

test("another source cannot take the id of a definition whose folder cannot be read", async () => {
  await sync();
  instance.write({ team: null, "activity-definitions/c.md": file("Taken") });
  expect((await sync()).problems.at(-1)?.message).toContain("belongs to c.md in ./team");
  expect(await titleOf("c")).toBe("C");
});

test("an operator's pause outlasts a sync", async () => {
  await sync();
  await setPaused(instance.store, "a", "operator");
  instance.write({
    "activity-definitions/a.md": file("Changed"),
    "activity-definitions/b.md": file("B", "status: draft"),
  });
  await sync();
  expect(await statuses()).toMatchObject({ a: "paused" });
  expect(await setPaused(instance.store, "a", null)).toMatchObject({ status: "active" });
  await expect(setPaused(instance.store, "b", null)).rejects.toThrow("because of its file");
});

test("start --watch syncs on save, and a repeat of an old event still counts as done", async () => {
  const service = await instance.start(["--watch"]);
  expect(await instance.deliver(recorded("push-one-commit"))).toHaveLength(3);
  instance.write({ "activity-definitions/a.md": file("Saved").replace("id: open", "id: renamed") });
  await expect.poll(() => titleOf("a")).toBe("Saved");
  await instance.send(recorded("push-one-commit"));
  const [run] = await instance.deliver(recorded("push-form"));
  expect(run.steps).toMatchObject([{ input: { title: "Saved" } }]);
  expect(await instance.db.ledgerStep.count()).toBe(6);

  renameSync(join(instance.root, "activity-definitions/b.md"), join(instance.root, "activity-definitions/d.md"));
  await expect.poll(service.output).toContain("d was b, and keeps its issues");
});

test("the migrations make exactly the tables and columns of the Prisma schema", async () => {
  const { db } = instance;
  const columns: any[] = await db.$queryRaw`
    SELECT table_name::text, column_name::text FROM information_schema.columns
    JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_schema = 'public' AND table_type = 'BASE TABLE' AND table_name <> 'schema_migrations'`;
  const models: Record<string, { dbName: string }> = (db as any)._runtimeDataModel.models;
  const expected = Object.entries(models).flatMap(([name, { dbName }]) =>
    Object.keys(Prisma[`${name}ScalarFieldEnum`]).map((field) => `${dbName}.${field}`),
  );
  expect(columns.map((row) => `${row.table_name}.${row.column_name}`).sort()).toEqual(expected.sort());
});

test("a database of a later release is refused", async () => {
  await instance.db.$executeRaw`INSERT INTO schema_migrations (name, run_on) VALUES ('9999_future', now())`;
  expect(await instance.cli(["runs"])).toMatchObject({ code: 1, stderr: expect.stringContaining("later release") });
});
