import type { Settings } from "../config/settings.ts";
import type { Ledger } from "../engine/attempt.ts";
import type { TrackerName } from "../language/task.ts";
import type { Catalogues } from "../store/catalogue.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { Forge } from "../trackers/forge.ts";
import type { IssueSink } from "../trackers/sink.ts";
import type { Host } from "./actions/operator/invoke.ts";
import type { WorkerIdentity } from "./capabilities/identity.ts";

/** What runs need from the process around them. */
export interface RunServices extends Ledger, Host {
  settings: Settings;
  catalogues: Catalogues;
  /** The first is the default. */
  sinks: ReadonlyMap<string, IssueSink>;
  forges: ReadonlyMap<TrackerName, Forge>;
  worker: WorkerIdentity;
  log: Logger;
  metrics: Metrics;
}
