/** The body of `POST /api/events`: an EventEnvelope, or a CloudEvent 1.0 in structured or binary mode. */
import { unescape as percentDecode } from "node:querystring";
import type { EventType } from "../language/event.ts";
import { type ReadEnvelope, readEnvelope } from "../language/events/envelope.ts";
import { parseJson } from "../language/events/parse-json.ts";
import { type Headers, header } from "../language/events/sources.ts";
import { digest, isJsonObject, type JsonObject } from "../language/json.ts";

type EventTypes = ReadonlyMap<string, EventType>;

const CONTEXT_ATTRIBUTES = ["specversion", "id", "source", "type", "time"];

export function readEventRequest(headers: Headers, body: Buffer, eventTypes: EventTypes): ReadEnvelope {
  const binary = header(headers, ["ce-specversion"]) !== undefined;
  const parsed = binary && body.length === 0 ? { value: null } : parseJson(body);
  if ("reason" in parsed) return parsed;
  const { value } = parsed;
  if (binary) return readCloudEvent({ ...contextIn(headers), data: value }, eventTypes);
  if (Array.isArray(value)) return { status: 400, reason: "Send one event in each request, not a list." };
  if (isJsonObject(value) && "specversion" in value) return readCloudEvent(value, eventTypes);
  return readEnvelope(value, eventTypes, { via: "api" });
}

function contextIn(headers: Headers): JsonObject {
  return Object.fromEntries(
    CONTEXT_ATTRIBUTES.map((name) => [name, percentDecode(header(headers, [`ce-${name}`]) ?? "") || null]),
  );
}

function readCloudEvent(event: JsonObject, eventTypes: EventTypes): ReadEnvelope {
  const { specversion, id, source, type, time, data, data_base64: encoded } = event;
  if (specversion !== "1.0") return { status: 400, reason: 'A CloudEvent must have the specversion "1.0".' };
  const missing = ["id", "source", "type"].find((name) => typeof event[name] !== "string" || event[name] === "");
  if (missing) return { status: 400, reason: `A CloudEvent needs its ${missing}, as text.` };
  const attributes = typeof encoded === "string" ? parseJson(Buffer.from(encoded, "base64")) : { value: data };
  if ("reason" in attributes) return attributes;

  // A CloudEvent's id is unique only within its source, and several sources may send one type.
  const ownSource = source === eventTypes.get(String(type))?.publisher;
  const identity = ownSource ? { id } : { id: digest([source, id]), delivery_id: id };
  return readEnvelope({ ...identity, type, timestamp: time, attributes: attributes.value }, eventTypes, { via: "api" });
}
