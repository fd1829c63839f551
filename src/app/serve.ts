/** The HTTP side of a process: which routes its roles get, and what those are handed. */
import { once } from "node:events";
import { createServer as createNetServer } from "node:net";
import type { FastifyPluginAsync } from "fastify";
import { requireToken } from "../api/access.ts";
import { createReadiness } from "../api/readiness.ts";
import { metricsRoute } from "../api/scrape.ts";
import { createServer } from "../api/server.ts";
import { messageOf, NotReady, UserError } from "../common/errors.ts";
import { startLoop } from "../common/loop.ts";
import type { Role } from "../config/roles.ts";
import type { Settings } from "../config/settings.ts";
import type { Bus } from "../ingest/bus/bus.ts";
import type { IngestOptions } from "../ingest/http.ts";
import { type WebhookOptions, webhookRoutes } from "../ingest/webhooks.ts";
import { FULL_BYTES } from "../local-servers/disk.ts";
import { roomForServers, serversFor } from "../local-servers/index.ts";
import { type Overview, overview } from "../operations/overview.ts";
import { createRefusalLog } from "../store/deliveries.ts";
import { createContactLog } from "../store/watches.ts";
import { requireWritable } from "../store/writable.ts";
import { API_SOURCE, type Metrics } from "../telemetry/metrics.ts";
import { createRedactor } from "../telemetry/redact.ts";
import { createEventStorage, type EventStorage } from "./event-storage.ts";
import { followEventTypes } from "./event-types.ts";
import type { Parts, Progress } from "./parts.ts";

interface Serving extends Progress {
  roles: Role[];
  bus?: Bus;
  unsyncedFolder?: string;
  migrateOnce(): Promise<void>;
  /** Wakes this process's router, also where Postgres's notifications do not arrive. */
  onOutbox(): void;
  /** Undefined while there is no worker. */
  probeTemporal(): Promise<unknown> | undefined;
}

const takesEvents = (roles: Role[]): boolean => roles.includes("ingest") || roles.includes("api");

function cannotListen({ HOST, PORT }: Settings, cause: unknown): UserError {
  const cure = "If it is not activity-core that runs there already, set another PORT.";
  return new UserError(`Cannot listen on ${HOST}:${PORT} (${messageOf(cause)}). ${cure}`, "failed", { cause });
}

export async function requireFreePort(settings: Settings, roles: Role[]): Promise<void> {
  if (!takesEvents(roles)) return;
  const probe = createNetServer((socket) => socket.destroy()).listen(settings.PORT, settings.HOST);
  await once(probe, "listening").catch((cause: unknown) => Promise.reject(cannotListen(settings, cause)));
  await once(probe.close(), "close");
}

export async function serve(parts: Parts, serving: Serving): Promise<void> {
  const { db, catalogues, settings, log, metrics, onStop } = parts;
  const { roles, bus } = serving;
  const store = { db, catalogues };
  const storage = bus && createEventStorage({ ...parts, ...serving, bus });
  const whyNotReady = readinessProblems(parts, serving, storage);
  const readOverview = (): Promise<Overview> => overview(store, bus);
  const plugins: FastifyPluginAsync[] = [
    metricsRoute({
      registry: metrics.registry,
      requireToken: requireToken(store, settings.variables),
      whyNotReady,
      overview: roles.some((role) => role !== "ingest") ? readOverview : undefined,
    }),
  ];
  const serves = takesEvents(roles);
  if (storage && bus && serves) {
    const intake = { eventTypes: await followEventTypes(parts, serving), publish: storage.publish };
    if (roles.includes("ingest")) plugins.push(webhookRoutes(startIngestRole(parts, intake)));
    if (roles.includes("api")) {
      const { createHealth } = await import("../operations/doctor/service.ts");
      const health = createHealth(store, settings, whyNotReady);
      const { apiRoutes } = await import("../api/plugin.ts");
      plugins.push(countingRefusals(metrics, apiRoutes({ store, settings, overview: readOverview, health }, intake)));
      const { consoleRoutes } = await import("../console/plugin.ts");
      plugins.push(consoleRoutes({ store, settings, log, bus, health }));
    }
  }

  const server = createServer({ log, redact: createRedactor(settings.variables), whyNotReady }, plugins);
  onStop(() => server.close());
  await server.ready();
  // Several workers or routers can share a machine: they serve health checks and metrics only when given a port.
  if (!serves && !settings.variables.PORT) return;
  await server.listen({ host: settings.HOST, port: settings.PORT }).catch((cause: unknown) => {
    if (serves) throw cannotListen(settings, cause);
    log.warn(cannotListen(settings, cause).message);
  });
}

function countingRefusals(metrics: Metrics, api: FastifyPluginAsync): FastifyPluginAsync {
  return async (app) => {
    app.addHook("onResponse", async ({ method, routeOptions }, { statusCode: status }) => {
      const isEvent = method === "POST" && routeOptions.url === API_SOURCE;
      if (isEvent && status >= 400) metrics.refusals.inc({ source: API_SOURCE, status });
    });
    await app.register(api);
  };
}

function readinessProblems({ db, settings }: Parts, serving: Serving, storage?: EventStorage): () => Promise<string[]> {
  const { roles, bus, stage, probeTemporal } = serving;
  const ofServers = createReadiness(roles, {
    async Postgres() {
      storage?.requireNoRefusal("postgres");
      await requireWritable(db);
    },
    async NATS() {
      storage?.requireNoRefusal("nats");
      await bus?.check();
    },
    Temporal: () => probeTemporal() ?? Promise.reject(new NotReady("the worker is waiting for Temporal")),
  });
  return async () => {
    const isFull = roomForServers(settings, serversFor(roles)) < FULL_BYTES;
    const problems = [...(isFull ? ["the disk of the data folder is full"] : []), ...(await ofServers())];
    return problems.length === 0 && stage() !== "prepared" ? ["it is still starting"] : problems;
  };
}

function startIngestRole({ db, settings, log, metrics, onStop }: Parts, intake: IngestOptions): WebhookOptions {
  const refusals = createRefusalLog(db);
  onStop(refusals.flush);
  onStop(startLoop("Recording refused deliveries", 250, log, refusals.flush).stop);
  const contacts = createContactLog(db);
  onStop(contacts.flush);
  onStop(startLoop("Recording who sends webhooks", 250, log, contacts.flush).stop);

  return {
    ...intake,
    variables: settings.variables,
    trackers: settings.knownTrackers,
    onHook: contacts.add,
    onRefused(refused) {
      metrics.refusals.inc({ source: refused.source, status: refused.status });
      refusals.add(refused);
    },
  };
}
