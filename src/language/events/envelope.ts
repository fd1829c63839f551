import { randomUUID } from "node:crypto";
import * as z from "zod";
import { isJsonObject, type JsonObject } from "../../common/json.ts";
import { nearest } from "../../common/nearest.ts";
import { isTrackerName } from "../../trackers/registry.ts";
import { type EventEnvelope, type EventType, OWN_PUBLISHER, type Refusal } from "../event.ts";
import { comesFromForge, mapsOwnForge, sentBy } from "./forge.ts";
import { AttributeReader, cleanText, formatTimestamp, InvalidValue, mismatch, readTimestamp, show } from "./values.ts";

const KEYS = ["id", "type", "version", "publisher", "timestamp", "attributes", "delivery_id", "incomplete"];
const storedId = z.string().regex(/^[\w-]{1,100}$/);
/** What a receiver tells the router about an event's identity. */
const receiverKeys = z
  .object({
    aliases: z.array(storedId).max(10),
    activity: z.object({ key: storedId, at: z.iso.datetime().optional(), once: z.boolean().optional() }),
    provisional: z.boolean(),
    report: z.object({ subject: storedId, state: storedId }),
    forge: z.string(),
  })
  .partial();
export const MAX_ID_LENGTH = 200;

export type ReadEnvelope = { envelope: EventEnvelope } | Refusal;

interface Origin {
  /**
   * - `api`: neither the product's own types nor those that a webhook brings.
   * - `bus`: not the product's own types. The receiver publishes there, so webhooks' types are allowed.
   * - `local`: a file to simulate, or the product itself. Any type, and attributes may be left out.
   */
  via: "api" | "bus" | "local";
  /** For an envelope without an id. By default a new one. */
  id?: string;
  /** For an envelope without a timestamp. By default now. */
  timestamp?: string;
}

/** Checks an envelope against its event type. Only `type` and the attributes must be given. */
export function readEnvelope(value: unknown, eventTypes: ReadonlyMap<string, EventType>, origin: Origin): ReadEnvelope {
  if (!isJsonObject(value) || typeof value.type !== "string") {
    return { status: 400, reason: 'An envelope is a JSON object with "type" and "attributes".' };
  }
  const eventType = eventTypes.get(value.type);
  if (!eventType) {
    const meant = nearest(value.type, eventTypes.keys());
    const cure = meant ? `Did you mean "${meant}"?` : "Add its file to event-types/ and run sync-event-types.";
    return { status: 422, reason: `There is no event type ${show(value.type)}. ${cure}` };
  }
  const forbidden = whyForbidden(value, eventType, origin);
  if (forbidden) return { status: 403, reason: forbidden };
  try {
    return { envelope: readFields(value, eventType, origin) };
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    return { status: 422, reason: `This is not a valid ${eventType.type}: ${error.message}` };
  }
}

function whyForbidden(value: JsonObject, { type, publisher, mappings }: EventType, { via }: Origin): string | null {
  if (publisher === OWN_PUBLISHER && via !== "local") return `Only activity-core itself makes ${type} events.`;
  if (mappings[0] && via === "api") {
    return `${type} events come only from a signed /webhooks/${mappings[0].source}, or from a table or a poll if their mapping has one.`;
  }
  if ((value.publisher ?? publisher) === publisher) return null;
  return `${type} belongs to the publisher "${publisher}", not ${show(value.publisher)}.`;
}

function readFields(value: JsonObject, eventType: EventType, origin: Origin): EventEnvelope {
  const unknown = Object.keys(value).find(
    (key) => !KEYS.includes(key) && !(origin.via !== "api" && key in receiverKeys.shape),
  );
  if (unknown !== undefined) throw new InvalidValue(`${show(unknown)} is not one of the keys ${KEYS.join(", ")}`);
  const attributes = value.attributes ?? {};
  if (!isJsonObject(attributes)) throw mismatch("attributes", "an object", attributes);
  const envelope: EventEnvelope = {
    id: readId(value.id ?? origin.id ?? randomUUID(), "id"),
    type: eventType.type,
    version: readVersion(value.version ?? eventType.version, eventType),
    publisher: eventType.publisher,
    timestamp: readTimestamp(value.timestamp ?? origin.timestamp ?? formatTimestamp(new Date()), "timestamp"),
    attributes: new AttributeReader().read(attributes, eventType, origin.via === "local"),
  };
  if (value.delivery_id != null) envelope.delivery_id = readId(value.delivery_id, "delivery_id");
  if (value.incomplete != null) envelope.incomplete = readIncomplete(value.incomplete, eventType);
  const identity = receiverKeys.safeParse(value);
  if (!identity.success)
    throw new InvalidValue(`${String(identity.error.issues[0]?.path[0])} is not as a receiver writes it`);
  const { forge, ...ids } = identity.data;
  return { ...envelope, ...ids, ...sentBy(readForge(forge, envelope, eventType), envelope.publisher) };
}

/** A test or a file to simulate gives the forge as rules read it, among the attributes. It is taken out of those. */
function readForge(given: string | undefined, { attributes }: EventEnvelope, eventType: EventType): string | undefined {
  if (!comesFromForge(eventType)) {
    if (given === undefined) return undefined;
    throw new InvalidValue("no forge sends such an event, so it has no forge");
  }
  const isUsersOwn = mapsOwnForge(eventType);
  const name = given ?? (isUsersOwn ? undefined : attributes.forge);
  if (!isUsersOwn) delete attributes.forge;
  if (name === undefined || (typeof name === "string" && isTrackerName(name))) return name;
  throw mismatch("forge", "the name of a tracker", name);
}

/** An id is refused rather than cleaned or cut, which could make two ids one. */
function readId(id: unknown, name: string): string {
  if (typeof id === "string" && id !== "" && id.length <= MAX_ID_LENGTH && cleanText(id) === id) return id;
  throw mismatch(name, `well-formed text of 1 to ${MAX_ID_LENGTH} characters`, id);
}

/** An older version is taken as long as its attributes still fit. */
function readVersion(version: unknown, { version: newest }: EventType): number {
  if (typeof version === "number" && Number.isInteger(version) && version >= 1 && version <= newest) return version;
  throw mismatch("version", newest === 1 ? "1" : `1 to ${newest}`, version);
}

function readIncomplete(names: unknown, { attributes }: EventType): string[] {
  const isList = (name: unknown): name is string => typeof name === "string" && attributes[name]?.type?.kind === "list";
  if (Array.isArray(names) && names.every(isList)) return [...new Set(names)];
  throw new InvalidValue("incomplete must list names of list attributes");
}
