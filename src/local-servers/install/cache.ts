import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { withLock } from "../lifecycle/claims.ts";
import { runTool } from "./program.ts";

/** Root runs Postgres under another account, which cannot enter root's home. */
export const ROOT_CACHE = "/var/cache/activity-core";

/** Where this user's downloaded programs are kept, for all data folders. */
export function cacheFolder(variables: Readonly<Record<string, string>>): string {
  if (variables.ACTIVITY_CACHE_DIR) return resolve(variables.ACTIVITY_CACHE_DIR);
  if (process.getuid?.() === 0) return ROOT_CACHE;
  return resolve(variables.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "activity-core");
}

export async function withCacheLock<T>(cache: string, name: string, work: () => Promise<T>): Promise<T> {
  // Whatever the umask, Postgres's account must be able to reach the programs.
  const firstMade = mkdirSync(cache, { recursive: true });
  for (let folder = cache; firstMade && folder.startsWith(firstMade); folder = dirname(folder))
    chmodSync(folder, 0o755);
  return withLock(join(cache, "locks", name), work);
}

/**
 * Makes `cache/name` appear whole or not at all. It is a link to the folder that `fill` filled, because conda's
 * packages do not survive a move.
 */
export function installOnce(cache: string, name: string, fill: (folder: string) => Promise<void>): Promise<void> {
  return withCacheLock(cache, name, async () => {
    const link = join(cache, name);
    if (existsSync(link)) return;
    for (const leftover of readdirSync(cache).filter((entry) => entry === name || entry.startsWith(`${name}.`))) {
      rmSync(join(cache, leftover), { recursive: true, force: true });
    }
    const folder = mkdtempSync(`${link}.`);
    try {
      await fill(folder);
      await runTool("chmod", "-R", "a+rX,go-w", folder);
      // After a power cut the link must not lead to empty files.
      await runTool("sync", "-f", folder);
      symlinkSync(basename(folder), link);
    } catch (error) {
      rmSync(folder, { recursive: true, force: true });
      throw error;
    }
  });
}
