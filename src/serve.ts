/** The HTTP side of a process: which routes its roles get, and what those are handed. */
import type { FastifyPluginAsync } from "fastify";
import { requireToken } from "./api/access.ts";
import { createReadiness, type Probes } from "./api/readiness.ts";
import { metricsRoute } from "./api/scrape.ts";
import { createServer } from "./api/server.ts";
import type { Bus } from "./ingest/bus/bus.ts";
import type { IngestOptions } from "./ingest/http.ts";
import { type WebhookOptions, webhookRoutes } from "./ingest/webhooks.ts";
import { messageOf, UserError } from "./language/errors.ts";
import type { EventEnvelope, EventType } from "./language/event.ts";
import { readVocabulary } from "./language/workspace.ts";
import type { Logger } from "./log.ts";
import { startLoop } from "./loop.ts";
import type { Metrics } from "./metrics.ts";
import { type Overview, overview } from "./operations/overview.ts";
import { createRedactor } from "./redact.ts";
import type { Role } from "./roles.ts";
import type { Settings } from "./settings.ts";
import { createRefusalLog } from "./store/deliveries.ts";
import { sendToRouter } from "./store/events.ts";
import type { CatalogueStore } from "./store/sync/revise.ts";

/** What the roles of one process share. */
export interface Parts extends CatalogueStore {
  /** With the addresses of the servers that its roles need and the generated secrets filled in. */
  settings: Settings & { DATABASE_URL: string; NATS_URL: string; TEMPORAL_ADDRESS: string };
  log: Logger;
  metrics: Metrics;
  /** Registers how to take down something that was just started. */
  onStop(cleanup: () => Promise<unknown>): void;
}

export async function serve(parts: Parts, roles: Role[], bus: Bus | undefined, probes: Probes): Promise<void> {
  const { db, catalogues, settings, log, metrics, onStop } = parts;
  const store = { db, catalogues };
  const obstacles = createReadiness(roles, probes);
  const readOverview = (): Promise<Overview> => overview(store, bus);
  const plugins: FastifyPluginAsync[] = [
    metricsRoute({
      registry: metrics.registry,
      requireToken: requireToken(store, settings.variables),
      obstacles,
      overview: roles.some((role) => role !== "ingest") ? readOverview : undefined,
    }),
  ];
  const serves = roles.includes("ingest") || roles.includes("api");
  if (bus && serves) {
    const intake = await startIntake(parts, bus);
    if (roles.includes("ingest")) plugins.push(webhookRoutes(startIngestRole(parts, intake)));
    if (roles.includes("api")) {
      const { apiRoutes } = await import("./api/plugin.ts");
      plugins.push(apiRoutes({ store, settings, overview: readOverview }, intake));
      const { consoleRoutes } = await import("./console/plugin.ts");
      plugins.push(consoleRoutes({ store, settings, log, bus }));
    }
  }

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

const CATALOGUE_POLL_MS = 200;

/** Taking an event in needs either NATS or Postgres. It holds the event types in memory, from files until a sync is seen. */
async function startIntake(
  { db, catalogues, settings, log, metrics, onStop }: Parts,
  bus: Bus,
): Promise<IngestOptions> {
  let eventTypes: ReadonlyMap<string, EventType> = readVocabulary(settings).eventTypes;
  async function followCatalogue(): Promise<void> {
    const catalogue = await catalogues.latest();
    if (catalogue.revision > 0) eventTypes = catalogue.eventTypes;
  }
  await followCatalogue().catch(() => {});
  onStop(startLoop("Following the catalogue", CATALOGUE_POLL_MS, log, followCatalogue).stop);

  async function publish(envelope: EventEnvelope): Promise<void> {
    try {
      await bus.publish(envelope);
      metrics.accepted.inc({ stored_in: "nats" });
    } catch {
      await sendToRouter(db, { envelope, chain: [] }).catch((error: unknown) => {
        log.error({ err: error, event: envelope.id }, "An event could not be stored");
        // The sender is shown this message.
        throw new Error("neither NATS nor Postgres took it");
      });
      metrics.accepted.inc({ stored_in: "postgres" });
    }
  }
  return { eventTypes: () => eventTypes, publish };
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
