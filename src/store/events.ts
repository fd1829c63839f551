import type { EventEnvelope } from "../language/event.ts";
import { cleanJson, formatTimestamp } from "../language/events/values.ts";
import type { JsonObject } from "../language/json.ts";
import { asJson, type Queries } from "./database.ts";
import type { Event } from "./generated/client.ts";

/** An event on its way into the store. */
export interface ArrivingEvent {
  envelope: EventEnvelope;
  /** The definitions whose runs led to it, outermost first. */
  chain: string[];
  /** What the step that published it had read. The runs that it causes inherit that. */
  private_reads?: string[];
}

export interface NewEvent extends ArrivingEvent {
  seq: bigint;
}

/** Names an event as the cause of runs. */
export function causeIdOf(event: Pick<EventEnvelope, "id" | "publisher">): string {
  return `event ${event.publisher} ${event.id}`;
}

/** Stores the events that are new, in order, and gives those. Of a repeat, only the delivery id is kept. */
export async function storeEvents(tx: Queries, events: ArrivingEvent[], revision: number): Promise<NewEvent[]> {
  const rows = JSON.stringify(
    events.map(({ envelope, chain, private_reads = [] }) => ({ ...envelope, chain, private_reads })),
  );
  const stored = await tx.$queryRaw<{ seq: bigint; id: string; publisher: string }[]>`
    INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, delivery_id, chain,
                        private_reads, revision)
    SELECT id, publisher, type, version, timestamp, attributes, coalesce(incomplete, '{}'), delivery_id, chain,
           private_reads, ${revision}
    FROM json_to_recordset(${rows}::json) AS arriving(
      id text, publisher text, type text, version integer, timestamp timestamptz,
      attributes json, incomplete text[], delivery_id text, chain text[], private_reads text[])
    ON CONFLICT (id, publisher) DO NOTHING
    RETURNING seq, id, publisher`;

  const seqs = new Map(stored.map((row) => [causeIdOf(row), row.seq]));
  const fresh: NewEvent[] = [];
  const repeats: EventEnvelope[] = [];
  for (const event of events) {
    const seq = seqs.get(causeIdOf(event.envelope));
    seqs.delete(causeIdOf(event.envelope));
    if (seq !== undefined) fresh.push({ ...event, seq });
    else if (event.envelope.delivery_id) repeats.push(event.envelope);
  }
  if (repeats.length > 0) await noteRepeats(tx, repeats);
  return fresh;
}

async function noteRepeats(tx: Queries, repeats: EventEnvelope[]): Promise<void> {
  const rows = JSON.stringify(repeats.map(({ id, publisher, delivery_id }) => ({ id, publisher, delivery_id })));
  await tx.$executeRaw`
    INSERT INTO event_repeats (delivery_id, event_seq)
    SELECT repeat.delivery_id, events.seq
    FROM json_to_recordset(${rows}::json) AS repeat(id text, publisher text, delivery_id text)
    JOIN events USING (id, publisher)
    WHERE repeat.delivery_id IS DISTINCT FROM events.delivery_id
    ON CONFLICT DO NOTHING`;
}

export function envelopeOf(row: Event): EventEnvelope {
  return {
    id: row.id,
    type: row.type,
    version: row.version,
    publisher: row.publisher,
    timestamp: formatTimestamp(row.timestamp),
    attributes: (row.attributes ?? {}) as JsonObject,
    ...(row.delivery_id ? { delivery_id: row.delivery_id } : {}),
    ...(row.incomplete.length > 0 ? { incomplete: row.incomplete } : {}),
  };
}

/** Hands an event to the router through Postgres, so that it exists exactly if the transaction commits. */
export async function sendToRouter(queries: Queries, { envelope, ...origin }: ArrivingEvent): Promise<void> {
  await queries.outboxEvent.create({ data: { envelope: asJson(envelope), ...origin }, select: { seq: true } });
}

export interface BuiltInEvent {
  /** Says what it is about, so that raising it twice gives one event. */
  id: string;
  type: string;
  attributes: JsonObject;
  chain?: string[];
}

/** Raises one of the product's own events. */
export async function raiseEvent(queries: Queries, { chain = [], ...event }: BuiltInEvent): Promise<void> {
  const envelope = { ...event, version: 1, publisher: "activity-core", timestamp: new Date().toISOString() };
  // The outbox would take text that the router cannot store.
  await sendToRouter(queries, { envelope: cleanJson(envelope), chain });
}
