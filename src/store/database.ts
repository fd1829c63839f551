import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PrismaPg } from "@prisma/adapter-pg";
import { messageOf, ServerUnavailable, UserError } from "../common/errors.ts";
import type { Notifications } from "../common/loop.ts";
import { packagePath } from "../common/package-root.ts";
import { type Prisma, PrismaClient } from "./generated/client.ts";
import { createListener, type NotifyingTable } from "./postgres/notifications.ts";
import { createPool } from "./postgres/pool.ts";
import { cureOfRefusal } from "./postgres/refusals.ts";
import type { SilenceLimits } from "./postgres/silence.ts";

export type Database = PrismaClient & {
  /** For `startLoop`: notifies when one of these tables has new work, whichever process wrote it. */
  changesTo(...tables: NotifyingTable[]): Notifications;
};
/** The database, or a transaction in it. */
export type Queries = Prisma.TransactionClient;

const MIGRATIONS = packagePath("prisma/migrations");
const MIGRATIONS_TABLE = "schema_migrations";
/** Those who migrate take turns. The number is node-pg-migrate's own. */
export const LOCK_MIGRATIONS = "SELECT pg_advisory_xact_lock(7241865325823964)";

/** Makes no connection yet, so a role that can live without Postgres starts while it is away. */
export function createDatabase(url: string, limits?: SilenceLimits): Database {
  const pool = createPool(url, connectionLabel(), limits);
  const adapter = new PrismaPg(pool, { disposeExternalPool: true });
  const client = new PrismaClient({ adapter, transactionOptions: { maxWait: 20_000, timeout: 600_000 } });
  return Object.assign(client, { changesTo: createListener(pool) });
}

/** Tells our connections from those of a release with other tables. */
export function connectionLabel(): string {
  return `activity-core/${knownMigrations().at(-1)?.split("_")[0]}`;
}

/** Brings the tables up to this release. Several processes may do so at once. */
export async function migrate(db: Database, url: string): Promise<void> {
  if ((await pendingMigrations(db)).length === 0) return;
  const { runner } = await import("node-pg-migrate");
  const pool = createPool(url, connectionLabel());
  const dbClient = await pool.connect();
  // The query that is under way fails with the same error.
  dbClient.on("error", () => {});
  try {
    // The runner's own lock belongs to a session, which a pooler in transaction mode does not keep for us.
    await dbClient.query(`BEGIN; ${LOCK_MIGRATIONS}`);
    await runner({
      dbClient,
      dir: MIGRATIONS,
      migrationsTable: MIGRATIONS_TABLE,
      direction: "up",
      singleTransaction: true,
      noLock: true,
      log: () => {},
    });
  } finally {
    dbClient.release(true);
    await pool.end();
  }
}

function knownMigrations(): string[] {
  return readdirSync(MIGRATIONS)
    .map((file) => file.replace(/\.sql$/, ""))
    .sort();
}

export function sqlOfMigration(name: string): string {
  return readFileSync(join(MIGRATIONS, `${name}.sql`), "utf8");
}

export async function pendingMigrations(db: Queries): Promise<string[]> {
  const known = knownMigrations();
  const applied = await appliedMigrations(db);
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown) {
    throw new UserError(`The database was upgraded by a later release (${unknown}). Run that release, or a newer one.`);
  }
  return known.filter((name) => !applied.includes(name));
}

export async function appliedMigrations(db: Queries): Promise<string[]> {
  const [table] = await db.$queryRaw<{ exists: boolean }[]>`
    SELECT to_regclass(${MIGRATIONS_TABLE}) IS NOT NULL AS exists`.catch((error: unknown) => {
    const message = `Postgres cannot be used. Check DATABASE_URL. ${reasonOf(error)}`;
    const cure = cureOfRefusal(messageOf(error), sqlStateOf(error));
    if (cure === null) throw new ServerUnavailable(message, error);
    throw new UserError(`${message}\n${cure}`.trim(), "failed", { cause: error });
  });
  if (!table?.exists) return [];
  const rows = await db.$queryRaw<{ name: string }[]>`SELECT name FROM schema_migrations`;
  return rows.map((row) => row.name);
}

/** Postgres's own code for an error, if it came from there. */
export function sqlStateOf(error: unknown): string | undefined {
  const { meta, cause } = Object(error);
  return (meta?.driverAdapterError?.cause ?? cause)?.originalCode;
}

/** The message without the lines in which Prisma describes the call. */
export function reasonOf(error: unknown): string {
  return messageOf(error).trim().split("\n").at(-1) ?? "";
}

/** Waits until no other transaction holds the locks of these names, and holds them to the end of this one. */
export async function lock(tx: Queries, ...names: string[]): Promise<void> {
  // Each try waits two seconds at most, so that a frozen process loses its place among those who wait.
  for (let locked = false; !locked; ) {
    [{ locked }] = await tx.$queryRaw<[{ locked: boolean }]>`
      SELECT NOT EXISTS (SELECT FROM unnest(${[...new Set(names)].sort()}::text[]) name WHERE NOT try_lock(name)) AS locked`;
  }
}

/** Postgres ends a transaction that is silent for 10 seconds. Call this in one that computes or calls out for longer. */
export async function allowLongPauses(tx: Queries): Promise<void> {
  await tx.$executeRaw`SET LOCAL idle_in_transaction_session_timeout = '120s'`;
}

/** Typed plain data as the value of a JSON column. */
export function asJson(value: object): Prisma.InputJsonValue {
  return value as Prisma.InputJsonValue;
}
