/** Runs a `mapping` fence over a delivery. */
import { randomUUID } from "node:crypto";
import { messageOf } from "../errors.ts";
import type { EventEnvelope, EventType, Mapping } from "../event.ts";
import { Budget, MAPPING_WORK } from "../expressions/budget.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import { Scope } from "../expressions/scope.ts";
import { digest, type Json, type JsonObject } from "../json.ts";
import { type ForgeDelivery, type Identity, identifyDelivery, ofItem } from "./identity.ts";
import type { Headers } from "./sources.ts";
import { type AttributeReader, InvalidValue, mismatch, readTimestamp } from "./values.ts";

/** More alerts than the largest body can hold. */
const MAX_EVENTS = 200_000;

/** One delivery, as the mappings that look at it share it. */
export interface Received {
  payload: Json;
  headers: Headers;
  receivedAt: string;
  deliveryId: string | undefined;
  /** Null from any other sender. */
  forge: ForgeDelivery | null;
  reader: AttributeReader;
}

export interface CompiledMapping {
  type: string;
  events: string[];
  /** None when it does not take the delivery. Throws with the cause. */
  apply(received: Received): EventEnvelope[];
}

export function compileMapping(eventType: EventType, mapping: Mapping): CompiledMapping {
  const { type, version, publisher } = eventType;
  const readsHeaders = /\bheaders\b/.test(JSON.stringify(mapping));
  const keys = ["when", "for_each", "identity", "subject", "timestamp"] as const;
  const [when, forEach, identity, subject, timestamp] = keys.map((key) =>
    mapping[key] ? new Part(key, mapping[key]) : null,
  );
  const attributes = Object.entries(mapping.attributes).map(([name, source]) => new Part(name, source));
  const incomplete = Object.entries(mapping.incomplete).map(([name, source]) => new Part(name, source));

  function envelopeOf(scope: Scope, ids: Identity, received: Received): EventEnvelope {
    const given: JsonObject = {};
    for (const attribute of attributes) given[attribute.name] = attribute.value(scope);
    const time = timestamp?.value(scope) ?? null;
    const envelope: EventEnvelope = {
      ...ids,
      type,
      version,
      publisher,
      timestamp: time === null ? received.receivedAt : readTimestamp(time, "timestamp"),
      attributes: received.reader.read(given, eventType),
    };
    if (received.deliveryId) envelope.delivery_id = received.deliveryId;
    const cut = incomplete.filter((list) => list.holds(scope));
    if (cut.length > 0) envelope.incomplete = cut.map((list) => list.name);
    return envelope;
  }

  function digestOf(part: Part, scope: Scope, ...names: string[]): string {
    const value = part.value(scope);
    // Every delivery that lacks it would be taken for one and the same event.
    if (value === null || value === "") throw mismatch(part.name, "a value", value);
    return digest([mapping.source, ...names, value]);
  }

  /** Stored events are known by these ids, so the way to make them must never change. */
  function identify(scope: Scope, byDelivery: Identity): Identity {
    if (!identity) return byDelivery;
    const id = digestOf(identity, scope, type);
    if (subject) return { id: randomUUID(), report: { subject: digestOf(subject, scope), state: id } };
    return { id };
  }

  function apply(received: Received): EventEnvelope[] {
    const headers = readsHeaders ? visibleHeaders(received.headers) : {};
    const values = { payload: received.payload, headers, received_at: received.receivedAt };
    const whole = new Scope(values, { budget: new Budget(MAPPING_WORK) });
    const scopes = forEach ? forEach.items(whole).map((item) => whole.with("item", item)) : [whole];
    const envelopes: EventEnvelope[] = [];
    let ofDelivery: Identity | undefined;
    for (const [index, scope] of scopes.entries()) {
      if (when && !when.holds(scope)) continue;
      ofDelivery ??= identifyDelivery(mapping.source, type, received.forge);
      const byDelivery = forEach ? ofItem(ofDelivery, index) : ofDelivery;
      envelopes.push(envelopeOf(scope, identify(scope, byDelivery), received));
    }
    return envelopes;
  }

  return { type, events: mapping.events, apply };
}

/** A bearer token must not end up in an attribute. */
function visibleHeaders(headers: Headers): JsonObject {
  const visible = Object.entries(headers).filter(([name]) => !/authorization|cookie|signature/.test(name));
  return Object.fromEntries(visible.map(([name, value]) => [name, String(value)]));
}

/** An expression that is compiled when it is first needed, and whose failures name it. */
class Part {
  private expression: Expression | undefined;

  constructor(
    readonly name: string,
    private readonly source: string,
  ) {}

  value(scope: Scope): Json {
    try {
      this.expression ??= compileExpression(this.source);
      return this.expression.json(scope);
    } catch (error) {
      throw new InvalidValue(`${this.name}: ${messageOf(error)}`);
    }
  }

  holds(scope: Scope): boolean {
    const value = this.value(scope);
    if (typeof value !== "boolean") throw mismatch(this.name, "true or false", value);
    return value;
  }

  items(scope: Scope): Json[] {
    const items = this.value(scope) ?? [];
    if (!Array.isArray(items)) throw mismatch(this.name, "a list", items);
    if (items.length > MAX_EVENTS)
      throw new InvalidValue(`${this.name} has over ${MAX_EVENTS} items; send fewer at once`);
    return items;
  }
}
