/** `GET /metrics`: the process's counters, and the overview as gauges. */
import type { FastifyPluginAsync, onRequestAsyncHookHandler } from "fastify";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { shared, within } from "../common/deadline.ts";
import type { Overview } from "../operations/overview.ts";

export interface ScrapeParts {
  registry: Registry;
  requireToken: onRequestAsyncHookHandler;
  whyNotReady(): Promise<string[]>;
  /** Absent for a process that only receives. */
  overview?(): Promise<Overview>;
}

/** Well within Prometheus's default of 10 s. */
const OVERVIEW_MS = 4000;

const GAUGES: [name: string, help: string, read: (overview: Overview) => number | null][] = [
  ["bus_backlog", "Events in NATS that no router has finished with", ({ backlog }) => backlog.bus],
  ["outbox_backlog", "Events that wait for a router in Postgres", ({ backlog }) => backlog.outbox],
  ["source_backlog", "Changes that wait in the outboxes of table sources", ({ backlog }) => backlog.sources],
  ["sources_failing", "Table sources and polls that cannot be read", (all) => all.failing_sources.count],
  ["runs_due", "Runs that wait for a worker", ({ backlog }) => backlog.due_runs],
  ["oldest_due_run_seconds", "How long the oldest due run has waited", ({ backlog }) => backlog.oldest_due_seconds],
  ["worker_seen_seconds", "Time since a worker reached Temporal", (all) => all.worker_seen_seconds ?? Infinity],
  ["tasks_held", "Tasks that a cap holds until they are released", ({ tasks }) => tasks.held],
  ["tasks_waiting", "Tasks that wait for a tracker, a retry or their turn", ({ tasks }) => tasks.waiting],
  ["tasks_waiting_for_approval", "Tasks that wait for approval", ({ tasks }) => tasks.waiting_for_approval],
  ["tasks_failed", "Tasks that failed and were not retried", ({ tasks }) => tasks.failed],
  ["runs_failed", "Runs that failed and were not retried", (all) => all.failed_runs],
  ["approvals_pending", "Approvals that wait for a person", (all) => all.pending_approvals],
  ["waits_open", "Waits of rules that have not ended", (all) => all.open_waits],
  [
    "waits_held",
    "Open waits that are over a minute past their time",
    (all) => all.held_waits.reduce((sum, { count }) => sum + count, 0),
  ],
  ["events_held", "Events that have waited for their forge for over a minute", (all) => all.held_events?.count ?? 0],
  ["parked_messages", "Messages that were not valid events or could not be routed", (all) => all.parked],
  ["trackers_paused", "Trackers that are down, or have told us to wait", (all) => all.paused_trackers.length],
  ["definitions_broken", "Definitions whose file was refused at the last sync", (all) => all.broken_definitions.count],
  ["repositories_broken", "Repositories that cannot be fetched or have errors", (all) => all.broken_repositories.count],
  ["definitions_failing", "Active definitions whose last three runs failed", (all) => all.failing_definitions.count],
  ["schedules_overdue", "Schedules that have been due for over a minute", (all) => all.overdue_schedules.count],
];

export function metricsRoute({ registry, requireToken, whyNotReady, overview }: ScrapeParts): FastifyPluginAsync {
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });

  const scrape = shared(async () => {
    // A figure that cannot be read is left out, and the others are still given.
    const [problems, figures] = await Promise.all([
      whyNotReady(),
      overview && within(OVERVIEW_MS, overview()).catch(() => undefined),
    ]);
    const gauges = new Registry();
    const show = (name: string, help: string, value: number | null): void => {
      if (value !== null) new Gauge({ name: `activity_${name}`, help, registers: [gauges] }).set(value);
    };
    show("ready", "1 when this process can do the work of its roles", problems.length === 0 ? 1 : 0);
    if (figures) for (const [name, help, read] of GAUGES) show(name, help, read(figures));
    return Registry.merge([gauges, registry]).metrics();
  });

  return async (app) => {
    app.get("/metrics", { config: { scope: "read" }, onRequest: requireToken }, async (_request, reply) =>
      reply.type(registry.contentType).send(await scrape()),
    );
  };
}
