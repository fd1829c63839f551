/** What this process has done. Figures about the whole service are read from Postgres when they are scraped. */
import { Counter, Registry } from "prom-client";

export interface Metrics {
  registry: Registry;
  events: Counter<"result">;
  refusals: Counter<"source" | "status">;
  runs: Counter<"status">;
  steps: Counter<"action" | "status">;
}

export function createMetrics(): Metrics {
  const registry = new Registry();
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name: `activity_${name}_total`, help, labelNames, registers: [registry] });
  return {
    registry,
    events: counter("events", "Events that the router took: new, repeat, echo or parked", ["result"]),
    refusals: counter("refused_deliveries", "Deliveries that gave no event", ["source", "status"]),
    runs: counter("runs", "Runs that ended", ["status"]),
    steps: counter("steps", "Steps that ended", ["action", "status"]),
  };
}
