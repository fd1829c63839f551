import { resolve } from "node:path";
import { parseDuration } from "../../common/duration.ts";
import { messageOf, refuse } from "../../common/errors.ts";
import { pruneAll, retentionMs } from "../../engine/upkeep/prune.ts";
import { backUp, noteRestore, restore } from "../../operations/backup.ts";
import { type JsonOption, print } from "../output.ts";
import { readDatabase, withDatabase, withStore } from "../store.ts";

export function prune(options: JsonOption & { olderThan?: string }): Promise<void> {
  const given = options.olderThan === undefined ? undefined : readAge(options.olderThan);
  return withStore(async ({ db }, settings) => {
    const age = given ?? retentionMs(settings);
    if (age === null) refuse("RETENTION_DAYS=0 keeps everything. Give --older-than.");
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
    refuse(`--older-than: ${messageOf(error)}`);
  }
}

export async function backup(file: string): Promise<void> {
  const needs = await readDatabase((target) => backUp(target, resolve(file)));
  console.log(`Wrote ${file}. Your settings, secrets and definition files are not in it.`);
  if (needs)
    console.log(`\`activity-core restore\` loads it, given the client programs of Postgres ${needs} or later.`);
}

export async function restoreCommand(file: string | undefined, { inPlace }: { inPlace?: true }): Promise<void> {
  if ((file === undefined) !== Boolean(inPlace)) refuse("Give either a backup file or --in-place.");
  const { knownUntil, suspended } = await withDatabase((target) =>
    file ? restore(target, resolve(file)) : noteRestore(target),
  );
  console.log(`Restored. Issues made after ${knownUntil.toISOString()} will be looked for before anything is written.`);
  if (suspended.length > 0) {
    console.log(
      `These tokens are suspended, since they may have been revoked after the backup: ${suspended.join(", ")}.\n` +
        "Run `activity-core tokens confirm NAME…` for those that are still good, and revoke the others.",
    );
  }
  console.log("Start the service now. Everybody has to sign in to the console again.");
}
