/** Finds Postgres's client programs, and points them at the database. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type pg from "pg";
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import { cacheFolder } from "../local-servers/install/cache.ts";
import { providePostgres, systemFolders } from "../local-servers/install/postgres.ts";
import { type Program, programOnPath, runProgram, sibling, withArguments } from "../local-servers/install/program.ts";
import { connectionLabel, type Database } from "../store/database.ts";
import { createPool } from "../store/postgres/pool.ts";
import { libpqEnvironment, readDatabaseUrl } from "../store/postgres/url.ts";

export interface BackupTarget {
  settings: Settings;
  db: Database;
  databaseUrl: string;
}

/** One installation of `pg_dump`, `pg_restore` and `psql`. */
export interface Clients {
  major: number;
  program(name: "pg_dump" | "pg_restore" | "psql", ...args: string[]): Program;
}

/** `use` gets the installations that are at least as new as the server, the oldest first, and the server's version. */
export async function withClients<Result>(
  target: BackupTarget,
  use: (installations: [Clients, ...Clients[]], serverMajor: number) => Promise<Result>,
): Promise<Result> {
  await refuseTransactionPooler(target.databaseUrl);
  const [{ major }] = await target.db.$queryRaw<[{ major: number }]>`
    SELECT current_setting('server_version_num')::int / 10000 AS major`;
  const certificates = await mkdtemp(join(tmpdir(), "activity-core-"));
  try {
    const connection = libpqEnvironment(readDatabaseUrl(target.databaseUrl), certificates);
    const found = await Promise.all(
      (await candidates(target.settings, major)).map((one) => clientsAt(one, connection)),
    );
    const [first, ...others] = found.filter((one) => one.major >= major).sort((a, b) => a.major - b.major);
    if (first) return await use([first, ...others], major);
    throw new UserError(
      `No pg_dump of version ${major} or later is on PATH. Install the client programs of Postgres ${major}, the server's version.`,
    );
  } finally {
    await rm(certificates, { recursive: true, force: true });
  }
}

/** A program of each installation. */
async function candidates(settings: Settings, major: number): Promise<Program[]> {
  const managed = settings.DATABASE_URL
    ? undefined
    : await providePostgres(cacheFolder(settings.variables), String(major), undefined, () => {});
  const inSystem = systemFolders().map((folder) => ({ command: [join(folder, "pg_dump")] }));
  return [managed ?? [], (await programOnPath("pg_dump")) ?? [], inSystem].flat();
}

/** `major` is NaN for an installation that does not run. */
async function clientsAt(beside: Program, connection: NodeJS.ProcessEnv): Promise<Clients> {
  // libpq has variables that the service does not read, and which could lead it to another database.
  const inherited = Object.entries(process.env).filter(([name]) => !/^PG(SERVICE|HOSTADDR|SSL|REQUIRESSL)/.test(name));
  const env = { ...Object.fromEntries(inherited), ...beside.env, ...connection };
  const program: Clients["program"] = (name, ...args) =>
    withArguments({ ...sibling(beside, name), env, cwd: process.cwd() }, ...args);
  const version = await runProgram(program("pg_dump", "--version")).catch(() => "");
  return { major: Number(/\) (\d+)/.exec(version)?.[1]), program };
}

const POOLER_ROUNDS = 10;

/**
 * The programs empty their session's `search_path`. A pooler in transaction mode would hand that session on to the
 * service, which would then find no tables. It shows by not keeping each client on a server process of its own.
 */
async function refuseTransactionPooler(url: string): Promise<void> {
  const pool = createPool(url, connectionLabel());
  const clients: pg.PoolClient[] = [];
  const processes: number[] = [];
  try {
    while (clients.length < 2) clients.push(await pool.connect());
    for (let round = 0; round < POOLER_ROUNDS; round++) {
      for (const client of clients) processes.push((await client.query("SELECT pg_backend_pid() AS id")).rows[0].id);
    }
  } finally {
    for (const client of clients) client.release();
    await pool.end();
  }
  if (processes[0] !== processes[1] && processes.every((id, index) => id === processes[index % 2])) return;
  throw new UserError("DATABASE_URL leads to a pooler in transaction mode. For this command, give the direct address.");
}
