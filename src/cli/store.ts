import { setFlagsFromString } from "node:v8";
import type { BackupTarget } from "../operations/backup.ts";
import { acquireServers, runningTemporal } from "../services/index.ts";
import { loadSettings, type Settings } from "../settings.ts";
import { createCatalogues } from "../store/catalogue.ts";
import { createDatabase, migrate } from "../store/database.ts";
import type { CatalogueStore } from "../store/sync/revise.ts";

/** Runs a command on Postgres, whether or not the service is running. A managed server is started for it if need be. */
export function withStore<Result>(
  use: (store: CatalogueStore, settings: Settings) => Promise<Result>,
): Promise<Result> {
  return withDatabase(async ({ settings, db, databaseUrl }) => {
    await migrate(db, databaseUrl);
    return use({ db, catalogues: createCatalogues(db) }, settings);
  });
}

/** Unlike `withStore`, it leaves the tables as they are: a backup is often taken just before an upgrade. */
export async function withDatabase<Result>(use: (target: BackupTarget) => Promise<Result>): Promise<Result> {
  const settings = loadSettings();
  const { databaseUrl, release } = await acquireServers(settings, ["postgres"], console.error);
  // V8 would soon optimise Prisma's WebAssembly, and a command cannot exit before that is done: a third of its time.
  setFlagsFromString("--wasm-tiering-budget=1000000000");
  const db = createDatabase(databaseUrl);
  try {
    return await use({ settings, db, databaseUrl });
  } finally {
    await db.$disconnect();
    await release();
  }
}

/** Writes changed Schedules now, if Temporal is there. Otherwise the next worker to start does. */
export async function writeSchedules({ db }: CatalogueStore, settings: Settings): Promise<void> {
  const address = runningTemporal(settings);
  if (!address || (await db.schedule.count()) === 0) return;
  const { withTemporal } = await import("../run/temporal.ts");
  const { reconcileSchedules } = await import("../routing/schedules/reconcile.ts");
  const { TASK_QUEUE } = await import("../run/workflows/protocol.ts");
  await withTemporal(settings, address, (temporal) => reconcileSchedules({ db, temporal, taskQueue: TASK_QUEUE }));
}
