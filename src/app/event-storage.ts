/** Where an event is put before its sender gets 202: in NATS, or in the outbox in Postgres. */
import { inBatches } from "../common/batches.ts";
import { within } from "../common/deadline.ts";
import { NotReady } from "../common/errors.ts";
import type { Bus } from "../ingest/bus/bus.ts";
import type { EventEnvelope } from "../language/event.ts";
import { syncFolder } from "../local-servers/disk.ts";
import { asJson, type Database } from "../store/database.ts";
import { notReadyIn } from "../store/writable.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";

interface StorageParts {
  db: Database;
  bus: Bus;
  log: Logger;
  metrics: Metrics;
  /** Brings the tables up to this release, unless that is done. */
  migrateOnce(): Promise<void>;
  /** Wakes this process's router, which gets no notification from Postgres behind a pooler in transaction mode. */
  onOutbox(): void;
  /** The files of a managed NATS that acknowledges an event before it is on disk. */
  unsyncedFolder?: string;
}

type Backend = "nats" | "postgres";

export interface EventStorage {
  /** Resolves once the envelope is stored. */
  publish(envelope: EventEnvelope): Promise<void>;
  /** Throws the NotReady with which this server has just refused an event. A health check alone may not meet it. */
  requireNoRefusal(backend: Backend): void;
}

const BATCH = 500;
/** Leaves NATS some of the five seconds that Gitea waits. */
const POSTGRES_MS = 2500;
/** A refusal expires, because a process that is not ready may get no further delivery that would clear it. */
const REFUSAL_COUNTS_MS = 15_000;

export function createEventStorage(parts: StorageParts): EventStorage {
  const { db, bus, log, metrics, migrateOnce, onOutbox, unsyncedFolder } = parts;
  const refusals = new Map<Backend, { notReady: NotReady; at: number }>();

  const toOutbox = inBatches({ largest: BATCH }, async (envelopes: EventEnvelope[]): Promise<undefined> => {
    // If the migration fails, the outbox table may exist all the same.
    await migrateOnce().catch(() => {});
    await db.outboxEvent.createMany({ data: envelopes.map((envelope) => ({ envelope: asJson(envelope), chain: [] })) });
    onOutbox();
  });

  const writers: Record<Backend, (envelopes: EventEnvelope[]) => Promise<unknown>> = {
    postgres: (envelopes) => Promise.all(envelopes.map(toOutbox)),
    async nats(envelopes) {
      await Promise.all(envelopes.map(bus.publish));
      if (unsyncedFolder) await syncFolder(unsyncedFolder);
    },
  };

  /** Gives the first of the backends that took the envelopes. */
  async function store(envelopes: EventEnvelope[], backends: Backend[]): Promise<Backend> {
    let failure: unknown;
    for (const backend of backends) {
      try {
        const writing = writers[backend](envelopes);
        await (backend === "postgres" && backend === backends[0] && bus.ready()
          ? within(POSTGRES_MS, writing)
          : writing);
        // Once one server takes events, the refusals of its fallbacks no longer matter either.
        for (const cleared of backends.slice(backends.indexOf(backend))) refusals.delete(cleared);
        metrics.accepted.inc({ stored_in: backend }, envelopes.length);
        return backend;
      } catch (error) {
        failure = error;
        const notReady = error instanceof NotReady ? error : notReadyIn(error);
        if (notReady) refusals.set(backend, { notReady, at: performance.now() });
      }
    }
    log.error({ err: failure, event: envelopes[0]?.id }, "An event could not be stored");
    // The sender is shown this message.
    const causes = backends.flatMap((backend) => refusalOf(backend)?.message ?? []);
    throw new Error(["neither NATS nor Postgres took it", ...causes].join("; "));
  }

  function refusalOf(backend: Backend): NotReady | undefined {
    const refusal = refusals.get(backend);
    return refusal && performance.now() - refusal.at < REFUSAL_COUNTS_MS ? refusal.notReady : undefined;
  }

  /** While NATS holds events, later ones follow them there, so that none overtakes another. */
  let natsMayHoldEvents = true;
  const postgresFirst = inBatches({ largest: BATCH }, async (envelopes: EventEnvelope[]): Promise<undefined> => {
    natsMayHoldEvents &&= (await within(1000, bus.backlog()).catch(() => 0)) > 0;
    const backend = await store(envelopes, natsMayHoldEvents ? ["nats", "postgres"] : ["postgres", "nats"]);
    natsMayHoldEvents = backend === "nats";
  });

  return {
    publish: unsyncedFolder ? postgresFirst : async (envelope) => void (await store([envelope], ["nats", "postgres"])),
    requireNoRefusal(backend) {
      const notReady = refusalOf(backend);
      if (notReady) throw notReady;
    },
  };
}
