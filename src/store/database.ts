import { readdirSync } from "node:fs";
import { PrismaPg } from "@prisma/adapter-pg";
import { messageOf, ServerAway, UserError } from "../language/errors.ts";
import { packagePath } from "../package-root.ts";
import { type Prisma, PrismaClient } from "./generated/client.ts";

export type Database = PrismaClient;
/** The database, or a transaction in it. */
export type Queries = Prisma.TransactionClient;

const MIGRATIONS = packagePath("prisma/migrations");
const MIGRATIONS_TABLE = "schema_migrations";

/** Makes no connection yet, so a role that can live without Postgres starts while it is away. */
export function createDatabase(url: string): Database {
  const adapter = new PrismaPg({
    connectionString: url,
    max: 12,
    connectionTimeoutMillis: 15_000,
    keepAlive: true,
    // A frozen process must not keep the locks that the others need.
    idle_in_transaction_session_timeout: 120_000,
    // The adapter sends times without an offset. And whatever the server's default or the URL's `options`, a commit has
    // to be on disk before we acknowledge an event or send a write.
    onConnect: (client) => client.query("SET TimeZone = UTC; SET synchronous_commit = on"),
  });
  return new PrismaClient({ adapter, transactionOptions: { maxWait: 20_000, timeout: 600_000 } });
}

/** Brings the tables up to this release. Several processes may do so at once. */
export async function migrate(db: Database, url: string): Promise<void> {
  if ((await pendingMigrations(db)).length === 0) return;
  const { runner } = await import("node-pg-migrate");
  await runner({
    databaseUrl: url,
    dir: MIGRATIONS,
    migrationsTable: MIGRATIONS_TABLE,
    direction: "up",
    singleTransaction: true,
    advisoryLockMode: "wait",
    log: () => {},
  });
}

export async function pendingMigrations(db: Database): Promise<string[]> {
  const known = readdirSync(MIGRATIONS).map((file) => file.replace(/\.sql$/, ""));
  const applied = await appliedMigrations(db);
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown) {
    throw new UserError(`The database was upgraded by a later release (${unknown}). Run that release, or a newer one.`);
  }
  return known.filter((name) => !applied.includes(name));
}

/** Postgres's codes for a login that it refuses, and for a database that it does not have. */
const REFUSAL = /^(28...|3D000)$/;

export async function appliedMigrations(db: Database): Promise<string[]> {
  const [table] = await db.$queryRaw<{ exists: boolean }[]>`
    SELECT to_regclass(${MIGRATIONS_TABLE}) IS NOT NULL AS exists`.catch((error: unknown) => {
    const message = `Postgres cannot be used. Check DATABASE_URL. ${reasonOf(error)}`;
    const refused = REFUSAL.test(sqlStateOf(error) ?? "");
    throw refused ? new UserError(message, "failed", { cause: error }) : new ServerAway(message, error);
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

/** Waits until no other transaction holds the lock of this name, and holds it to the end of this one. */
export async function lock(tx: Queries, name: string): Promise<void> {
  await tx.$executeRaw`SELECT pg_advisory_xact_lock(hashtextextended(${name}, 0))`;
}

/** Typed plain data as the value of a JSON column. */
export function asJson(value: object): Prisma.InputJsonValue {
  return value as Prisma.InputJsonValue;
}
