/** Postgres as hosts offer it: with TLS, behind a pooler, and over a network that can go silent. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, copyFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { ServerUnavailable, UserError } from "../../src/common/errors.ts";
import { startLoop } from "../../src/common/loop.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { acquireServers } from "../../src/local-servers/index.ts";
import { backUp, restore } from "../../src/operations/backup.ts";
import { syncFiles } from "../../src/operations/sync.ts";
import { createCatalogues } from "../../src/store/catalogue.ts";
import {
  allowLongPauses,
  appliedMigrations,
  createDatabase,
  lock,
  migrate,
  pendingMigrations,
} from "../../src/store/database.ts";
import { command } from "../support/command.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { startPgBouncer } from "../support/postgres-programs.ts";
import { freshDatabase, query, temporalAddress, uniqueName } from "../support/servers.ts";

const folder = mkdtempSync(join(tmpdir(), "activity-hosted-"));
const at = (name: string) => join(folder, name);
const server = await acquireServers(managedSettings(at("server")), ["postgres"], console.error);
afterAll(async () => {
  await server.release();
  rmSync(folder, { recursive: true, force: true });
});

function open(databaseUrl: string, options = {}) {
  const db = createDatabase(databaseUrl, options);
  onTestFinished(() => db.$disconnect());
  return { db, databaseUrl, settings: loadSettings({ DATABASE_URL: databaseUrl }, folder) };
}

/** What the start makes of the URL. */
const failureOf = async (url: string) => appliedMigrations(open(url).db);

async function expectFatal(url: string, text: RegExp) {
  const error = await failureOf(url).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(text);
  expect(error).not.toBeInstanceOf(ServerUnavailable);
}

function makeCertificate(name: string, ...more: string[]) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1".split(" ");
  const files = ["-subj", `/CN=${name}`, "-out", at(`${name}.crt`), "-keyout", at(`${name}.key`)];
  execFileSync("openssl", [...request, ...files, ...more], { stdio: "ignore" });
}

describe("TLS", async () => {
  const byAuthority = ["-CA", at("ca.crt"), "-CAkey", at("ca.key"), "-addext", "basicConstraints=CA:FALSE"];
  makeCertificate("ca");
  makeCertificate("stranger");
  makeCertificate("server", ...byAuthority, "-addext", "subjectAltName=DNS:localhost");
  makeCertificate("client", ...byAuthority);
  // As a secret is mounted in a container. libpq refuses such a key.
  chmodSync(at("client.key"), 0o644);

  const cluster = at("server/postgres/storage/cluster");
  for (const name of ["ca.crt", "server.crt", "server.key"]) {
    copyFileSync(at(name), join(cluster, name));
    chownSync(join(cluster, name), statSync(cluster).uid, statSync(cluster).gid);
  }
  const rules = [
    "host postgres all 127.0.0.1/32 scram-sha-256",
    "hostssl guarded all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca",
    "hostssl all all 127.0.0.1/32 scram-sha-256",
  ];
  writeFileSync(join(cluster, "pg_hba.conf"), rules.join("\n"));
  for (const sql of [
    "CREATE DATABASE guarded",
    "ALTER SYSTEM SET ssl = on",
    "ALTER SYSTEM SET ssl_ca_file = 'ca.crt'",
  ]) {
    await query(server.databaseUrl, sql);
  }
  await query(server.databaseUrl, "SELECT pg_reload_conf()");
  await vi.waitFor(async () => expect(await query(server.databaseUrl, "SHOW ssl")).toEqual([{ ssl: "on" }]), 60_000);

  function urlOf(database: string, parameters: string, host = "localhost") {
    const url = new URL(server.databaseUrl);
    return `${Object.assign(url, { hostname: host, pathname: database })}?${parameters.replaceAll("DIR", folder)}`;
  }
  async function emptyDatabase() {
    const name = uniqueName("tls");
    await query(server.databaseUrl, `CREATE DATABASE ${name}`);
    return name;
  }
  const shared = await emptyDatabase();

  test.each([
    ["sslmode=require", "127.0.0.1"],
    ["sslmode=prefer", "127.0.0.1"],
    ["sslmode=no-verify", "127.0.0.1"],
    ["ssl=no-verify", "127.0.0.1"],
    ["uselibpqcompat=true&sslmode=require", "127.0.0.1"],
    ["sslmode=require&channel_binding=require&schema=public&pgbouncer=true&connection_limit=5", "127.0.0.1"],
    ["sslmode=verify-ca&sslrootcert=DIR/ca.crt", "127.0.0.1"],
    ["sslmode=verify-full&sslrootcert=DIR/ca.crt", "localhost"],
    ["sslrootcert=DIR/ca.crt", "localhost"],
  ])("the service, the migrations and a backup agree on %s", async (parameters, host) => {
    const target = open(urlOf(shared, parameters, host));
    await migrate(target.db, target.databaseUrl);
    expect(await target.db.$queryRaw`SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`).toEqual([
      { ssl: true },
    ]);
    rmSync(at("tls.dump"), { force: true });
    await backUp(target, at("tls.dump"));
    expect(statSync(at("tls.dump")).size).toBeGreaterThan(10_000);
  });

  test("an authority that Node trusts serves every command, and so does a client's certificate", async () => {
    const run = (database: string, parameters: string, ...args: string[]) =>
      command(folder, { DATABASE_URL: urlOf(database, parameters), NODE_EXTRA_CA_CERTS: at("ca.crt") }, ...args);
    const withKey = "sslmode=verify-full&sslcert=DIR/client.crt&sslkey=DIR/client.key";
    const fine = { code: 0, stderr: "" };
    expect(await run("guarded", withKey, "sync-event-types")).toMatchObject(fine);
    expect(await run("guarded", withKey, "backup", "trusted.dump")).toMatchObject(fine);
    expect(await run(await emptyDatabase(), "sslrootcert=system", "restore", "trusted.dump")).toMatchObject(fine);
  });

  test.each([
    ["sslmode=verify-full", "localhost", /sslrootcert=FILE/],
    ["ssl=true", "localhost", /sslrootcert=FILE/],
    ["sslmode=verify-ca", "localhost", /sslrootcert=FILE/],
    ["sslmode=require&sslrootcert=DIR/stranger.crt", "localhost", /sslrootcert=FILE/],
    ["sslmode=verify-full&sslrootcert=DIR/ca.crt", "127.0.0.1", /host name that is in the server's certificate/],
    ["sslmode=require&sslcert=DIR/stranger.crt&sslkey=DIR/stranger.key", "localhost", /sslcert and sslkey/],
    ["sslmode=require&sslcert=DIR/client.crt&sslkey=DIR/stranger.key", "localhost", /sslcert and sslkey/],
    ["sslmode=require&sslrootcert=DIR/absent.crt", "localhost", /sslrootcert in DATABASE_URL cannot be read/],
    ["sslmode=requir", "localhost", /sslmode=requir\. Use disable/],
    ["", "localhost", /add sslmode=verify-full/],
  ])("%s at %s is not waited for, and has a cure", (parameters, host, cure) =>
    expectFatal(urlOf(shared, parameters, host), cure),
  );

  test("a certificate that is not trusted ends the start", async () => {
    const env = { DATABASE_URL: urlOf(shared, "sslmode=verify-full"), TEMPORAL_ADDRESS: temporalAddress() };
    expect(await command(folder, env, "start", "--roles", "worker")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("sslrootcert=FILE"),
    });
  });

  test("a server without TLS will do for sslmode=prefer, but not for require", async () => {
    const plain = await freshDatabase();
    await expectFatal(`${plain}?sslmode=require`, /sslmode=disable/);
    const { db, databaseUrl } = open(`${plain}?sslmode=prefer`);
    await migrate(db, databaseUrl);
    expect(await db.$transaction((tx) => pendingMigrations(tx))).toEqual([]);
  });
});

test("a URL that no login can come of is not waited for, and a server that is away is", async () => {
  const url = new URL(server.databaseUrl);
  await expectFatal(url.href.replace(url.password, "a#b/c"), /write # as %23/);
  await expectFatal(url.href.replace(`:${url.password}`, ""), /wants a password/);
  const closed = await silentProxy(url.href);
  await closed.close();
  await expect(failureOf(closed.url)).rejects.toBeInstanceOf(ServerUnavailable);
});

test("the server's own defaults do not apply to our connections", async () => {
  const url = await freshDatabase();
  const alter = `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET`;
  await query(url, `${alter} jit = on; ${alter} default_transaction_isolation = serializable`);
  const names = ["jit", "transaction_isolation", "idle_in_transaction_session_timeout"];
  const values = await open(url).db.$transaction(
    (tx) => tx.$queryRaw`SELECT current_setting(name) AS value FROM unnest(${names}::text[]) name`,
  );
  expect(values).toEqual(["off", "read committed", "10s"].map((value) => ({ value })));
});

describe("PgBouncer", () => {
  async function pooled() {
    const direct = await freshDatabase();
    const bouncer = await startPgBouncer(direct);
    onTestFinished(bouncer.remove);
    return { ...bouncer, direct };
  }

  test.each(["session", "transaction"])("in %s mode, several processes migrate and sync at once", async (mode) => {
    const { urlOf, direct } = await pooled();
    const reports = await Promise.all(
      [1, 2, 3].map(async () => {
        const { db, databaseUrl, settings } = open(urlOf(mode));
        await migrate(db, databaseUrl);
        return syncFiles({ db, catalogues: createCatalogues(db) }, settings, { what: "everything" });
      }),
    );
    expect(reports.map(({ revision, problems }) => [revision, problems])).toEqual(Array(3).fill([1, []]));
    const here = "(SELECT oid FROM pg_database WHERE datname = current_database())";
    expect(await query(direct, `SELECT FROM pg_locks WHERE locktype = 'advisory' AND database = ${here}`)).toEqual([]);
  });

  test("a backup goes through it in session mode, and is kept from spoiling a transaction pool", async () => {
    const { urlOf } = await pooled();
    const [session, transaction] = [open(urlOf("session")), open(urlOf("transaction"))];
    await migrate(session.db, session.databaseUrl);
    await backUp(session, at("pooled.dump"));
    await restore(open(await freshDatabase()), at("pooled.dump"));
    await expect(backUp(transaction, at("pooled.dump"))).rejects.toThrow("give the direct address");
    expect(await pendingMigrations(transaction.db)).toEqual([]);

    await expectFatal(urlOf("misspelt"), /no such database/);
    await expectFatal(urlOf("session").replace("@", "x@"), /authentication failed/);
  });
});

describe("a loop that is woken by notifications", () => {
  /** It would poll every 20 ms. */
  async function startCounting(url: string, direct = url) {
    await migrate(open(direct).db, direct);
    const changes = open(url).db.changesTo("catalogue_revisions");
    const turn = vi.fn(async () => {});
    onTestFinished(startLoop("Counting", 20, pino({ level: "silent" }), turn, changes).stop);
    return { changes, turn };
  }

  test("sleeps until its table changes, and listens again after its connection is cut", async () => {
    const url = await freshDatabase();
    const { changes, turn } = await startCounting(url);
    async function expectOneTurnForAChange() {
      await vi.waitUntil(changes.arriving, { timeout: 20_000 });
      turn.mockClear();
      await query(url, "INSERT INTO run_setups VALUES ('worker', 'null', '{}') ON CONFLICT DO NOTHING");
      await sleep(100);
      expect(turn).not.toHaveBeenCalled();
      await query(url, "INSERT INTO catalogue_revisions (reason) VALUES ('test')");
      await vi.waitFor(() => expect(turn).toHaveBeenCalledOnce(), { timeout: 20_000 });
    }
    await expectOneTurnForAChange();

    const listener = "datname = current_database() AND query LIKE 'LISTEN%'";
    await query(url, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${listener}`);
    await vi.waitUntil(() => turn.mock.calls.length > 2, { timeout: 20_000 });
    await expectOneTurnForAChange();
  });

  test("polls behind PgBouncer in transaction mode, and only there", async () => {
    const direct = await freshDatabase();
    const { urlOf, remove } = await startPgBouncer(direct);
    onTestFinished(remove);
    const pooled = await startCounting(urlOf("transaction"), direct);
    const session = await startCounting(urlOf("session"), direct);
    await vi.waitUntil(session.changes.arriving, { timeout: 20_000 });
    pooled.turn.mockClear();
    await vi.waitUntil(() => pooled.turn.mock.calls.length > 10, { timeout: 20_000 });
    expect(pooled.changes.arriving()).toBe(false);
  });
});

/** After `forget`, the connections that it has are neither served nor closed. With `all`, nor are new ones. */
async function silentProxy(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const [host, port] = [url.hostname, Number(url.port)];
  const sockets: net.Socket[] = [];
  let serving = true;
  const proxy = net.createServer({ allowHalfOpen: true }, (client) => {
    sockets.push(client.on("error", () => {}));
    if (!serving) return;
    const upstream = net.connect(port, host).on("error", () => {});
    sockets.push(upstream);
    client.pipe(upstream).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  url.port = String((proxy.address() as net.AddressInfo).port);
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => proxy.close(resolve));
  };
  onTestFinished(async () => void (await close()));
  return {
    url: url.href,
    close,
    forget({ all = false } = {}) {
      serving = !all;
      for (const socket of sockets) socket.unpipe();
    },
  };
}

describe("a connection that goes silent", () => {
  const quick = { silenceMs: 200 };
  async function migratedDatabase() {
    const url = await freshDatabase();
    await migrate(open(url).db, url);
    return url;
  }

  test("fails its query, frees its transaction's locks, and is replaced", async () => {
    const proxy = await silentProxy(await migratedDatabase());
    const { db } = open(proxy.url, quick);
    const cut = db.$transaction(async (tx) => {
      await allowLongPauses(tx);
      await lock(tx, "router");
      proxy.forget();
      await tx.$queryRaw`SELECT 1`;
    });
    await expect(cut).rejects.toThrow("stopped answering");
    const began = Date.now();
    await db.$transaction((tx) => lock(tx, "router"));
    // The server by itself would end the transaction after two minutes.
    expect(Date.now() - began).toBeLessThan(60_000);

    proxy.forget();
    await db.$disconnect();
  });

  test("fails its query when no new connection is answered either", async () => {
    const proxy = await silentProxy(await freshDatabase());
    const { db } = open(proxy.url, { ...quick, askingMs: 200 });
    await db.$queryRaw`SELECT 1`;
    // Being idle is no silence, and does not end the watch.
    await sleep(400);
    proxy.forget({ all: true });
    await expect(db.$queryRaw`SELECT 1`).rejects.toThrow("stopped answering");
  });

  test("is not one whose query is slow, or waits for a lock", async () => {
    const { db } = open(await migratedDatabase(), quick);
    const holding = () =>
      db.$transaction(async (tx) => {
        await lock(tx, "router");
        await tx.$executeRaw`SELECT pg_sleep(1.5)`;
        await sleep(300);
        return "done";
      });
    expect(await Promise.all([holding(), holding()])).toEqual(["done", "done"]);
  });
});

test("transactions that hold every connection do not wait for a read of the catalogue that needs one", async () => {
  const { db, databaseUrl } = open(await freshDatabase());
  await migrate(db, databaseUrl);
  const catalogues = createCatalogues(db);
  let [begun, outside]: [number, Promise<unknown> | undefined] = [0, undefined];
  const inside = Array.from({ length: 12 }, () =>
    db.$transaction(async (tx) => {
      if (++begun === 12) outside = catalogues.at(0);
      while (!outside) await sleep(10);
      return catalogues.at(0, tx);
    }),
  );
  expect(new Set([...(await Promise.all(inside)), await outside]).size).toBe(1);
});
