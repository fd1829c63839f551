import type { Settings } from "../config/settings.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";

/** What the roles of one process share. */
export interface Parts extends CatalogueStore {
  /** With the addresses of Postgres and NATS and the generated secrets filled in. */
  settings: Settings & { DATABASE_URL: string; NATS_URL: string };
  log: Logger;
  metrics: Metrics;
  /** Registers how to take down something that was just started. */
  onStop(cleanup: () => Promise<unknown>): void;
}

/** How far a start has come. It is `prepared` once it has synced, if it is to. */
export type Stage = "listening" | "migrated" | "prepared";

export interface Progress {
  syncs: boolean;
  stage(): Stage;
}
