/** What this process has done. The figures of the whole service are read when they are scraped: see api/scrape.ts. */

import { Counter, Registry } from "prom-client";
import type { EventType } from "../language/event.ts";
import { forgeRoutes } from "../language/events/sources.ts";
import type { KnownTrackers } from "../trackers/kind.ts";

export type Metrics = ReturnType<typeof createMetrics>;

/** The `source` of what is refused at `POST /api/events`. No webhook's source can have this name. */
export const API_SOURCE = "/api/events";

export function createMetrics() {
  const registry = new Registry();
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name: `activity_${name}_total`, help, labelNames, registers: [registry] });
  const metrics = {
    registry,
    accepted: counter("accepted_events", "Events that were taken in over HTTP, repeats too", ["stored_in"]),
    events: counter("events", "Events that the router took: new, repeat, echo or parked", ["result"]),
    refusals: counter("refused_deliveries", "Deliveries that gave no event", ["source", "status"]),
    runs: counter("runs", "Runs that ended", ["status"]),
    steps: counter("steps", "Steps that ended", ["action", "status"]),
  };
  // Prometheus sees no increase in a series that begins at 1, so those that alerts watch begin at 0.
  metrics.runs.inc({ status: "failed" }, 0);
  return metrics;
}

/** Makes the refusals of each source begin at 0 too. */
export function watchSources(
  { refusals }: Metrics,
  eventTypes: ReadonlyMap<string, EventType>,
  trackers?: KnownTrackers,
): void {
  const mapped = [...eventTypes.values()].flatMap(({ mappings }) => mappings.map(({ source }) => source));
  for (const source of new Set([API_SOURCE, ...forgeRoutes(trackers), ...mapped])) {
    for (const status of [401, 503]) refusals.inc({ source, status }, 0);
  }
}
