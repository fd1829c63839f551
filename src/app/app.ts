/** Builds the parts that a process's roles need, hands them their dependencies, and takes them down in reverse. */

import { shared } from "../common/deadline.ts";
import { HOUR } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import { type Loop, startLoop } from "../common/loop.ts";
import { retryUntilAvailable } from "../common/retry.ts";
import type { Role } from "../config/roles.ts";
import { startPruning } from "../engine/upkeep/prune.ts";
import { startReaders } from "../event-sources/supervisor.ts";
import { openBus } from "../ingest/bus/open.ts";
import type { Servers } from "../local-servers/index.ts";
import { generatedSigningSecret } from "../local-servers/secrets.ts";
import { recordTrackers } from "../operations/named-trackers.ts";
import { followRepositories } from "../operations/repositories/follow.ts";
import { startRouter } from "../routing/router.ts";
import { startAlerts } from "../routing/schedules/service.ts";
import { createCatalogues } from "../store/catalogue.ts";
import { createDatabase, migrate, reasonOf } from "../store/database.ts";
import { whilePostgresAnswers } from "../store/drain.ts";
import { backfillEvents } from "../store/event-search.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { Logger } from "../telemetry/log.ts";
import { createMetrics } from "../telemetry/metrics.ts";
import { configureForges, configureSinks, startCatchUp } from "../trackers/configure.ts";
import { WorkerIdentity } from "../worker/capabilities/identity.ts";
import { recordSetup } from "../worker/capabilities/setup.ts";
import type { RunServices } from "../worker/services.ts";
import type { RunningWorker } from "../worker/worker.ts";
import type { Parts, Stage } from "./parts.ts";
import { serve } from "./serve.ts";

export interface AppOptions {
  settings: Parts["settings"];
  roles: Role[];
  /** Those that its worker serves. Default: all. */
  capabilities?: string[];
  log: Logger;
  /** Ends the wait for a server that is away. */
  stopping: AbortSignal;
  /** The first try to reach the worker's Temporal, which rejects when that refuses us or cannot be started. */
  temporal?: Promise<{ arrival: Promise<Omit<Servers<"temporal">, "release">> }>;
  /** The files of a managed NATS that acknowledges an event before it is on disk. */
  unsyncedFolder?: string;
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

export async function startApp(options: AppOptions): Promise<App> {
  const { settings, log } = options;
  const cleanups: (() => Promise<unknown>)[] = [];
  async function stop(): Promise<void> {
    for (const cleanup of cleanups.splice(0).reverse()) {
      await cleanup().catch((error: unknown) => log.warn(`Not stopped cleanly: ${reasonOf(error)}`));
    }
  }

  const db = createDatabase(settings.DATABASE_URL);
  const store = { db, catalogues: createCatalogues(db, settings.knownTrackers) };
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

/**
 * Listens first, since no forge sends a delivery twice by itself. It migrates and syncs only when it has the port and no
 * server has refused it, so that a start that fails changes nothing. For a server that is away, it waits.
 */
async function startRoles(parts: Parts, options: AppOptions): Promise<RunningWorker | undefined> {
  const { db, log } = parts;
  const awaitDrain = whilePostgresAnswers(db);
  // `serve` does without this: a delivery that is under way can still be stored in NATS.
  const onStop: Parts["onStop"] = (cleanup) => parts.onStop(() => awaitDrain(cleanup()));
  const { settings, roles, prepare, stopping: signal } = options;
  const has = (role: Role): boolean => roles.includes(role);
  let worker: RunningWorker | undefined;
  let router: Loop | undefined;
  let stage: Stage = "listening";
  const migrateOnce = shared(async () => {
    if (stage !== "listening") return;
    await migrate(db, settings.DATABASE_URL);
    stage = "migrated";
  });

  const bus = has("ingest") || has("router") || has("api") ? await openBus(settings, log) : undefined;
  if (bus) onStop(() => bus.close());
  await serve(parts, {
    roles,
    bus,
    migrateOnce,
    unsyncedFolder: options.unsyncedFolder,
    syncs: prepare !== undefined,
    stage: () => stage,
    onOutbox: () => router?.nudge(),
    probeTemporal: () => worker?.client.workflowService.getSystemInfo({}),
  });

  const temporal = await options.temporal;
  if (prepare || roles.some((role) => role !== "ingest")) {
    await retryUntilAvailable(migrateOnce, { log, signal });
    await recordTrackers(db, settings, has("ingest"));
    await prepare?.(parts);
    await recordSetup(db, settings, has("worker") && !isSpecialist(options) ? "worker" : "other");
  } else {
    await migrateOnce().catch((error: unknown) => log.warn(`Receiving without Postgres: ${messageOf(error)}`));
    if (stage !== "listening") await recordTrackers(db, settings, true);
  }
  stage = "prepared";

  if (bus && has("router")) {
    router = startRouter({ ...parts, bus, onRuns: () => worker?.nudge() });
    onStop(router.stop);
    onStop(startAlerts(parts, log).stop);
    onStop(followRepositories(parts, settings, log).stop);
    onStop(startPruning(db, settings, log).stop);
    onStop(startLoop("Indexing earlier events", HOUR, log, () => backfillEvents(db)).stop);
  }
  if (bus && has("ingest")) onStop(startCatchUp({ ...parts, backlog: () => bus.backlog() }).stop);
  if (has("ingest")) onStop(startReaders({ ...parts, onOutbox: () => router?.nudge() }).stop);
  if (has("worker")) {
    const { answerHealthRequests } = await import("../operations/doctor/kept.ts");
    onStop((await answerHealthRequests(parts, settings, log, { specialist: isSpecialist(options) })).stop);
  }
  if (temporal) {
    const { temporalAddress, temporalUiUrl } = await temporal.arrival;
    settings.TEMPORAL_UI_URL = temporalUiUrl;
    // It may have gone again while Postgres was awaited.
    const { requireNamespace } = await import("../worker/temporal.ts");
    await retryUntilAvailable(() => requireNamespace(settings, temporalAddress), { log, signal });
    worker = await startWorkerRole({ ...parts, onStop }, temporalAddress, options);
  }
  return worker;
}

/** A process that is there for its capabilities alone, and may lack what ordinary runs need. */
function isSpecialist({ roles, capabilities }: AppOptions): boolean {
  return capabilities !== undefined && roles.length === 1;
}

async function startWorkerRole(
  { onStop, ...parts }: Parts,
  address: string,
  options: AppOptions,
): Promise<RunningWorker> {
  const { settings } = parts;
  const services: RunServices = {
    ...parts,
    timeoutMs: settings.TRACKER_TIMEOUT_SECONDS * 1000,
    sinks: new Map(configureSinks(settings).map((sink) => [sink.name, sink])),
    forges: configureForges(settings),
    worker: new WorkerIdentity(options.capabilities),
    generatedSigningSecret: () => generatedSigningSecret(settings),
  };
  // Temporal's worker is large, and the other roles have no use for it.
  const { startWorker } = await import("../worker/worker.ts");
  const worker = await startWorker(services, address, { specialist: isSpecialist(options) });
  onStop(worker.stop);
  return worker;
}
