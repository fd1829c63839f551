/** A webhook's headers and body become envelopes. The receiver and `simulate` both come through here. */

import { groupBy } from "../../common/group-by.ts";
import { lazily, memoizeWeakly } from "../../common/memoize.ts";
import type { TypedMapping } from "../../event-sources/kind.ts";
import { kindOf, mappingsOf, takesWebhooks } from "../../event-sources/registry.ts";
import type { Proof } from "../../event-sources/webhook/kind.ts";
import type { EventEnvelope, EventType, Refusal } from "../event.ts";
import type { ForgeDelivery } from "./identity.ts";
import { applyMapping, mappingFailure, type Received } from "./mapping.ts";
import { parseJson } from "./parse-json.ts";
import { proofsOf } from "./proof.ts";
import {
  deliveryId,
  eventHeader,
  FORGES,
  forgeRoute,
  type Headers,
  header,
  jsonBytes,
  sourceOfRoute,
  standardHeader,
} from "./sources.ts";
import { AttributeReader, formatTimestamp, show } from "./values.ts";

export const MAX_DELIVERY_BYTES = 25 * 1024 * 1024;

interface Delivery {
  /** The `{source}` of its route. Without it, the sender is worked out. */
  source?: string;
  /** The tracker that has sent it, where that is not the one with its kind's name. `source` is then the kind. */
  forge?: string;
  headers: Headers;
  body: string | Buffer;
  /** It has come over HTTP. Only a saved one can stand for a payload that the service fetches itself. */
  isWebhook?: boolean;
  /** Hears whose hook has sent it, also when it gives no event. Only for a forge that is caught up. */
  onHook?(tracker: string, name: string): void;
}

/** There is at least one envelope. `failures` are mappings that failed while others took the delivery. */
type Normalised =
  { envelopes: [EventEnvelope, ...EventEnvelope[]]; failures: string[] } | (Refusal & { failures?: string[] });

type EventTypes = ReadonlyMap<string, EventType>;

/** How the refusal of a delivery begins that is sound, and of a kind that nobody has asked for. */
export const NOT_TAKEN = "No event type takes this";

/** Checks no signature. A ping is a Refusal with the status 200. */
export function normaliseDelivery(delivery: Delivery, eventTypes: EventTypes, now = new Date()): Normalised {
  const { headers } = delivery;
  const route = delivery.source ?? forgeRoute(headers);
  if (route === undefined) return normaliseFromAnySource(delivery, eventTypes, now);
  const mappings = mappingsFor(route, eventTypes, delivery.isWebhook);
  if (!FORGES.has(route) && mappings.length === 0) return unknownSource(route, eventTypes);

  const forge = FORGES.get(route);
  const event = eventHeader(route, headers) ?? "";
  if (forge && !event) return { status: 400, reason: `The header ${forge.headers.event[0]} is missing.` };
  const sender = forgeRoute(headers);
  if (forge && sender && sourceOfRoute(sender) !== forge.source) {
    const cure = delivery.forge
      ? `Check the kind of the tracker ${delivery.forge}`
      : `Point its hook at /webhooks/${sender}`;
    return { status: 422, reason: `This delivery is not ${forge.title}'s. ${cure}.` };
  }

  const body = typeof delivery.body === "string" ? Buffer.from(delivery.body) : delivery.body;
  const json = jsonBytes(body);
  const isJson = forge || mappings.some(({ mapping }) => !kindOf(mapping).readSaved);
  const parsed = isJson ? parseJson(json) : { value: null };
  if ("reason" in parsed) return parsed;
  const payload = parsed.value;
  const tracker = forge && (delivery.forge ?? forge.source);
  const hookOwner = forge?.hookOwner?.(event, payload, headers);
  if (tracker && hookOwner) delivery.onHook?.(tracker, hookOwner);
  if (forge?.isPing(event, payload)) return { status: 200, reason: "A ping or test delivery, which is no event." };

  const proofs = proofsOf(route, eventTypes);
  const received: Received = {
    values: { payload, headers: visibleHeaders(headers, proofs), received_at: formatTimestamp(now) },
    deliveryId: deliveryId(route, headers),
    forge: lazily(() => forge?.identify(event, payload, json) ?? byMessageId(headers, proofs)),
    tracker,
    reader: new AttributeReader(),
  };
  const envelopes: EventEnvelope[] = [];
  const failures: string[] = [];
  for (const { eventType, mapping } of mappings) {
    const { takes, readSaved } = kindOf(mapping);
    if ((mapping.events.length > 0 && !mapping.events.includes(event)) || takes?.(mapping, headers) === false) continue;
    try {
      const given = readSaved
        ? readSaved({ eventType, mapping }, body, received, failures)
        : applyMapping(eventType, mapping, received);
      for (const envelope of given) envelopes.push(envelope);
    } catch (error) {
      failures.push(mappingFailure(eventType, error));
    }
  }
  const [first, ...others] = envelopes;
  if (first) return { envelopes: [first, ...others], failures };
  if (failures.length > 0) return { status: 422, reason: failures.join("\n"), failures };
  const { action } = Object(payload);
  const what = `${event ? `${show(event)} ` : ""}delivery${action ? ` with the action ${show(action)}` : ""}`;
  return { status: 422, reason: `${NOT_TAKEN} ${what}.` };
}

/** A Standard Webhook has a signed id, which its retries keep. */
function byMessageId(headers: Headers, proofs: Proof[]): ForgeDelivery | undefined {
  const names = proofs.flatMap((proof) =>
    proof.kind === "standard-webhooks" ? standardHeader(proof.header, "id") : [],
  );
  const id = header(headers, names);
  return id === undefined ? undefined : { texts: [id] };
}

const FORGE_PROOFS = [...FORGES.values()].flatMap((forge) => forge.headers.proofs);
const SECRET = /authorization|cookie|signature/;

/** The headers that a mapping may read. A secret must not end up in an attribute. */
function visibleHeaders(headers: Headers, proofs: Proof[]): Record<string, string> {
  const hidden = [...proofs, ...FORGE_PROOFS].map((proof) => proof.header);
  const names = Object.keys(headers).filter((name) => !SECRET.test(name) && !hidden.includes(name));
  return Object.fromEntries(names.map((name) => [name, String(headers[name])]));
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

/** Whether it may send webhooks. */
export function isKnownSource(route: string, eventTypes: EventTypes): boolean {
  return FORGES.has(route) || mappingsFor(route, eventTypes, true).length > 0;
}

export function unknownSource(route: string, eventTypes: EventTypes): Refusal {
  const reason = mappingsBySource(eventTypes).has(route)
    ? `The service reads the source ${show(route)} itself, and takes no webhook from it.`
    : `No event type has a mapping for the source ${show(route)}.`;
  return { status: 404, reason };
}

function mappingsFor(route: string, eventTypes: EventTypes, isWebhook = false): TypedMapping[] {
  const all = mappingsBySource(eventTypes).get(sourceOfRoute(route)) ?? [];
  // Nothing is fetched under a forge's name.
  return isWebhook && !FORGES.has(route) ? all.filter(({ mapping }) => takesWebhooks(mapping)) : all;
}

/** Made once for each set of event types, which must therefore be replaced rather than changed. */
const mappingsBySource = memoizeWeakly((eventTypes: EventTypes) =>
  groupBy(mappingsOf(eventTypes), ({ mapping }) => mapping.source),
);
