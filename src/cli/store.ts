import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadSettings, type Settings } from "../config/settings.ts";
import { acquireServers, runningTemporal } from "../local-servers/index.ts";
import { postgresServer } from "../local-servers/postgres.ts";
import type { BackupTarget } from "../operations/postgres-clients.ts";
import { createCatalogues } from "../store/catalogue.ts";
import { createDatabase } from "../store/database.ts";
import { asIfMigrated, migrateUnlessInUse } from "../store/unmigrated.ts";
import type { CatalogueStore } from "../sync/revise.ts";

type Use<Result> = (store: CatalogueStore, settings: Settings) => Promise<Result>;

/**
 * Runs a command that writes, whether or not the service is running. A managed server is started for it if need be.
 * With `dryRun`, it is `readStore`.
 */
export function withStore<Result>(use: Use<Result>, { dryRun }: { dryRun?: boolean } = {}): Promise<Result> {
  if (dryRun) return readStore(use);
  return withDatabase(async ({ settings, db, databaseUrl }) => {
    await migrateUnlessInUse(db, databaseUrl);
    return use({ db, catalogues: createCatalogues(db, settings.knownTrackers) }, settings);
  });
}

/** Runs a command that only reads. It leaves the database as it was, also an empty one or an earlier release's. */
export function readStore<Result>(use: Use<Result>): Promise<Result> {
  return readDatabase(({ settings, db }) =>
    asIfMigrated(db, (migrated) =>
      use({ db: migrated, catalogues: createCatalogues(migrated, settings.knownTrackers) }, settings),
    ),
  );
}

/** Where there is no managed database yet, it reads an empty one in a scratch folder, and so leaves none behind. */
export async function readDatabase<Result>(use: (target: BackupTarget) => Promise<Result>): Promise<Result> {
  const settings = loadSettings();
  if (settings.DATABASE_URL || existsSync(postgresServer(settings).home)) return withDatabase(use, settings);
  const scratch = await mkdtemp(join(tmpdir(), "activity-core-"));
  try {
    return await withDatabase(use, { ...settings, ACTIVITY_DATA_DIR: scratch });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Unlike `withStore`, it leaves the tables as they are. */
export async function withDatabase<Result>(
  use: (target: BackupTarget) => Promise<Result>,
  settings: Settings = loadSettings(),
): Promise<Result> {
  const { databaseUrl, release } = await acquireServers(settings, ["postgres"], console.error);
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
  const { withTemporal } = await import("../worker/temporal.ts");
  const { reconcileSchedules } = await import("../routing/schedules/reconcile.ts");
  const { TASK_QUEUE } = await import("../worker/workflows/protocol.ts");
  await withTemporal(settings, address, (temporal) => reconcileSchedules({ db, temporal, taskQueue: TASK_QUEUE }));
}
