/** What this process has done. The figures of the whole service are read when they are scraped: see api/scrape.ts. */
import { Counter, Registry } from "prom-client";

export interface Metrics {
  registry: Registry;
  accepted: Counter<"stored_in">;
  events: Counter<"result">;
  refusals: Counter<"source" | "status">;
  runs: Counter<"status">;
  steps: Counter<"action" | "status">;
}

export function createMetrics(): Metrics {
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
  for (const source of ["gitea", "forgejo", "github"]) {
    for (const status of [401, 503]) metrics.refusals.inc({ source, status }, 0);
  }
  return metrics;
}
