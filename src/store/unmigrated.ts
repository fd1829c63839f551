/** What a command may do with a database that is empty, or whose tables are an earlier release's. */
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { DAY } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import {
  allowLongPauses,
  appliedMigrations,
  connectionLabel,
  type Database,
  LOCK_MIGRATIONS,
  migrate,
  pendingMigrations,
  type Queries,
  sqlOfMigration,
} from "./database.ts";

/** The routers and workers of 0.1.0 each make a query at least this often. */
const WATCH_MS = 2000;

/** For a command that writes. Only `start` migrates beside an earlier release, since it is there to replace that. */
export async function migrateUnlessInUse(db: Database, url: string): Promise<void> {
  if ((await pendingMigrations(db)).length === 0) return;
  await refuseIfInUse(db);
  await migrate(db, url);
}

/** For a command that only reads: it sees this release's tables, in a transaction that is then rolled back. */
export async function asIfMigrated<Result>(db: Database, use: (db: Database) => Promise<Result>): Promise<Result> {
  if ((await pendingMigrations(db)).length === 0) return use(db);
  // The migrations' locks would hold up a running service.
  await refuseIfInUse(db);
  return db.$transaction(
    async (tx) => {
      await allowLongPauses(tx);
      await tx.$executeRawUnsafe(LOCK_MIGRATIONS);
      await tx.$executeRaw`SAVEPOINT unmigrated`;
      for (const name of await pendingMigrations(tx)) await tx.$executeRawUnsafe(sqlOfMigration(name));
      const result = await use(asDatabase(tx));
      await tx.$executeRaw`ROLLBACK TO SAVEPOINT unmigrated`;
      return result;
    },
    { timeout: DAY },
  );
}

/** Transactions inside a transaction are savepoints, and have to take turns. */
function asDatabase(tx: Queries): Database {
  const inTurn = pLimit(1);
  const $transaction = (work: (inner: Queries) => Promise<unknown>): Promise<unknown> =>
    inTurn(() => tx.$transaction(work));
  return new Proxy(tx, {
    get: (target, key) => (key === "$transaction" ? $transaction : Reflect.get(target, key)),
  }) as Database;
}

/**
 * A connection that is merely open, such as a pooler's or somebody's `psql`, does not count, and nor does one whose role
 * cannot write our tables. Postgres may hide the times of another role's connection, which then counts as busy.
 */
async function refuseIfInUse(db: Database): Promise<void> {
  if ((await appliedMigrations(db)).length === 0) return;
  const lastQueries = async (): Promise<string[]> => {
    const rows = await db.$queryRaw<{ last: string }[]>`
      SELECT concat(pid, ' ', CASE WHEN backend_start IS NULL THEN clock_timestamp() ELSE query_start END) AS last
      FROM pg_stat_activity
      WHERE datname = current_database() AND coalesce(backend_type = 'client backend', true)
        AND has_table_privilege(usesysid, to_regclass('activity_runs'), 'INSERT')
        AND strpos(application_name, ${connectionLabel()}) = 0`;
    return rows.map(({ last }) => last);
  };
  const before = await lastQueries();
  if (before.length === 0) return;
  await sleep(WATCH_MS);
  if ((await lastQueries()).every((last) => before.includes(last))) return;
  throw new UserError(
    "An earlier release is running on this database, and this one would have to upgrade its tables. Nothing was changed. " +
      "Use that release's command, or upgrade the service: stop it, and run this release's `activity-core start`.",
    "conflict",
  );
}
