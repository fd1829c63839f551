/** From a payload that a reader has fetched to events in the outbox. */
import { messageOf, UserError } from "../common/errors.ts";
import { digest, type Json, type JsonObject, readJson, writeJson } from "../common/json.ts";
import type { EventEnvelope, EventType } from "../language/event.ts";
import { applyMapping, mappingFailure, type Received } from "../language/events/mapping.ts";
import { AttributeReader, formatTimestamp } from "../language/events/values.ts";
import type { Queries } from "../store/database.ts";
import type { Prisma } from "../store/generated/client.ts";
import type { TypedMapping } from "./kind.ts";
import { readerModuleOf } from "./reader.ts";
import { kindOf, mappingsOf, readSourceId } from "./registry.ts";

export interface Arrival {
  /** Unique within the source. An event's id is made of it, unless its mapping has an `identity`. */
  id: string;
  payload: Json;
  /** The one item of `for_each` that is to be mapped, where the payload no longer has the list. */
  item?: Json;
  headers: JsonObject;
  /** What a mapping reads as `received_at`, and the time of an event that has no `timestamp`. */
  at: Date;
}

export type Parked = Prisma.ParkedMessageCreateManyInput;

/** The `origin` of a parked message that is a payload whose mapping has failed. */
export type Unmapped = { id: string; headers: JsonObject; at: string; reader: string; type: string; isItem?: boolean };

export function receivedOf({ id, payload, item, headers, at }: Arrival): Received {
  return {
    values: { payload, headers, received_at: formatTimestamp(at), ...(item !== undefined && { item }) },
    deliveryId: undefined,
    forge: () => ({ texts: [id] }),
    reader: new AttributeReader(),
  };
}

/** Throws with the cause. */
export function eventsOf({ eventType, mapping }: TypedMapping, arrival: Arrival): EventEnvelope[] {
  const for_each = mapping.for_each && arrival.item !== undefined ? "[item]" : mapping.for_each;
  try {
    // A report of a subject's state has a random id, which would not hold through a turn that is taken twice.
    return applyMapping(eventType, { ...mapping, for_each }, receivedOf(arrival)).map((envelope) =>
      envelope.report ? { ...envelope, id: digest([arrival.id, envelope.report]) } : envelope,
    );
  } catch (cause) {
    throw new UserError(mappingFailure(eventType, cause), "conflict", { cause });
  }
}

export function parkedId({ eventType, mapping }: TypedMapping, arrivalId: string): string {
  return `payload-${digest([readSourceId(mapping), eventType.type, arrivalId]).slice(0, 16)}`;
}

/** Keeps a payload that cannot be fetched again, so that `parked --retry` can map it once the mapping is mended. */
export function parkedArrival(one: TypedMapping, { id, headers, at, payload, item }: Arrival, error: unknown): Parked {
  const [reader, isItem] = [readSourceId(one.mapping) ?? "", item !== undefined];
  const unmapped: Unmapped = { id, headers, at: at.toISOString(), reader, type: one.eventType.type, isItem };
  return {
    id: parkedId(one, id),
    payload: writeJson(isItem ? { item, payload } : payload),
    origin: { unmapped },
    reason: messageOf(error),
  };
}

/** Sends the events of a parked payload to the router, by the event types of today. Throws with the cause. */
export async function mapAgain(
  tx: Queries,
  { id, headers, at, reader, type, isItem }: Unmapped,
  text: string,
  eventTypes: ReadonlyMap<string, EventType>,
): Promise<void> {
  const mappings = mappingsOf(eventTypes).filter(
    ({ eventType, mapping }) =>
      eventType.type === type &&
      readSourceId(mapping) === reader &&
      kindOf(mapping).takes?.(mapping, headers) !== false,
  );
  if (!mappings[0]) throw new UserError(`${type} has no mapping for it any more.`, "conflict");
  const kept = isItem ? (readJson(text) as { item: Json; payload: Json }) : { payload: readJson(text) };
  const envelopes = mappings.flatMap((one) => eventsOf(one, { id, headers, at: new Date(at), ...kept }));
  await sendAllToRouter(tx, envelopes);
  const { noteRetried } = await readerModuleOf(kindOf(mappings[0].mapping));
  await noteRetried?.(
    tx,
    envelopes.map((envelope) => envelope.id),
  );
}

/** The router gets them in this order. Call `onOutbox` once they are committed. */
export async function sendAllToRouter(queries: Queries, envelopes: EventEnvelope[]): Promise<void> {
  if (envelopes.length === 0) return;
  await queries.$executeRaw`
    INSERT INTO event_outbox (envelope, chain, received_at)
    SELECT envelope, '{}', ${new Date()}
    FROM json_array_elements(${JSON.stringify(envelopes)}::json) WITH ORDINALITY AS given(envelope, place) ORDER BY place`;
}
