/** Backups are `pg_dump` archives. Postgres holds all the state that matters: NATS and Temporal may come back empty. */

import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { execa } from "execa";
import { messageOf, UserError } from "../common/errors.ts";
import { wakeStartedRuns } from "../engine/wake.ts";
import { syncName } from "../local-servers/disk.ts";
import { lastLines, runProgram } from "../local-servers/install/program.ts";
import { appliedMigrations } from "../store/database.ts";
import { suspendAccess } from "../store/tokens.ts";
import { migrateUnlessInUse } from "../store/unmigrated.ts";
import { type BackupTarget, type Clients, withClients } from "./postgres-clients.ts";

export interface Restored {
  /** The time up to which the ledger is complete. */
  knownUntil: Date;
  /** The names of the tokens that do not work until an operator confirms them. */
  suspended: string[];
}

/**
 * The service may run meanwhile. An older file of that name is replaced only once the new one is complete. Gives the
 * version of the client programs that restoring it takes, if that is later than the server's.
 */
export async function backUp(target: BackupTarget, file: string): Promise<number | null> {
  // Otherwise a run in the wrong folder would replace a good backup with an empty one.
  if ((await appliedMigrations(target.db)).length === 0) {
    throw new UserError("The database is empty. Run this in the service's folder, with the service's settings.");
  }
  return withClients(target, async ([clients], serverMajor) => {
    await dump(clients, file);
    return clients.major > serverMajor ? clients.major : null;
  });
}

async function dump({ program }: Clients, file: string): Promise<void> {
  const draft = `${file}.${randomUUID()}.partial`;
  try {
    await writeFile(draft, "", { mode: 0o600 });
    await runProgram(program("pg_dump", "--no-password", "--format=custom", `--file=${draft}`));
    await runProgram(program("pg_restore", "--list", draft));
    await rename(draft, file);
    syncName(file);
  } catch (cause) {
    await rm(draft, { force: true });
    throw new UserError(`No backup was written to ${file}: ${messageOf(cause)}`, "failed", { cause });
  }
}

/** Loads a backup into an empty database, whole or not at all. */
export async function restore(target: BackupTarget, file: string): Promise<Restored> {
  const { settings, db } = target;
  if ((await appliedMigrations(db)).length > 0) {
    const cure = settings.DATABASE_URL
      ? "point DATABASE_URL at a new, empty database"
      : `move ${join(settings.ACTIVITY_DATA_DIR, "postgres")} aside`;
    throw new UserError(
      `The database is in use, and a restore overwrites nothing. Stop the service and ${cure}.\n` +
        "If it is from a restore that was interrupted, `activity-core restore --in-place` finishes that.",
    );
  }
  await withClients(target, async (installations) => {
    try {
      await load(await readerOf(file, installations), file);
    } catch (cause) {
      throw new UserError(`Nothing was restored from ${file}: ${messageOf(cause)}`, "failed", { cause });
    }
  });
  return noteRestore(target);
}

/** `pg_restore` cannot read the archives of a later `pg_dump`. */
async function readerOf(file: string, installations: Clients[]): Promise<Clients> {
  let failure = "";
  for (const clients of installations) {
    try {
      await runProgram(clients.program("pg_restore", "--list", file));
      return clients;
    } catch (error) {
      failure = messageOf(error);
    }
  }
  const cure = "\nA later pg_dump wrote it. Put the client programs of that version, or of a newer one, on PATH.";
  throw new Error(failure + (failure.includes("unsupported version") ? cure : ""));
}

/** It goes through `psql` so that the script can be mended on the way. One that breaks off has no COMMIT. */
async function load({ program }: Clients, file: string): Promise<void> {
  // Our tables alone: a host's own extensions and comments take rights that the service's user may lack.
  const ours = ["--schema=public", "--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces"];
  const reader = program("pg_restore", "--single-transaction", "--file=-", ...ours, file);
  const writer = program("psql", "--no-password", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1");
  const options = { env: writer.env, extendEnv: false, reject: false };
  const reading = execa({ ...options, buffer: { stdout: false } })`${reader.command}`;
  const script = Readable.from(withoutNewSettings(reading.stdout));
  const writing = execa({ ...options, input: script, stdout: "ignore" })`${writer.command}`;
  for (const { failed, stderr, shortMessage } of [await writing, await reading]) {
    if (failed) throw new Error(`\n${lastLines(stderr || String(shortMessage))}`);
  }
}

/** The script's settings are all within this many bytes of its start. */
const HEAD_BYTES = 2048;

/** From version 17 on, the script sets `transaction_timeout`, which an older server refuses. */
async function* withoutNewSettings(script: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const mended = (text: string): Buffer => Buffer.from(text.replace(/^SET transaction_timeout = 0;$/m, ""), "latin1");
  let head: string | null = "";
  for await (const chunk of script) {
    if (head === null) yield chunk;
    else head += chunk.toString("latin1");
    if (head === null || head.length < HEAD_BYTES) continue;
    yield mended(head);
    head = null;
  }
  if (head) yield mended(head);
}

/** Makes a database safe that has gone back in time, by whatever means. No worker may have used it since. */
export async function noteRestore({ db, databaseUrl }: BackupTarget): Promise<Restored> {
  if ((await appliedMigrations(db)).length === 0) {
    throw new UserError("The database holds no tables of activity-core. Check the backup and DATABASE_URL.");
  }
  await migrateUnlessInUse(db, databaseUrl);
  return db.$transaction(async (tx) => {
    // A write is recorded before it is sent, so all that the backup lacks came after its newest one.
    const writes = await tx.trackerWrite.aggregate({ _max: { first_sent_at: true } });
    const revisions = await tx.catalogueRevision.aggregate({ _min: { created_at: true } });
    const known_until = writes._max.first_sent_at ?? revisions._min.created_at ?? new Date(0);
    const now = new Date();
    await tx.restore.create({ data: { known_until, restored_at: now } });
    // Temporal may have lost their workflows and Schedules, or hold later versions of them.
    await wakeStartedRuns(tx);
    await tx.schedule.updateMany({ data: { version: { increment: 1 } } });
    return { knownUntil: known_until, suspended: await suspendAccess(tx) };
  });
}
