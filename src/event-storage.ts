/** Where an event is put before its sender gets 202: in NATS, or in the outbox in Postgres. */
import { inBatches } from "./batches.ts";
import { within } from "./deadline.ts";
import type { Bus } from "./ingest/bus/bus.ts";
import type { EventEnvelope } from "./language/event.ts";
import type { Logger } from "./log.ts";
import type { Metrics } from "./metrics.ts";
import { Obstacle } from "./obstacle.ts";
import { syncFolder } from "./services/disk.ts";
import { asJson, type Database } from "./store/database.ts";
import { obstacleIn } from "./store/writable.ts";

interface StorageParts {
  db: Database;
  bus: Bus;
  log: Logger;
  metrics: Metrics;
  /** Brings the tables up to this release, unless that is done. */
  migrateOnce(): Promise<void>;
  /** The files of a managed NATS that acknowledges an event before it is on disk. */
  unsyncedFolder?: string;
}

type Place = "nats" | "postgres";

export interface EventStorage {
  /** Resolves once the envelope is stored. */
  publish(envelope: EventEnvelope): Promise<void>;
  /** Throws the Obstacle for which this server has just refused an event. A probe may not meet it. */
  requireNoRefusal(place: Place): void;
}

const BATCH = 500;
/** Leaves NATS some of the five seconds that Gitea waits. */
const POSTGRES_MS = 2500;
/** Not for good, since a process that is not ready may get no delivery that would prove it well again. */
const REFUSAL_COUNTS_MS = 15_000;

export function createEventStorage({ db, bus, log, metrics, migrateOnce, unsyncedFolder }: StorageParts): EventStorage {
  const refusals = new Map<Place, { obstacle: Obstacle; at: number }>();

  const toOutbox = inBatches(BATCH, async (envelopes: EventEnvelope[]) => {
    // The outbox may be there all the same.
    await migrateOnce().catch(() => {});
    await db.outboxEvent.createMany({ data: envelopes.map((envelope) => ({ envelope: asJson(envelope), chain: [] })) });
    if (unsyncedFolder) bus.ring();
  });

  const writers: Record<Place, (envelopes: EventEnvelope[]) => Promise<unknown>> = {
    postgres: (envelopes) => Promise.all(envelopes.map(toOutbox)),
    async nats(envelopes) {
      await Promise.all(envelopes.map(bus.publish));
      if (unsyncedFolder) await syncFolder(unsyncedFolder);
    },
  };

  /** Gives the first of the places that took the envelopes. */
  async function store(envelopes: EventEnvelope[], places: Place[]): Promise<Place> {
    let failure: unknown;
    for (const place of places) {
      try {
        const writing = writers[place](envelopes);
        await (place === "postgres" && place === places[0] && bus.ready() ? within(POSTGRES_MS, writing) : writing);
        // What a later place has refused no longer matters either.
        for (const well of places.slice(places.indexOf(place))) refusals.delete(well);
        metrics.accepted.inc({ stored_in: place }, envelopes.length);
        return place;
      } catch (error) {
        failure = error;
        const obstacle = error instanceof Obstacle ? error : obstacleIn(error);
        if (obstacle) refusals.set(place, { obstacle, at: performance.now() });
      }
    }
    log.error({ err: failure, event: envelopes[0]?.id }, "An event could not be stored");
    // The sender is shown this message.
    const causes = places.flatMap((place) => refusalOf(place)?.message ?? []);
    throw new Error(["neither NATS nor Postgres took it", ...causes].join("; "));
  }

  function refusalOf(place: Place): Obstacle | undefined {
    const refusal = refusals.get(place);
    return refusal && performance.now() - refusal.at < REFUSAL_COUNTS_MS ? refusal.obstacle : undefined;
  }

  /** While NATS holds events, later ones follow them there, so that none overtakes another. */
  let natsMayHoldEvents = true;
  const postgresFirst = inBatches(BATCH, async (envelopes: EventEnvelope[]) => {
    natsMayHoldEvents &&= (await within(1000, bus.backlog()).catch(() => 0)) > 0;
    const place = await store(envelopes, natsMayHoldEvents ? ["nats", "postgres"] : ["postgres", "nats"]);
    natsMayHoldEvents = place === "nats";
  });

  return {
    publish: unsyncedFolder ? postgresFirst : async (envelope) => void (await store([envelope], ["nats", "postgres"])),
    requireNoRefusal(place) {
      const obstacle = refusalOf(place);
      if (obstacle) throw obstacle;
    },
  };
}
