import { closeSync, fsyncSync, openSync } from "node:fs";
import { dirname } from "node:path";

/** A folder that may be written but not read, and a network share that cannot sync a folder. */
const CANNOT_SYNC = ["EACCES", "EINVAL"];

/** Makes a name that was just made or moved to `path` survive a power cut. Syncing a file's content does not. */
export function syncName(path: string): void {
  let folder: number | undefined;
  try {
    folder = openSync(dirname(path), "r");
    fsyncSync(folder);
  } catch (error) {
    if (!CANNOT_SYNC.includes(Object(error).code)) throw error;
  } finally {
    if (folder !== undefined) closeSync(folder);
  }
}
