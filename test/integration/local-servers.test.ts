import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { connect } from "@nats-io/transport-node";
import { Client, Connection } from "@temporalio/client";
import { build } from "esbuild";
import semver from "semver";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { acquireServers, runningTemporal, type ServerName } from "../../src/local-servers/index.ts";
import { identifyProcess, isAlive, stopProcess } from "../../src/local-servers/lifecycle/processes.ts";
import { readState, writeState } from "../../src/local-servers/lifecycle/server.ts";
import { canSyncEachEvent } from "../../src/local-servers/nats.ts";
import { temporalServer } from "../../src/local-servers/temporal.ts";
import { createDatabase } from "../../src/store/database.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { query, uniqueName } from "../support/servers.ts";

// Only its owner can enter this folder, which matters when the tests run as root.
const scratch = mkdtempSync(join(tmpdir(), "activity-lifecycle-"));
const userScript = join(scratch, "server-user.mjs");

beforeAll(async () => {
  await build({
    entryPoints: ["test/support/server-user.ts"],
    outfile: userScript,
    bundle: true,
    platform: "node",
    format: "esm",
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
  });
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const freshFolder = () => join(scratch, "it's 100% a #path? ü", "long".repeat(40), uniqueName("data"));
const serverIn = (folder: string, name: ServerName) => readState(join(folder, name)).process;

async function acquire<Name extends ServerName>(folder: string, ...wanted: Name[]) {
  const lines: string[] = [];
  const servers = await acquireServers(managedSettings(folder), wanted, (line) => lines.push(line));
  onTestFinished(servers.release);
  return Object.assign(servers, { lines });
}

/** Another process that uses the folder, leading a process group of its own as a terminal's job does. */
function otherUser(folder: string, wanted: ServerName[], variables = {}) {
  const env = { PATH: process.env.PATH, ...managedSettings(folder).variables, ACTIVITY_DATA_DIR: folder, ...variables };
  const child = spawn(process.execPath, [userScript, ...wanted], { env, cwd: scratch, detached: true });
  child.stderr.pipe(process.stderr);
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  async function finish() {
    child.stdin.end();
    await exited;
  }
  onTestFinished(finish);
  return {
    nextLine,
    finish,
    exited,
    addresses: async () => JSON.parse(await nextLine()),
    signalGroup: (signal: NodeJS.Signals) => process.kill(-child.pid, signal),
  };
}

function connectNats(url: string, pass = new URL(url).password) {
  return connect({ servers: new URL(url).host, user: new URL(url).username, pass });
}

describe("Postgres", () => {
  const folder = freshFolder();

  test("starts once for users that come at the same moment, and stops with the last", async () => {
    const others = [1, 2].map(() => otherUser(folder, ["postgres"], { LANG: "POSIX", PGDATA: "/nowhere" }));
    const addresses = await Promise.all(others.map((other) => other.addresses()));
    const own = await acquire(folder, "postgres");
    expect(addresses.map(({ databaseUrl }) => databaseUrl)).toEqual([own.databaseUrl, own.databaseUrl]);

    await Promise.all(others.map((other) => other.finish()));
    expect(await query(own.databaseUrl, "SELECT lower('Ä') AS a, length('😀') AS n")).toEqual([{ a: "ä", n: 1 }]);
    await own.release();
    expect(isAlive(serverIn(folder, "postgres"))).toBe(false);
  });

  test("takes only its password, and only on loopback", async () => {
    const { databaseUrl } = await acquire(folder, "postgres");
    const wrong = Object.assign(new URL(databaseUrl), { password: "wrong" });
    await expect(query(wrong.href, "SELECT 1")).rejects.toThrow("password authentication failed");
    expect(await query(databaseUrl, "SELECT DISTINCT auth_method FROM pg_hba_file_rules")).toEqual([
      { auth_method: "scram-sha-256" },
    ]);
    expect(await query(databaseUrl, "SHOW listen_addresses")).toEqual([{ listen_addresses: "127.0.0.1" }]);
    expect(await query(databaseUrl, "SHOW unix_socket_directories")).toEqual([{ unix_socket_directories: "" }]);
    for (const path of ["postgres", "postgres/password"]) expect(statSync(join(folder, path)).mode & 0o77).toBe(0);
  });

  test("has each commit on disk before it answers", async () => {
    const { databaseUrl } = await acquire(folder, "postgres");
    for (const name of ["fsync", "synchronous_commit", "full_page_writes"]) {
      expect(await query(databaseUrl, `SHOW ${name}`)).toEqual([{ [name]: "on" }]);
    }
  });

  test("is used in UTC and with durable commits, whatever options its URL has", async () => {
    const { databaseUrl } = await acquire(folder, "postgres");
    const options = "-c TimeZone=Asia/Tokyo -c synchronous_commit=off -c work_mem=7MB";
    const db = createDatabase(`${databaseUrl}?options=${encodeURIComponent(options)}`);
    const settings = await db.$queryRaw`
      SELECT current_setting(name) AS value FROM unnest(ARRAY['TimeZone', 'synchronous_commit', 'work_mem']) name`;
    await db.$disconnect();
    expect(settings).toEqual(["UTC", "on", "7MB"].map((value) => ({ value })));
  });

  test("comes back with its address and data when it is killed", async () => {
    const { databaseUrl, lines } = await acquire(folder, "postgres");
    await query(databaseUrl, "CREATE TABLE kept AS SELECT 7 AS n");
    await stopProcess(serverIn(folder, "postgres"), "SIGKILL");
    await expect.poll(() => query(databaseUrl, "SELECT n FROM kept")).toEqual([{ n: 7 }]);
    expect(lines.join()).toContain("Postgres has stopped");
  });

  test("recovers when all were killed and an id was reused, and leaves that id's new process alone", async () => {
    const other = otherUser(folder, ["postgres"]);
    const { databaseUrl } = await other.addresses();
    other.signalGroup("SIGKILL");
    await other.exited;
    const home = join(folder, "postgres");
    const state = readState(home);
    await stopProcess(state.process, "SIGKILL");

    const bystander = spawn("sleep", ["600"]);
    onTestFinished(() => void bystander.kill());
    writeState(home, { ...state, process: { pid: bystander.pid, started: state.process.started } });
    const pidFile = join(home, "storage/cluster/postmaster.pid");
    writeFileSync(pidFile, readFileSync(pidFile, "utf8").replace(/^\d+/, `${bystander.pid}`));

    const own = await acquire(folder, "postgres");
    expect(await query(databaseUrl, "SELECT 1 AS n")).toEqual([{ n: 1 }]);
    await own.release();
    expect(isAlive(identifyProcess(bystander.pid))).toBe(true);
  });

  test("a failure shows the log, and leaves no other server running", async () => {
    writeFileSync(join(folder, "postgres/storage/cluster/postgresql.auto.conf"), "no_such_option = 1\n");
    await expect(acquire(folder, "postgres", "nats")).rejects.toThrow(/Postgres stopped.*server\.log.*no_such_option/s);
    expect(isAlive(serverIn(folder, "nats"))).toBe(false);
  });
});

describe("sharing", () => {
  test("NATS takes only its password", async () => {
    const { natsUrl } = await acquire(freshFolder(), "nats");
    await expect(connectNats(natsUrl, "wrong")).rejects.toThrow(/authorization/i);
    const connection = await connectNats(natsUrl);
    expect(connection.info).toMatchObject({ jetstream: true, host: "127.0.0.1" });
    await connection.close();
  });

  test("NATS syncs each event, if its version can", async () => {
    const folder = freshFolder();
    const connection = await connectNats((await acquire(folder, "nats")).natsUrl);
    const canSync = semver.gte(connection.info.version, "2.10.0");
    await connection.close();
    expect(readFileSync(join(folder, "nats/nats.conf"), "utf8").includes('sync_interval: "always"')).toBe(canSync);
    const versions = ["nats-server: v2.9.10", "2.9.25", "nats-server: v2.10.27", "2.12.2", "3.0.0"];
    expect(versions.map(canSyncEachEvent)).toEqual([false, false, true, true, true]);
  });

  test("a server whose user was killed is adopted, and the dead user does not count", async () => {
    const folder = freshFolder();
    const other = otherUser(folder, ["nats"]);
    await other.addresses();
    const orphan = serverIn(folder, "nats");
    other.signalGroup("SIGKILL");
    await other.exited;

    const own = await acquire(folder, "nats");
    expect(serverIn(folder, "nats")).toEqual(orphan);
    await own.release();
    expect(isAlive(orphan)).toBe(false);
  });

  test("a server that was left half started is replaced", async () => {
    const folder = freshFolder();
    const other = otherUser(folder, ["nats"]);
    const { natsUrl } = await other.addresses();
    other.signalGroup("SIGKILL");
    await other.exited;
    const state = readState(join(folder, "nats"));
    writeState(join(folder, "nats"), { ...state, ready: false });

    expect((await acquire(folder, "nats")).natsUrl).toBe(natsUrl);
    expect(isAlive(state.process)).toBe(false);
  });

  test("Ctrl-C leaves the server to a process that drains first", async () => {
    const folder = freshFolder();
    const other = otherUser(folder, ["nats"], { HANDLE_SIGINT: "1" });
    const { natsUrl } = await other.addresses();
    const server = serverIn(folder, "nats");
    other.signalGroup("SIGINT");
    expect(await other.nextLine()).toBe("draining");
    await (await connectNats(natsUrl)).close();
    expect(serverIn(folder, "nats")).toEqual(server);
    await other.finish();
    expect(isAlive(server)).toBe(false);
  });

  test("Ctrl-C stops the server of a process that does not handle it", async () => {
    const folder = freshFolder();
    const other = otherUser(folder, ["nats"]);
    await other.addresses();
    other.signalGroup("SIGINT");
    expect(await other.exited).toEqual([null, "SIGINT"]);
    await expect.poll(() => isAlive(serverIn(folder, "nats"))).toBe(false);
  });

  test("users that come and go at once always find it serving", async () => {
    const folder = freshFolder();
    async function visit() {
      for (let round = 0; round < 5; round += 1) {
        const { natsUrl, release } = await acquire(folder, "nats");
        await (await connectNats(natsUrl)).close();
        await release();
      }
    }
    await Promise.all([visit(), visit(), visit()]);
    expect(isAlive(serverIn(folder, "nats"))).toBe(false);
  });

  test("it moves to another port when its own is taken", async () => {
    const folder = freshFolder();
    const first = await acquire(folder, "nats");
    await first.release();
    const squatter = createServer().listen(Number(new URL(first.natsUrl).port), "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");
    const { natsUrl } = await acquire(folder, "nats");
    expect(natsUrl).not.toBe(first.natsUrl);
    await (await connectNats(natsUrl)).close();
  });

  test("a copy of a data folder gets servers of its own", async () => {
    const [folder, copy] = [freshFolder(), freshFolder()];
    const original = await acquire(folder, "nats");
    cpSync(folder, copy, { recursive: true });
    const second = await acquire(copy, "nats");
    expect(second.natsUrl).not.toBe(original.natsUrl);
    await second.release();
    expect(isAlive(serverIn(copy, "nats"))).toBe(false);
    expect(isAlive(serverIn(folder, "nats"))).toBe(true);
  });

  test("a server whose data folder was deleted is still stopped", async () => {
    const folder = freshFolder();
    const { release } = await acquire(folder, "nats");
    const server = serverIn(folder, "nats");
    rmSync(folder, { recursive: true });
    await release();
    expect(isAlive(server)).toBe(false);
  });

  test("a data folder that was made for everyone to read still keeps the servers' files private", async () => {
    const folder = freshFolder();
    mkdirSync(join(folder, "nats"), { recursive: true, mode: 0o755 });
    await acquire(folder, "nats");
    expect(statSync(join(folder, "nats")).mode & 0o77).toBe(0);
  });

  test("addresses in the settings are used as they are, and no data folder is made", async () => {
    const folder = freshFolder();
    const given = { DATABASE_URL: "postgresql://db/x", NATS_URL: "nats://bus", TEMPORAL_ADDRESS: "temporal:7233" };
    const servers = await acquireServers(managedSettings(folder, given), ["postgres", "nats", "temporal"], () => {});
    expect([servers.databaseUrl, servers.natsUrl, servers.temporalAddress]).toEqual(Object.values(given));
    expect(statSync(folder, { throwIfNoEntry: false })).toBeUndefined();
  });
});

test("Temporal gets a new file unless it has served from it in this version, serves its UI, and keeps its workflows when it is killed", async () => {
  const folder = freshFolder();
  const interrupted = otherUser(folder, ["temporal"]);
  await expect.poll(() => existsSync(join(folder, "temporal/temporal.db")), { interval: 10 }).toBe(true);
  interrupted.signalGroup("SIGINT");
  await interrupted.exited;
  await expect.poll(() => isAlive(serverIn(folder, "temporal"))).toBe(false);
  expect(runningTemporal(managedSettings(folder))).toBeNull();

  const [file, versionFile] = ["temporal.db", "version"].map((name) => join(folder, "temporal", name));
  const server = temporalServer(managedSettings(folder));
  const keepsItsFile = () => server.prepare([1, 2], () => {}).then(() => existsSync(file));
  // No version is recorded after an interrupted first start, nor in a folder of 0.1.0.
  expect(await keepsItsFile()).toBe(false);
  writeFileSync(file, "");
  writeFileSync(versionFile, "temporal version 1.5.1 (Server 1.29.1, UI 2.42.1)\n");
  expect(await keepsItsFile()).toBe(false);

  server.onReady();
  writeFileSync(file, "not a database".repeat(1000));
  const { temporalAddress, temporalUiUrl, release, lines } = await acquire(folder, "temporal");
  expect(lines.join()).toContain("damaged or of another version");
  expect(runningTemporal(managedSettings(folder))).toBe(temporalAddress);
  expect(await (await fetch(`${temporalUiUrl}/api/v1/namespaces`)).text()).toContain('"default"');

  const connection = await Connection.connect({ address: temporalAddress });
  onTestFinished(() => connection.close());
  const workflow = await new Client({ connection }).workflow.start("waits", { workflowId: "kept", taskQueue: "none" });
  await stopProcess(serverIn(folder, "temporal"), "SIGKILL");
  await expect.poll(() => runningTemporal(managedSettings(folder))).toBe(temporalAddress);
  await expect.poll(async () => (await workflow.describe()).status.name).toBe("RUNNING");

  await release();
  expect(runningTemporal(managedSettings(folder))).toBeNull();
  // Without one of its tables, Temporal lives on and logs this for ever.
  expect(server.needsRestart("Select failed. Error: SQL logic error: no such table: timer_tasks (1)")).toBe(true);
  expect(await keepsItsFile()).toBe(false);
});
