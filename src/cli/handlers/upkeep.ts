import { resolve } from "node:path";
import { parseDuration } from "../../language/duration.ts";
import { messageOf, UserError } from "../../language/errors.ts";
import { backUp, noteRestore, restore as restoreFile } from "../../operations/backup.ts";
import { pruneAll, retentionMs } from "../../store/prune.ts";
import { type JsonOption, print } from "../output.ts";
import { withDatabase, withStore } from "../store.ts";

export function prune(options: JsonOption & { olderThan?: string }): Promise<void> {
  const given = options.olderThan === undefined ? undefined : readAge(options.olderThan);
  return withStore(async ({ db }, settings) => {
    const age = given ?? retentionMs(settings);
    if (age === null) throw new UserError("RETENTION_DAYS=0 keeps everything. Give --older-than.", "invalid");
    print(options, await pruneAll(db, new Date(Date.now() - age)), (counts) => {
      const parts = Object.entries(counts).map(([name, count]) => `${count} ${name.replace("_", " ")}`);
      return `Pruned ${parts.join(", ")}.`;
    });
  });
}

function readAge(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new UserError(`--older-than: ${messageOf(error)}`, "invalid");
  }
}

export async function backup(file: string): Promise<void> {
  await withDatabase((target) => backUp(target, resolve(file)));
  console.log(`Wrote ${file}. Your settings, secrets and definition files are not in it.`);
}

export async function restore(file: string | undefined, { inPlace = false }: { inPlace?: boolean }): Promise<void> {
  if ((file === undefined) !== inPlace) throw new UserError("Give either a backup file or --in-place.", "invalid");
  const knownUntil = await withDatabase((target) => (file ? restoreFile(target, resolve(file)) : noteRestore(target)));
  console.log(
    `Restored. Issues made after ${knownUntil.toISOString()} will be looked for before anything is written.\n` +
      "Start the service now. Revoke again any token that was revoked after the backup.",
  );
}
