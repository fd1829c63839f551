/** A webhook's headers and body become envelopes. The receiver and `simulate` both come through here. */
import { messageOf } from "../errors.ts";
import type { EventEnvelope, EventType, Refusal } from "../event.ts";
import { memoizeWeakly } from "../memoize.ts";
import { type CompiledMapping, compileMapping, type Received } from "./mapping.ts";
import { parseJson } from "./parse-json.ts";
import { deliveryId, eventHeader, FORGES, forgeRoute, type Headers, jsonBytes, sourceOfRoute } from "./sources.ts";
import { AttributeReader, cleanText, formatTimestamp, show } from "./values.ts";

export const MAX_DELIVERY_BYTES = 25 * 1024 * 1024;

interface Delivery {
  /** The `{source}` of its route. Without it, the sender is worked out. */
  source?: string;
  headers: Headers;
  body: string | Buffer;
  /** Hears whose hook has sent it, also when it gives no event. Only for a forge that is caught up. */
  onHook?(name: string): void;
}

/** There is at least one envelope. `failures` are mappings that failed while others took the delivery. */
type Normalised =
  { envelopes: [EventEnvelope, ...EventEnvelope[]]; failures: string[] } | (Refusal & { failures?: string[] });

type EventTypes = ReadonlyMap<string, EventType>;

/** Checks no signature. A ping is a Refusal with the status 200. */
export function normaliseDelivery(delivery: Delivery, eventTypes: EventTypes, now = new Date()): Normalised {
  const { headers } = delivery;
  const route = delivery.source ?? forgeRoute(headers);
  if (route === undefined) return normaliseFromAnySource(delivery, eventTypes, now);
  if (!isKnownSource(route, eventTypes)) return unknownSource(route);

  const forge = FORGES.get(route);
  const event = eventHeader(route, headers) ?? "";
  if (forge && !event) return { status: 400, reason: `The header ${forge.event[0]} is missing.` };
  const sender = forgeRoute(headers);
  if (route === "github" && sender !== route) {
    return { status: 422, reason: `This delivery is not GitHub's. Point its hook at /webhooks/${sender}.` };
  }

  const json = jsonBytes(typeof delivery.body === "string" ? Buffer.from(delivery.body) : delivery.body);
  const parsed = parseJson(json);
  if ("reason" in parsed) return parsed;
  const payload = parsed.value;
  const hookOwner = forge?.hookOwner?.(event, payload, headers);
  if (hookOwner) delivery.onHook?.(hookOwner);
  if (forge?.isPing(event, payload)) return { status: 200, reason: "A ping or test delivery, which is no event." };

  const received: Received = {
    payload,
    headers,
    receivedAt: formatTimestamp(now),
    deliveryId: deliveryId(route, headers),
    forge: forge ? forge.identify(event, payload, json) : null,
    reader: new AttributeReader(),
  };
  return applyMappings(mappingsBySource(eventTypes).get(sourceOfRoute(route)) ?? [], event, received);
}

function applyMappings(mappings: CompiledMapping[], event: string, received: Received): Normalised {
  const envelopes: EventEnvelope[] = [];
  const failures: string[] = [];
  for (const mapping of mappings) {
    if (mapping.events.length > 0 && !mapping.events.includes(event)) continue;
    try {
      for (const envelope of mapping.apply(received)) envelopes.push(envelope);
    } catch (error) {
      failures.push(cleanText(`The mapping of ${mapping.type} failed: ${messageOf(error).slice(0, 500)}`));
    }
  }
  const [first, ...others] = envelopes;
  if (first) return { envelopes: [first, ...others], failures };
  if (failures.length > 0) return { status: 422, reason: failures.join("\n"), failures };
  const { action } = Object(received.payload);
  const what = `${event ? `${show(event)} ` : ""}delivery${action ? ` with the action ${show(action)}` : ""}`;
  return { status: 422, reason: `No event type takes this ${what}.` };
}

/** A saved delivery from a sender other than a forge does not say where it was sent. */
function normaliseFromAnySource(delivery: Delivery, eventTypes: EventTypes, now: Date): Normalised {
  const [only, ...others] = [...mappingsBySource(eventTypes).keys()]
    .filter((source) => !FORGES.has(source))
    .map((source) => normaliseDelivery({ ...delivery, source }, eventTypes, now))
    .filter((result) => "envelopes" in result);
  if (only && others.length === 0) return only;
  return {
    status: 404,
    reason: 'Cannot tell who sent this. Add its event header, like X-Gitea-Event, or a "source" beside "headers".',
  };
}

export function isKnownSource(route: string, eventTypes: EventTypes): boolean {
  return FORGES.has(route) || mappingsBySource(eventTypes).has(route);
}

export function unknownSource(route: string): Refusal {
  return { status: 404, reason: `No event type has a mapping for the source ${show(route)}.` };
}

/** Made once for each set of event types, which must therefore be replaced rather than changed. */
const mappingsBySource = memoizeWeakly((eventTypes: EventTypes): Map<string, CompiledMapping[]> => {
  const index = new Map<string, CompiledMapping[]>();
  for (const eventType of eventTypes.values()) {
    for (const mapping of eventType.mappings) {
      index.set(mapping.source, [...(index.get(mapping.source) ?? []), compileMapping(eventType, mapping)]);
    }
  }
  return index;
});
