import { acquireServers, runningTemporal } from "../services/index.ts";
import { loadSettings, type Settings } from "../settings.ts";
import { createCatalogues } from "../store/catalogue.ts";
import { createDatabase, migrate } from "../store/database.ts";
import type { CatalogueStore } from "../store/sync/revise.ts";

/** Runs a command on Postgres, whether or not the service is running. A managed server is started for it if need be. */
export async function withStore<Result>(
  use: (store: CatalogueStore, settings: Settings) => Promise<Result>,
): Promise<Result> {
  const settings = loadSettings();
  const { databaseUrl, release } = await acquireServers(settings, ["postgres"], console.error);
  const db = createDatabase(databaseUrl);
  try {
    await migrate(db, databaseUrl);
    return await use({ db, catalogues: createCatalogues(db) }, settings);
  } finally {
    await db.$disconnect();
    await release();
  }
}

/** Writes changed Schedules now, if Temporal is there. Otherwise the next worker to start does. */
export async function writeSchedules({ db }: CatalogueStore, settings: Settings): Promise<number> {
  const address = runningTemporal(settings);
  if (!address || (await db.schedule.count()) === 0) return 0;
  const { withTemporal } = await import("../run/temporal.ts");
  const { reconcileSchedules } = await import("../routing/schedules/reconcile.ts");
  const { TASK_QUEUE } = await import("../run/workflows/protocol.ts");
  return withTemporal(settings, address, (temporal) => reconcileSchedules({ db, temporal, taskQueue: TASK_QUEUE }));
}
