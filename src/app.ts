/** Builds the parts that a process's roles need, hands them their dependencies, and takes them down in reverse. */

import type { FastifyPluginAsync } from "fastify";
import { createReadiness, type Probes } from "./api/readiness.ts";
import { createServer } from "./api/server.ts";
import type { Bus } from "./ingest/bus/bus.ts";
import { openBus } from "./ingest/bus/patient.ts";
import type { IngestOptions } from "./ingest/http.ts";
import { type WebhookOptions, webhookRoutes } from "./ingest/webhooks.ts";
import { messageOf, UserError } from "./language/errors.ts";
import type { EventEnvelope, EventType } from "./language/event.ts";
import { readVocabulary } from "./language/workspace.ts";
import type { Logger } from "./log.ts";
import { startLoop } from "./loop.ts";
import { createMetrics, type Metrics } from "./metrics.ts";
import { startRedeliveries } from "./operations/redeliveries.ts";
import { patiently } from "./patiently.ts";
import { createRedactor } from "./redact.ts";
import type { Role } from "./roles.ts";
import { startRouter } from "./routing/router.ts";
import { addScheduleMetrics } from "./routing/schedules/metrics.ts";
import { startAlerts } from "./routing/schedules/service.ts";
import type { RunServices } from "./run/services.ts";
import type { RunningWorker } from "./run/worker.ts";
import type { Settings } from "./settings.ts";
import { createCatalogues } from "./store/catalogue.ts";
import { createDatabase, migrate } from "./store/database.ts";
import { createRefusalLog } from "./store/deliveries.ts";
import { sendToRouter } from "./store/events.ts";
import { startPruning } from "./store/prune.ts";
import type { CatalogueStore } from "./store/sync/revise.ts";
import { configureForges, configureSinks } from "./trackers/configure.ts";

export interface AppOptions {
  /** With the addresses of the servers that its roles need and the generated secrets filled in. */
  settings: Settings & { DATABASE_URL: string; NATS_URL: string; TEMPORAL_ADDRESS: string };
  roles: Role[];
  log: Logger;
  /** Ends the wait for a server that is away. */
  stopping: AbortSignal;
  /** Runs once the database is migrated, before any work is taken. */
  prepare?(store: CatalogueStore): Promise<void>;
}

export interface App {
  store: CatalogueStore;
  /** Rejects when a part breaks down for good. */
  broken: Promise<never>;
  /** Stops taking work, lets what is under way end, and closes everything. */
  stop(): Promise<void>;
}

/** What the roles of one process share. */
interface Parts extends CatalogueStore {
  settings: AppOptions["settings"];
  log: Logger;
  metrics: Metrics;
  /** Registers how to take down something that was just started. */
  onStop(cleanup: () => Promise<unknown>): void;
}

export async function startApp(options: AppOptions): Promise<App> {
  const { settings, log } = options;
  const cleanups: (() => Promise<unknown>)[] = [];
  async function stop(): Promise<void> {
    for (const cleanup of cleanups.splice(0).reverse()) {
      await cleanup().catch((error: unknown) => log.warn(`Not stopped cleanly: ${messageOf(error)}`));
    }
  }

  const db = createDatabase(settings.DATABASE_URL);
  const store = { db, catalogues: createCatalogues(db) };
  const parts: Parts = {
    ...store,
    settings,
    log,
    metrics: createMetrics(),
    onStop: (cleanup) => cleanups.push(cleanup),
  };
  parts.onStop(() => db.$disconnect());
  try {
    const worker = await startRoles(parts, options);
    const never = new Promise<never>(() => {});
    return { store, stop, broken: worker?.running.then(() => never) ?? never };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Waits for the servers that are away. Deliveries are taken meanwhile, since no forge sends one twice by itself. */
async function startRoles(parts: Parts, options: AppOptions): Promise<RunningWorker | undefined> {
  const { db, log, onStop } = parts;
  const { settings, roles, prepare, stopping: signal } = options;
  const has = (role: Role): boolean => roles.includes(role);
  let worker: RunningWorker | undefined;
  let prepared = false;

  const bus = has("ingest") || has("router") || has("api") ? await openBus(settings, log) : undefined;
  if (bus) onStop(() => bus.close());
  let serving: Promise<void> | undefined;
  const serveOnce = (): Promise<void> => {
    serving ??= serve(parts, roles, bus, {
      Postgres: () => (prepared ? db.$queryRaw`SELECT 1` : Promise.reject()),
      NATS: bus?.backlog,
      Temporal: () => worker?.client.workflowService.getSystemInfo({}) ?? Promise.reject(),
    });
    return serving;
  };

  if (prepare || roles.some((role) => role !== "ingest")) {
    await patiently(() => migrate(db, settings.DATABASE_URL), { log, signal, onAway: serveOnce });
    await prepare?.(parts);
    addScheduleMetrics(parts.metrics.registry, db);
  } else {
    await migrate(db, settings.DATABASE_URL).catch((error: unknown) => {
      log.warn(`Receiving without Postgres: ${messageOf(error)}`);
    });
  }
  prepared = true;

  if (bus && has("router")) {
    onStop(startRouter({ ...parts, bus, onRuns: () => worker?.nudge() }).stop);
    onStop(startAlerts(parts, log).stop);
    onStop(startPruning(db, settings, log).stop);
  }
  await serveOnce();
  if (has("ingest")) onStop(startRedeliveries(db, settings, log).stop);
  if (has("worker")) {
    const { withTemporal } = await import("./run/temporal.ts");
    await patiently(() => withTemporal(settings, settings.TEMPORAL_ADDRESS, async () => {}), { log, signal });
    worker = await startWorkerRole(parts);
  }
  return worker;
}

async function serve(parts: Parts, roles: Role[], bus: Bus | undefined, probes: Probes): Promise<void> {
  const { db, catalogues, settings, log, onStop } = parts;
  const store = { db, catalogues };
  const plugins: FastifyPluginAsync[] = [];
  const serves = roles.includes("ingest") || roles.includes("api");
  if (bus && serves) {
    const intake = await startIntake(parts, bus);
    if (roles.includes("ingest")) plugins.push(webhookRoutes(startIngestRole(parts, intake)));
    if (roles.includes("api")) {
      const { apiRoutes } = await import("./api/plugin.ts");
      plugins.push(apiRoutes({ store, settings }, intake));
    }
  }

  const obstacles = createReadiness(roles, probes);
  const server = createServer({ log, redact: createRedactor(settings.variables), obstacles }, plugins);
  onStop(() => server.close());
  await server.ready();
  // Several workers or routers can share a machine: they serve health checks and metrics only when given a port.
  if (!serves && !settings.variables.PORT) return;
  await server.listen({ host: settings.HOST, port: settings.PORT }).catch((cause: unknown) => {
    const message = `Cannot listen on ${settings.HOST}:${settings.PORT} (${messageOf(cause)}). Set another PORT.`;
    if (serves) throw new UserError(message, "failed", { cause });
    log.warn(message);
  });
}

async function startWorkerRole({ onStop, ...parts }: Parts): Promise<RunningWorker> {
  const { settings } = parts;
  const services: RunServices = {
    ...parts,
    timeoutMs: settings.TRACKER_TIMEOUT_SECONDS * 1000,
    sinks: new Map(configureSinks(settings).map((sink) => [sink.name, sink])),
    forges: configureForges(settings),
  };
  // Temporal's worker is large, and the other roles have no use for it.
  const { startWorker } = await import("./run/worker.ts");
  const worker = await startWorker(services, settings.TEMPORAL_ADDRESS);
  onStop(worker.stop);
  return worker;
}

const CATALOGUE_POLL_MS = 200;

/** Taking an event in needs either NATS or Postgres. It holds the event types in memory, from files until a sync is seen. */
async function startIntake({ db, catalogues, settings, log, onStop }: Parts, bus: Bus): Promise<IngestOptions> {
  let eventTypes: ReadonlyMap<string, EventType> = readVocabulary(settings).eventTypes;
  async function followCatalogue(): Promise<void> {
    const catalogue = await catalogues.latest();
    if (catalogue.revision > 0) eventTypes = catalogue.eventTypes;
  }
  await followCatalogue().catch(() => {});
  onStop(startLoop("Following the catalogue", CATALOGUE_POLL_MS, log, followCatalogue).stop);

  const keepInPostgres = (envelope: EventEnvelope): Promise<void> =>
    sendToRouter(db, { envelope, chain: [] }).catch((error: unknown) => {
      log.error({ err: error, event: envelope.id }, "An event could not be stored");
      throw new Error("neither NATS nor Postgres took it");
    });
  return {
    eventTypes: () => eventTypes,
    publish: (envelope) => bus.publish(envelope).catch(() => keepInPostgres(envelope)),
  };
}

function startIngestRole({ db, settings, log, metrics, onStop }: Parts, intake: IngestOptions): WebhookOptions {
  const refusals = createRefusalLog(db);
  onStop(refusals.flush);
  onStop(startLoop("Recording refused deliveries", 250, log, refusals.flush).stop);

  return {
    ...intake,
    variables: settings.variables,
    onRefused(refused) {
      metrics.refusals.inc({ source: refused.source, status: refused.status });
      refusals.add(refused);
    },
  };
}
