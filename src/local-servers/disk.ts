import { closeSync, existsSync, fsyncSync, openSync, statfsSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import pMap from "p-map";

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

/** Puts everything in a folder on disk, also what another process has written there. */
export async function syncFolder(folder: string): Promise<void> {
  const names = await readdir(folder, { recursive: true });
  await pMap(["", ...names], (name) => syncUnlessGone(join(folder, name)), { concurrency: 4 });
}

async function syncUnlessGone(path: string): Promise<void> {
  try {
    const file = await open(path, "r");
    await file.sync().finally(() => file.close());
  } catch (error) {
    if (Object(error).code !== "ENOENT") throw error;
  }
}

/** Postgres takes room for its log in files of this size, and stops when it gets none. */
export const FULL_BYTES = 16 * 1024 * 1024;

/** The room that a process without privileges has in a folder. Endless when there is no such folder. */
export function freeBytes(folder: string): number {
  if (!existsSync(folder)) return Number.POSITIVE_INFINITY;
  const { bavail, bsize, files, ffree } = statfsSync(folder);
  // A file system that makes its inodes as it goes reports none.
  return files > 0 && ffree === 0 ? 0 : bavail * bsize;
}
