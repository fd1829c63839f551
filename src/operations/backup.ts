/** Backups are `pg_dump` archives. Postgres holds all the state that matters: NATS and Temporal may come back empty. */
import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, UserError } from "../language/errors.ts";
import { syncName } from "../services/disk.ts";
import { cacheFolder } from "../services/install/cache.ts";
import { providePostgres } from "../services/install/postgres.ts";
import { findOnPath, type Program, run, sibling, withArguments } from "../services/install/program.ts";
import type { Settings } from "../settings.ts";
import { appliedMigrations, type Database, migrate } from "../store/database.ts";

export interface BackupTarget {
  settings: Settings;
  db: Database;
  databaseUrl: string;
}

/** The service may run meanwhile. An older file of that name is replaced only once the new one is complete. */
export async function backUp(target: BackupTarget, file: string): Promise<void> {
  // Otherwise a run in the wrong folder would replace a good backup with an empty one.
  if ((await appliedMigrations(target.db)).length === 0) {
    throw new UserError("The database is empty. Run this in the service's folder, with the service's settings.");
  }
  const dump = await clientProgram(target, "pg_dump");
  const draft = `${file}.${randomUUID()}.partial`;
  try {
    await writeFile(draft, "", { mode: 0o600 });
    await run(withArguments(dump, "--format=custom", `--file=${draft}`));
    await rename(draft, file);
    syncName(file);
  } catch (cause) {
    await rm(draft, { force: true });
    throw new UserError(`No backup was written to ${file}: ${messageOf(cause)}`, "failed", { cause });
  }
}

/** Loads a backup into an empty database, whole or not at all. Gives the time up to which its ledger is complete. */
export async function restore(target: BackupTarget, file: string): Promise<Date> {
  const { settings, db } = target;
  if ((await appliedMigrations(db)).length > 0) {
    const cure = settings.DATABASE_URL
      ? "point DATABASE_URL at a new, empty database"
      : `move ${join(settings.ACTIVITY_DATA_DIR, "postgres")} aside`;
    throw new UserError(`The database is in use, and a restore overwrites nothing. Stop the service and ${cure}.`);
  }
  const load = await clientProgram(target, "pg_restore");
  await run(withArguments(load, "--single-transaction", "--no-owner", "--no-privileges", file)).catch(
    (cause: unknown) => {
      throw new UserError(`Nothing was restored from ${file}: ${messageOf(cause)}`, "failed", { cause });
    },
  );
  return noteRestore(target);
}

/** Makes a database safe that has gone back in time, by whatever means. No worker may have used it since. */
export async function noteRestore({ db, databaseUrl }: BackupTarget): Promise<Date> {
  if ((await appliedMigrations(db)).length === 0) {
    throw new UserError("The database holds no tables of activity-core. Check the backup and DATABASE_URL.");
  }
  await migrate(db, databaseUrl);
  return db.$transaction(async (tx) => {
    // A write is recorded before it is sent, so all that the backup lacks came after its newest one.
    const writes = await tx.trackerWrite.aggregate({ _max: { first_sent_at: true } });
    const revisions = await tx.catalogueRevision.aggregate({ _min: { created_at: true } });
    const known_until = writes._max.first_sent_at ?? revisions._min.created_at ?? new Date(0);
    const now = new Date();
    await tx.restore.create({ data: { known_until, restored_at: now } });
    // Temporal may have lost their workflows and Schedules, or hold later versions of them.
    await tx.activityRun.updateMany({
      where: { finished_at: null, started_at: { not: null } },
      data: { dispatch_at: now },
    });
    await tx.schedule.updateMany({ data: { version: { increment: 1 } } });
    return known_until;
  });
}

/** One of Postgres's client programs, pointed at the database. The password stays out of the list of processes. */
async function clientProgram(target: BackupTarget, name: "pg_dump" | "pg_restore"): Promise<Program> {
  const { command, env } = target.settings.DATABASE_URL ? onPath(name) : await besideServer(target, name);
  const url = new URL(target.databaseUrl);
  const password = url.searchParams.get("password") ?? decodeURIComponent(url.password);
  url.password = "";
  if (url.searchParams.has("password")) url.searchParams.delete("password");
  return {
    command: [...command, "--no-password", `--dbname=${url}`],
    env: { ...(env ?? process.env), ...(password && { PGPASSWORD: password }) },
    cwd: process.cwd(),
  };
}

function onPath(name: string): Program {
  const file = findOnPath(name);
  if (file) return { command: [file] };
  throw new UserError(`${name} is not on PATH. Install Postgres's client programs, at least as new as the server.`);
}

async function besideServer({ settings, db }: BackupTarget, name: string): Promise<Program> {
  const [server] = await db.$queryRaw<{ major: string }[]>`
    SELECT (current_setting('server_version_num')::int / 10000)::text AS major`;
  return sibling(await providePostgres(cacheFolder(settings.variables), server?.major, undefined, () => {}), name);
}
