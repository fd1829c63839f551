import type { TrackerName } from "../language/task.ts";
import type { Logger } from "../log.ts";
import type { Metrics } from "../metrics.ts";
import type { Settings } from "../settings.ts";
import type { Catalogues } from "../store/catalogue.ts";
import type { Forge } from "../trackers/forge.ts";
import type { Ledger } from "../trackers/ledger/attempt.ts";
import type { IssueSink } from "../trackers/sink.ts";
import type { Host } from "./actions/operator/invoke.ts";
import type { WorkerIdentity } from "./workers/identity.ts";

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
