/** What commands do to a database that is empty, an earlier release's, or restored. No service runs. */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { backUp, noteRestore, restore } from "../../src/operations/backup.ts";
import { startManualRun } from "../../src/operations/manual-runs.ts";
import { confirmTokens, createToken, revokeToken } from "../../src/operations/tokens.ts";
import { createCatalogues } from "../../src/store/catalogue.ts";
import { createDatabase, migrate, pendingMigrations } from "../../src/store/database.ts";
import { findSession, openSession } from "../../src/store/sessions.ts";
import { ADMIN, authenticate, isSuspended } from "../../src/store/tokens.ts";
import { readFixture } from "../releases/fixtures.ts";
import { command } from "../support/command.ts";
import { folderWith } from "../support/definitions.ts";
import { definitionFile } from "../support/manual.ts";
import { clientsOf17 } from "../support/postgres-programs.ts";
import { freshDatabase, query, uniqueName } from "../support/servers.ts";
import { createStage } from "../support/stage.ts";

const CHORE = definitionFile("chore", {}, { task: { repo: "acme/app", title: "Chore" } });

async function project({ release = "", url = "" } = {}) {
  const root = folderWith(CHORE);
  const databaseUrl = url || (await freshDatabase());
  if (release) await query(databaseUrl, readFixture(release, "database.sql"));
  const db = createDatabase(databaseUrl);
  onTestFinished(() => db.$disconnect());
  return {
    ...{ root, databaseUrl, db, catalogues: createCatalogues(db) },
    settings: loadSettings({ DATABASE_URL: databaseUrl }, root),
    cli: (args: string, more = {}) => command(root, { DATABASE_URL: databaseUrl, ...more }, ...args.split(" ")),
    /** Every table, with its columns and rows. */
    contents: () =>
      query(
        databaseUrl,
        `SELECT tablename, md5(query_to_xml(format('SELECT * FROM %I t ORDER BY t::text', tablename), true, false, '')::text)
         FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`,
      ),
  };
}

const FINE = { code: 0, stderr: "" };
const refused = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

describe("a command that only reads", () => {
  test("shows an earlier release's data and leaves it as it was, while one that writes upgrades it", async () => {
    const old = await project({ release: "0.1.0" });
    const before = await old.contents();
    const [{ id: runId }] = await query(old.databaseUrl, "SELECT id FROM activity_runs LIMIT 1");
    const [{ id: timed }] = await query(old.databaseUrl, "SELECT lineage AS id FROM schedules LIMIT 1");
    const lists = "runs tasks events parked definitions actions deliveries repositories schedules approvals tokens";
    const others = [
      `explain ${runId}`,
      "backtest activity-definitions",
      "replay --since 2020-01-01 --dry-run",
      `backfill ${timed} --from 2020-01-01 --to 2020-01-02 --dry-run`,
      `tasks close --definition ${timed} --since 2020-01-01 --dry-run --json`,
      `run ${timed} --dry-run`,
      "sync-activity-definitions --dry-run --prune",
      "backup old.dump",
    ];
    const read = async (args: string) => {
      const { code, stderr } = await old.cli(args);
      expect({ code, stderr: stderr.replace(/^(Backtesting|Dry run).*\n?/gm, "") }, args).toEqual(FINE);
    };
    await pMap([...lists.split(" "), ...others], read, { concurrency: 2 });
    expect((await old.cli("runs")).stdout).toContain(runId);
    expect(await old.contents()).toEqual(before);

    expect(await old.cli("tokens create late")).toMatchObject({ code: 0 });
    expect(await pendingMigrations(old.db)).toEqual([]);
  });

  test("and one that writes both leave alone a database on which an earlier release is running", async () => {
    const old = await project({ release: "0.1.0" });
    const before = await old.contents();
    const service = new pg.Client(old.databaseUrl);
    await service.connect();
    onTestFinished(() => service.end());
    let running = true;
    const polling = (async () => {
      for (; running; await sleep(100)) await service.query("SELECT FROM event_outbox");
    })();
    const results = await Promise.all(
      ["runs", "sync-activity-definitions", "restore --in-place"].map((args) => old.cli(args)),
    );
    running = false;
    await polling;
    expect(results).toMatchObject(Array(3).fill(refused("An earlier release is running")));
    expect(await old.contents()).toEqual(before);
    // A connection that is only open is no service.
    expect(await old.cli("runs")).toMatchObject(FINE);
  });

  test("sees an earlier release that is connected as another role", async () => {
    const old = await project({ release: "0.1.0" });
    const url = new URL(old.databaseUrl);
    [url.username, url.password] = [uniqueName("colleague").replaceAll("-", "_"), "secret"];
    await query(
      old.databaseUrl,
      `CREATE ROLE ${url.username} LOGIN PASSWORD 'secret'; GRANT ALL ON ALL TABLES IN SCHEMA public TO ${url.username}`,
    );
    const service = new pg.Client(old.databaseUrl);
    await service.connect();
    onTestFinished(async () => {
      await service.query(`DROP OWNED BY ${url.username}; DROP ROLE ${url.username}`);
      await service.end();
    });
    const result = await old.cli("tokens create late", { DATABASE_URL: url.href });
    expect(result).toMatchObject(refused("An earlier release is running"));
  });

  test("makes no tables in an empty database, and no data folder", async () => {
    const empty = await project();
    expect(await empty.cli("runs")).toEqual({ ...FINE, stdout: "No runs." });
    expect((await empty.cli("sync-activity-definitions --dry-run")).stdout).toMatch(/added +definition chore/);
    expect(await empty.contents()).toEqual([]);

    expect(await command(empty.root, {}, "tasks")).toMatchObject({ code: 0, stdout: "No tasks." });
    expect(readdirSync(empty.root)).toEqual(["activity-definitions"]);
  });
});

describe("a backup", () => {
  test.each(["FILE", "--in-place"])("has its tokens suspended and its sessions ended by restore %s", async (how) => {
    const [old, fresh] = [await project(), await project()];
    await migrate(old.db, old.databaseUrl);
    const variables = { ACTIVITY_API_TOKEN: "the-admin's" };
    const make = (name: string) => createToken(old, ADMIN, { name, scopes: ["admin"] });
    const [ana, leaked] = [await make("ana"), await make("leaked"), await make("early")];
    await revokeToken(old, ADMIN, "early");
    const sessions = [
      await openSession(old.db, variables, ADMIN),
      await openSession(old.db, variables, { ...ADMIN, tokenId: ana.id }),
    ];
    const file = join(old.root, "a.dump");
    await backUp(old, file);

    const { cli, ...store } = how === "FILE" ? fresh : old;
    const nameOf = async ({ token }) => (await authenticate(store, variables, token))?.name;
    expect((await cli(`restore ${how.replace("FILE", file)}`)).stdout).toMatch(/suspended.*: ana, leaked\./);
    expect([await nameOf(ana), await nameOf(leaked)]).toEqual([undefined, undefined]);
    expect(await isSuspended(store, ana.id)).toBe(true);
    expect(await nameOf({ token: variables.ACTIVITY_API_TOKEN })).toBe("admin");

    expect(await cli("tokens confirm leaked early")).toMatchObject(refused("early is revoked"));
    expect(await cli("tokens confirm Ana")).toEqual({ ...FINE, stdout: "The token ana is active." });
    expect([await nameOf(ana), await nameOf(leaked)]).toEqual(["ana", undefined]);
    expect(await findSession(store.db, variables, sessions)).toBeNull();
  });

  test("has the runs that a suspended token started wait for the operator's word", async () => {
    const stage = await createStage(CHORE);
    onTestFinished(stage.remove);
    const { db, store } = stage;
    const { id: tokenId } = await createToken(store, ADMIN, { name: "ana", scopes: ["run"] });
    const { id } = await startManualRun(store, { definition: "chore", params: {}, caller: { ...ADMIN, tokenId } });
    await noteRestore({ ...stage, databaseUrl: String(stage.settings.DATABASE_URL) });
    await stage.pass(id);
    expect(await stage.stepOf(id)).toMatchObject({
      status: "pending",
      wait_kind: "token",
    });
    await confirmTokens(store, ADMIN, ["ana"]);
    await db.ledgerStep.updateMany({ data: { not_before: new Date() } });
    expect(await stage.pass(id)).toMatchObject({ status: "completed" });
  });

  test("of 0.1.0 by a pg_dump that is newer than the server restores, and a new one is made by the server's own", async () => {
    const [old, fresh] = [await project({ release: "0.1.0" }), await project()];
    const folder = await clientsOf17(old.root);
    const newer = { PATH: `${folder}${delimiter}${process.env.PATH}` };
    const file = join(old.root, "17.dump");
    execFileSync(join(folder, "pg_dump"), ["--format=custom", `--file=${file}`, `--dbname=${old.databaseUrl}`]);
    expect(await fresh.cli(`restore ${file}`, newer)).toMatchObject(FINE);
    const runs = "SELECT id, status FROM activity_runs ORDER BY id";
    expect(await query(fresh.databaseUrl, runs)).toEqual(await query(old.databaseUrl, runs));
    expect(await pendingMigrations(fresh.db)).toEqual([]);

    expect(await old.cli("backup own.dump", newer)).toMatchObject(FINE);
    await restore(await project(), join(old.root, "own.dump"));
  });

  test("restores whole for a user who owns only the database, and not at all when it is cut short", async () => {
    const old = await project({ release: "0.1.0" });
    await query(old.databaseUrl, "CREATE EXTENSION pg_buffercache; COMMENT ON SCHEMA public IS 'the host''s'");
    const [file, cut] = [join(old.root, "a.dump"), join(old.root, "cut.dump")];
    await backUp(old, file);
    const [url, user] = [new URL(await freshDatabase()), uniqueName("owner")];
    await query(url.href, `CREATE ROLE ${user} LOGIN PASSWORD 'p@ss #1'; GRANT CREATE ON SCHEMA public TO ${user}`);
    const fresh = await project({ url: Object.assign(url, { username: user, password: "p@ss #1" }).href });

    writeFileSync(cut, readFileSync(file).subarray(0, -500));
    await expect(restore(fresh, cut)).rejects.toThrow("Nothing was restored");
    expect(await fresh.contents()).toEqual([]);

    await restore(fresh, file);
    await migrate(old.db, old.databaseUrl);
    const shape = `SELECT indexdef AS part FROM pg_indexes WHERE schemaname = 'public'
      UNION ALL SELECT conname FROM pg_constraint WHERE connamespace = 'public'::regnamespace
      UNION ALL SELECT concat(sequencename, last_value) FROM pg_sequences WHERE sequencename NOT LIKE 'restores%'
      ORDER BY 1`;
    expect(await query(fresh.databaseUrl, shape)).toEqual(await query(old.databaseUrl, shape));
  });
});
