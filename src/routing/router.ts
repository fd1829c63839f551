/** The router role: takes events from the bus and from the outbox in Postgres, and parks what it cannot route. */

import { type Loop, startLoop, stopTogether } from "../common/loop.ts";
import type { Bus } from "../ingest/bus/bus.ts";
import { type BusMessage, checkedEnvelope } from "../ingest/bus/message.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import { type Queries, reasonOf } from "../store/database.ts";
import type { ArrivingEvent } from "../store/events.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { Logger } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { hasReleased, holdEvents, takeReleased } from "./held.ts";
import { type Parked, routeApart } from "./parked.ts";
import { beginRouting, routeEvents } from "./route.ts";
import { startEndingWaits } from "./waits.ts";

export interface RouterParts extends CatalogueStore {
  bus: Bus;
  log: Logger;
  metrics: Metrics;
  /** Called when there are new runs. */
  onRuns(): void;
}

const OUTBOX_POLL_MS = 250;
const HELD_POLL_MS = 500;
const OUTBOX_BATCH = 250;
/** A batch ends with the envelope that takes it past this. */
const OUTBOX_BYTES = 4 * 1024 * 1024;

interface Batch {
  events: ArrivingEvent[];
  /** The messages that are no events. */
  invalid: Parked[];
}

type Take = (tx: Queries, catalogue: StoredCatalogue) => Batch | Promise<Batch>;

export function startRouter({ db, catalogues, bus, log, metrics, onRuns }: RouterParts): Loop {
  async function attempt(take: Take, how: "together" | "apart"): Promise<void> {
    const { taken, stored, echoes, runs, parked, cancelFailures } = await db.$transaction(async (tx) => {
      const catalogue = await beginRouting(tx, catalogues);
      // An event is stamped for good, so none is stored before there is a catalogue to stamp it with.
      if (catalogue.revision === 0) throw new Error("Nothing has been synced yet. Run `activity-core sync`.");
      const { events, invalid } = await take(tx, catalogue);
      const { failed, ...routed } =
        how === "apart"
          ? await routeApart(tx, catalogue, events)
          : { ...(await routeEvents(tx, catalogue, events)), failed: [] };
      const parked = [...invalid, ...failed];
      if (parked.length > 0) await tx.parkedMessage.createMany({ data: parked, skipDuplicates: true });
      return { ...routed, taken: events.length - failed.length, parked };
    });
    metrics.events.inc({ result: "new" }, stored - echoes);
    metrics.events.inc({ result: "echo" }, echoes);
    metrics.events.inc({ result: "repeat" }, taken - stored);
    for (const { id, reason } of parked) {
      metrics.events.inc({ result: "parked" });
      log.warn({ message: id }, `Parked a message, see \`activity-core parked\`: ${reason}`);
    }
    for (const { error, ...ids } of cancelFailures) log.warn(ids, `No wait was cancelled. ${error}`);
    for (const ids of runs) log.info(ids, "Queued a run");
    if (runs.length > 0) onRuns();
  }

  function route(take: Take): Promise<void> {
    return attempt(take, "together").catch(async (error: unknown) => {
      await attempt(take, "apart");
      log.warn(`A batch failed, and was routed event by event: ${reasonOf(error)}`);
    });
  }

  const consumer = bus.consume((messages) =>
    route(async (tx, catalogue) => {
      const { events, invalid } = readBatch(catalogue, messages);
      return { events: await holdEvents(tx, events), invalid };
    }),
  );
  async function routeOutbox(): Promise<boolean> {
    if (!(await db.outboxEvent.findFirst({ select: { seq: true } }))) return false;
    await route(async (tx) => ({ events: await holdEvents(tx, await takeFromOutbox(tx)), invalid: [] }));
    return true;
  }
  const outbox = startLoop("Routing the outbox", OUTBOX_POLL_MS, log, routeOutbox, db.changesTo("event_outbox"));
  async function routeHeld(): Promise<boolean> {
    if (!(await hasReleased(db))) return false;
    await route(async (tx) => ({ events: await takeReleased(tx), invalid: [] }));
    return true;
  }
  const held = startLoop("Routing held events", HELD_POLL_MS, log, routeHeld, db.changesTo("held_events"));

  return {
    ...stopTogether(consumer, outbox, held, startEndingWaits({ db, catalogues, bus, log })),
    nudge: outbox.nudge,
  };
}

function readBatch({ eventTypes }: StoredCatalogue, messages: BusMessage[]): Batch {
  const batch: Batch = { events: [], invalid: [] };
  for (const message of messages) {
    const read = checkedEnvelope(message, eventTypes);
    if ("envelope" in read)
      batch.events.push({ envelope: read.envelope, chain: [], received_at: new Date(message.timestamp) });
    else
      batch.invalid.push({ id: message.id, payload: message.text, reason: read.reason, parked_at: message.timestamp });
  }
  return batch;
}

export function takeFromOutbox(tx: Queries): Promise<ArrivingEvent[]> {
  return tx.$queryRaw<ArrivingEvent[]>`
    WITH oldest AS (
      SELECT seq, octet_length(envelope::text) AS bytes FROM event_outbox ORDER BY seq LIMIT ${OUTBOX_BATCH}
    ), batch AS (
      SELECT seq, sum(bytes) OVER (ORDER BY seq) - bytes AS before FROM oldest
    ), taken AS (
      DELETE FROM event_outbox WHERE seq = ANY(ARRAY(SELECT seq FROM batch WHERE before < ${OUTBOX_BYTES})) RETURNING *
    )
    SELECT envelope, chain, private_reads, received_at FROM taken ORDER BY seq`;
}
