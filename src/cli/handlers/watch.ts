import { once } from "node:events";
import { sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch } from "chokidar";
import { startLoop } from "../../common/loop.ts";
import type { Settings } from "../../config/settings.ts";
import { syncedPaths } from "../../operations/sync.ts";
import type { Logger } from "../../telemetry/log.ts";

/** Editors save in several moves, between which the file may be empty or gone. */
const QUIET_MS = 200;

/** Calls `sync` after each change to the files that a sync reads. */
export async function watchFiles(
  settings: Settings,
  log: Logger,
  sync: () => Promise<void>,
): Promise<{ stop(): Promise<void> }> {
  const { root } = settings;
  const paths = syncedPaths(settings);
  const related = (path: string): boolean =>
    paths.some((one) => `${path}${sep}`.startsWith(`${one}${sep}`) || one.startsWith(`${path}${sep}`));
  let changedAt: number | null = null;

  const loop = startLoop("Syncing", 3_600_000, log, async () => {
    if (changedAt === null) return;
    while (Date.now() < changedAt + QUIET_MS) await sleep(QUIET_MS);
    const seen = changedAt;
    await sync();
    if (changedAt === seen) changedAt = null;
  });
  // The root too, so that a folder which is made later is noticed.
  const watcher = watch([root, ...paths.filter((path) => !path.startsWith(root + sep))], {
    ignoreInitial: true,
    ignored: (path) => !related(path) || path.includes(`${sep}.git${sep}`),
  });
  watcher.on("all", () => {
    changedAt = Date.now();
    loop.nudge();
  });
  watcher.on("error", (error) => log.warn({ err: error }, "Cannot watch a file"));
  await once(watcher, "ready");

  return {
    async stop() {
      await watcher.close();
      await loop.stop();
    },
  };
}
