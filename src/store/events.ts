import type { JsonObject } from "../common/json.ts";
import { pick } from "../common/pick.ts";
import type { ActivityDefinition } from "../language/definition.ts";
import type { EventEnvelope } from "../language/event.ts";
import { cleanJson, formatTimestamp } from "../language/events/values.ts";
import type { Cause } from "../language/plan.ts";
import { isKeyed } from "../language/planning/repeats.ts";
import { asJson, type Queries } from "./database.ts";
import type { Event } from "./generated/client.ts";

/** An event on its way into the store. */
export interface ArrivingEvent {
  envelope: EventEnvelope;
  /** The definitions whose runs led to it, outermost first. */
  chain: string[];
  /** What the step that published or wrote it had read. The runs that it causes inherit that. */
  private_reads?: string[];
  /** When NATS or the outbox took it. By default now. */
  received_at?: Date;
}

export interface NewEvent extends ArrivingEvent {
  seq: bigint;
}

type CauseOfEvent = Pick<EventEnvelope, "id" | "publisher" | "cause" | "repeat">;

/** Names an event as the cause of runs. */
export function causeIdOf(event: CauseOfEvent): string {
  return sharedCauseIdOf(event.repeat ? { ...event, cause: undefined } : event);
}

/** The same for a report of a subject's state and for all its repeats. */
function sharedCauseIdOf({ id, publisher, cause }: CauseOfEvent): string {
  return `event ${publisher} ${cause ?? id}`;
}

/**
 * The cause under which the ledger keeps a rule's steps. When a sender repeats a state, a rule without a key gets the
 * cause of the first report, and so does not act twice.
 */
export function stepCauseId({ rules }: ActivityDefinition, rule: string, cause: Cause, runCauseId: string): string {
  const [first] = cause.kind === "event" && cause.events.every(({ repeat }) => repeat) ? cause.events : [];
  return first && !rules.some((one) => one.id === rule && isKeyed(one)) ? sharedCauseIdOf(first) : runCauseId;
}

export function eventKey({ id, publisher }: Pick<EventEnvelope, "id" | "publisher">): string {
  return `${publisher} ${id}`;
}

/** Stores the events that are new, in order, and gives those. Of a repeat, only the delivery id is kept. */
export async function storeEvents(tx: Queries, arriving: ArrivingEvent[], revision: number): Promise<NewEvent[]> {
  const events = arriving.map(({ received_at = new Date(), ...event }) => ({
    ...event,
    received_at,
    envelope: { ...event.envelope, ...receiptIfEarlier(new Date(event.envelope.timestamp), received_at) },
  }));
  const rows = JSON.stringify(
    events.map(({ envelope, chain, private_reads = [] }) => ({ ...envelope, chain, private_reads })),
  );
  const stored = await tx.$queryRaw<{ seq: bigint; id: string; publisher: string }[]>`
    INSERT INTO events (id, publisher, type, version, timestamp, attributes, incomplete, delivery_id, chain,
                        private_reads, revision, caught_up, cause, repeat, received_at, forge)
    SELECT id, publisher, type, version, timestamp, attributes, coalesce(incomplete, '{}'), delivery_id, chain,
           private_reads, ${revision}, coalesce(caught_up, false), cause, repeat, coalesce(received_at, ${new Date()}),
           forge
    FROM json_to_recordset(${rows}::json) AS arriving(
      id text, publisher text, type text, version integer, timestamp timestamptz,
      attributes json, incomplete text[], delivery_id text, chain text[], private_reads text[],
      caught_up boolean, cause text, repeat text, received_at timestamptz, forge text)
    ON CONFLICT (id, publisher) DO NOTHING
    RETURNING seq, id, publisher`;

  const inserted = new Map(stored.map((row) => [eventKey(row), row]));
  const fresh: NewEvent[] = [];
  const repeats: EventEnvelope[] = [];
  for (const event of events) {
    const row = inserted.get(eventKey(event.envelope));
    inserted.delete(eventKey(event.envelope));
    if (row) fresh.push({ ...event, seq: row.seq });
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
    ...pick(row, "id", "type", "version", "publisher"),
    timestamp: formatTimestamp(row.timestamp),
    attributes: (row.attributes ?? {}) as JsonObject,
    ...(row.forge ? { forge: row.forge } : {}),
    ...(row.delivery_id ? { delivery_id: row.delivery_id } : {}),
    ...(row.incomplete.length > 0 ? { incomplete: row.incomplete } : {}),
    ...(row.caught_up ? { caught_up: true } : {}),
    ...(row.cause ? { cause: row.cause } : {}),
    ...(row.repeat ? { repeat: row.repeat as EventEnvelope["repeat"] } : {}),
    ...(row.echo_of ? { written_by: row.chain.at(-1) ?? "" } : {}),
    ...receiptIfEarlier(row.timestamp, row.received_at),
  };
}

/** A stored event as the router had it. */
export function storedEventOf(row: Event): Required<NewEvent> {
  return { envelope: envelopeOf(row), ...pick(row, "seq", "chain", "private_reads", "received_at") };
}

function receiptIfEarlier(timestamp: Date, receipt: Date): Pick<EventEnvelope, "received_at"> {
  return receipt < timestamp ? { received_at: formatTimestamp(receipt) } : {};
}

/** Hands an event to the router through Postgres, so that it exists exactly if the transaction commits. */
export async function sendToRouter(queries: Queries, { envelope, ...origin }: ArrivingEvent): Promise<void> {
  await queries.outboxEvent.create({
    data: { envelope: asJson(envelope), received_at: new Date(), ...origin },
    select: { seq: true },
  });
}

type BuiltInEvent = Pick<EventEnvelope, "id" | "type" | "attributes"> & { chain?: string[] };

/** Raises one of the product's own events. Its id says what it is about, so that raising it twice gives one event. */
export async function raiseEvent(queries: Queries, { chain = [], ...event }: BuiltInEvent): Promise<void> {
  const envelope = { ...event, version: 1, publisher: "activity-core", timestamp: new Date().toISOString() };
  // The outbox would take text that the router cannot store.
  await sendToRouter(queries, { envelope: cleanJson(envelope), chain });
}
