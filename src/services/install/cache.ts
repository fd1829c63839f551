import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { withLock } from "../lifecycle/claims.ts";
import { runTool } from "./program.ts";

/** Where this user's downloaded programs are kept, for all data folders. */
export function cacheFolder(variables: Readonly<Record<string, string>>): string {
  if (variables.ACTIVITY_CACHE_DIR) return resolve(variables.ACTIVITY_CACHE_DIR);
  // Root runs Postgres under another account, which cannot enter root's home.
  if (process.getuid?.() === 0) return "/var/cache/activity-core";
  return resolve(variables.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "activity-core");
}

export async function withCacheLock<T>(cache: string, name: string, work: () => Promise<T>): Promise<T> {
  if (mkdirSync(cache, { recursive: true })) await runTool("chmod", "755", cache);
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
      symlinkSync(basename(folder), link);
    } catch (error) {
      rmSync(folder, { recursive: true, force: true });
      throw error;
    }
  });
}
