/** The body of `POST /api/events`: an EventEnvelope, or a CloudEvent 1.0 in structured or binary mode. */

import { digest, isJsonObject, type Json, type JsonObject } from "../common/json.ts";
import type { EventType } from "../language/event.ts";
import { type ReadEnvelope, readEnvelope } from "../language/events/envelope.ts";
import { parseJson } from "../language/events/parse-json.ts";
import { type Headers, header } from "../language/events/sources.ts";

type EventTypes = ReadonlyMap<string, EventType>;

/** The members of a CloudEvent that say which event it is and how it is packed. The others describe what happened. */
const FRAMING = ["specversion", "id", "source", "type", "time", "datacontenttype", "dataschema", "data", "data_base64"];

export function readEventRequest(headers: Headers, body: Buffer, eventTypes: EventTypes): ReadEnvelope {
  // A structured event may repeat its attributes as headers, so the content type decides.
  const structured = /^application\/cloudevents/i.test(header(headers, ["content-type"]) ?? "");
  const binary = !structured && header(headers, ["ce-specversion"]) !== undefined;
  const parsed = binary && body.length === 0 ? { value: null } : parseJson(body);
  if ("reason" in parsed) return parsed;
  const { value } = parsed;
  if (binary) return readBinaryMode(headers, value, eventTypes);
  if (Array.isArray(value)) return { status: 400, reason: "Send one event in each request, not a list." };
  if (isJsonObject(value) && "specversion" in value) return readCloudEvent(value, eventTypes);
  return readEnvelope(value, eventTypes, { via: "api" });
}

/** The body is the data, and each other member of the CloudEvent is in a header. */
function readBinaryMode(headers: Headers, data: Json, eventTypes: EventTypes): ReadEnvelope {
  const entries: [string, string | null][] = [];
  for (const name of Object.keys(headers).filter((key) => /^ce-[a-z\d]+$/.test(key))) {
    try {
      entries.push([name.slice("ce-".length), decodeHeader(header(headers, [name]) ?? "") || null]);
    } catch {
      return { status: 400, reason: `The percent-encoding in the header ${name} is not UTF-8.` };
    }
  }
  return readCloudEvent({ ...Object.fromEntries(entries), data }, eventTypes);
}

/** The binding's order: first the quotes and their escapes, then one round of percent-decoding. */
function decodeHeader(value: string): string {
  const unquoted = /^"(.*)"$/s.exec(value)?.[1]?.replace(/\\(.)/gs, "$1") ?? value;
  return unquoted.replace(/(?:%[\da-f]{2})+/gi, decodeURIComponent);
}

function readCloudEvent(event: JsonObject, eventTypes: EventTypes): ReadEnvelope {
  const { specversion, id, source, type, time, data, data_base64: encoded } = event;
  if (specversion !== "1.0") return { status: 400, reason: 'A CloudEvent must have the specversion "1.0".' };
  const missing = ["id", "source", "type"].find((name) => typeof event[name] !== "string" || event[name] === "");
  if (missing) return { status: 400, reason: `A CloudEvent needs its ${missing}, as text.` };
  const content = typeof encoded === "string" ? parseJson(Buffer.from(encoded, "base64")) : { value: data };
  if ("reason" in content) return content;
  const eventType = eventTypes.get(String(type));
  const given = content.value ?? {};
  const attributes = eventType && isJsonObject(given) ? declaredIn(eventType, given, event) : given;

  // A CloudEvent's id is unique only within its source, and several sources may send one type.
  const identity = source === eventType?.publisher ? { id } : { id: digest([source, id]), delivery_id: id };
  return readEnvelope({ ...identity, type, timestamp: time, attributes }, eventTypes, { via: "api" });
}

/** Each attribute of the type comes from the data, or else from `subject` or an extension. A sender may add others. */
function declaredIn({ attributes }: EventType, data: JsonObject, event: JsonObject): JsonObject {
  const found = Object.entries(attributes).flatMap(([name, { type }]) => {
    if (Object.hasOwn(data, name)) return [[name, data[name]]];
    if (!Object.hasOwn(event, name) || FRAMING.includes(name)) return [];
    return [[name, fromCanonicalText(event[name] ?? null, type.kind)]];
  });
  return Object.fromEntries(found);
}

/** A header has only text, also for an extension that is a number or a boolean. */
function fromCanonicalText(value: Json, kind: string): Json {
  if (typeof value !== "string") return value;
  if (kind === "int" && /^-?\d+$/.test(value)) return Number(value);
  return kind === "bool" && /^(true|false)$/.test(value) ? value === "true" : value;
}
