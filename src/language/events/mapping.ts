/** Runs a `mapping` fence over a delivery. */

import { randomUUID } from "node:crypto";
import { messageOf } from "../../common/errors.ts";
import { digest, type Json, type JsonObject } from "../../common/json.ts";
import { lazily, memoize } from "../../common/memoize.ts";
import type { EventEnvelope, EventType } from "../event.ts";
import { Budget, MAPPING_WORK } from "../expressions/budget.ts";
import { compileExpression } from "../expressions/expression.ts";
import { Scope } from "../expressions/scope.ts";
import { mapValues } from "../expressions/types.ts";
import { sentBy } from "./forge.ts";
import { type ForgeDelivery, type Identity, identifyDelivery, ofItem, ofTracker } from "./identity.ts";
import type { Mapping } from "./mapping-fence.ts";
import { type AttributeReader, cleanText, InvalidValue, mismatch, readTimestamp } from "./values.ts";

/** More alerts than the largest body can hold. */
const MAX_EVENTS = 200_000;

/** One delivery, as the mappings that look at it share it. */
export interface Received {
  /** What the expressions of a mapping read. */
  values: { payload: Json; headers: JsonObject; received_at: string; item?: Json };
  deliveryId: string | undefined;
  /** What a forge or a Standard Webhook is known by. It may serialise the whole payload, so it is called only when needed. */
  forge(): ForgeDelivery | undefined;
  /** The name of that forge. */
  tracker?: string;
  reader: AttributeReader;
}

/** No events when the mapping does not take the delivery. Throws with the cause. */
export function applyMapping(eventType: EventType, mapping: Mapping, received: Received): EventEnvelope[] {
  return mapItems(eventType, mapping, received).flatMap((item) => (item.isTaken() ? item.envelope() : []));
}

/** What people read when a mapping throws. `where` names the item, as in ` for item 3`. */
export function mappingFailure({ type }: EventType, error: unknown, where = ""): string {
  return cleanText(`The mapping of ${type} failed${where}: ${messageOf(error).slice(0, 500)}`);
}

/** An item of `for_each`, or else the whole delivery. Each function throws with the cause. */
interface MappedItem {
  /** Undefined without `for_each`. */
  item?: Json;
  isTaken(): boolean;
  identity(): Identity;
  envelope(): EventEnvelope;
}

/** Evaluates only `for_each`, and throws if that fails. */
export function mapItems(eventType: EventType, mapping: Mapping, received: Received): MappedItem[] {
  const { type, version, publisher } = eventType;
  const { source, when, for_each, identity, subject, timestamp } = mapping;
  const { tracker } = received;
  const ofDelivery = lazily(() => identifyDelivery(source, type, received.forge()));

  /** Stored events are known by these ids, so the way to make them must never change. */
  function idsOf(scope: Scope, index: number): Identity {
    if (!identity) return for_each ? ofItem(ofDelivery(), index) : ofDelivery();
    const id = digest([source, type, required("identity", identity, scope)]);
    if (!subject) return { id };
    return { id: randomUUID(), report: { subject: digest([source, required("subject", subject, scope)]), state: id } };
  }

  function envelopeOf(scope: Scope, ids: Identity): EventEnvelope {
    const given = mapValues(mapping.attributes, (expression, name) => evaluate(name, expression, scope));
    const time = timestamp ? evaluate("timestamp", timestamp, scope) : null;
    const envelope: EventEnvelope = {
      ...(tracker && tracker !== source ? ofTracker(ids, tracker) : ids),
      ...sentBy(tracker, publisher),
      type,
      version,
      publisher,
      timestamp: time === null ? received.values.received_at : readTimestamp(time, "timestamp"),
      attributes: received.reader.read(given, eventType),
    };
    if (received.deliveryId) envelope.delivery_id = received.deliveryId;
    if (mapping.provisional && holds("provisional", mapping.provisional, scope)) envelope.provisional = true;
    const cut = Object.entries(mapping.incomplete).filter(([name, condition]) => holds(name, condition, scope));
    if (cut.length > 0) envelope.incomplete = cut.map(([name]) => name);
    return envelope;
  }

  const whole = new Scope(received.values, { budget: new Budget(MAPPING_WORK) });
  return (for_each ? itemsOf(for_each, whole) : [undefined]).map((item, index) => {
    const scope = item === undefined ? whole : whole.with("item", item);
    return {
      item,
      isTaken: () => !when || holds("when", when, scope),
      identity: () => idsOf(scope, index),
      envelope: () => envelopeOf(scope, idsOf(scope, index)),
    };
  });
}

const compiled = memoize(10_000, compileExpression);

/** A failure starts with `name`, which is the expression's key in the mapping. */
function evaluate(name: string, expression: string, scope: Scope): Json {
  try {
    return compiled(expression).json(scope);
  } catch (error) {
    throw new InvalidValue(`${name}: ${messageOf(error)}`);
  }
}

/** For a part of an id. Every delivery that lacks it would be taken for one and the same event. */
function required(name: string, expression: string, scope: Scope): Json {
  const value = evaluate(name, expression, scope);
  if (value === null || value === "") throw mismatch(name, "a value", value);
  return value;
}

function holds(name: string, expression: string, scope: Scope): boolean {
  const value = evaluate(name, expression, scope);
  if (typeof value !== "boolean") throw mismatch(name, "true or false", value);
  return value;
}

function itemsOf(expression: string, scope: Scope): Json[] {
  const items = evaluate("for_each", expression, scope) ?? [];
  if (!Array.isArray(items)) throw mismatch("for_each", "a list", items);
  if (items.length > MAX_EVENTS) throw new InvalidValue(`for_each has over ${MAX_EVENTS} items; send fewer at once`);
  return items;
}
