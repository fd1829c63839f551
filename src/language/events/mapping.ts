/** Runs a `mapping` fence over a delivery. */
import { createHash, randomUUID } from "node:crypto";
import { messageOf } from "../errors.ts";
import type { EventEnvelope, EventType, Mapping } from "../event.ts";
import { Budget, MAPPING_WORK } from "../expressions/budget.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import { Scope } from "../expressions/scope.ts";
import { digest, type Json, type JsonObject } from "../json.ts";
import type { Headers } from "./sources.ts";
import { type AttributeReader, InvalidValue, mismatch, readTimestamp } from "./values.ts";

const MAX_EVENTS = 1000;

/** One delivery, as the mappings that look at it share it. */
export interface Received {
  payload: Json;
  headers: Headers;
  receivedAt: string;
  deliveryId: string | undefined;
  /** The JSON text, when a forge sent it: a forge's events are known by it. */
  forgeJson: Buffer | null;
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
  const [when, forEach, identity, timestamp] = (["when", "for_each", "identity", "timestamp"] as const).map((key) =>
    mapping[key] === null ? null : new Part(key, mapping[key]),
  );
  const attributes = Object.entries(mapping.attributes).map(([name, source]) => new Part(name, source));
  const incomplete = Object.entries(mapping.incomplete).map(([name, source]) => new Part(name, source));

  function envelopeOf(scope: Scope, id: string, received: Received): EventEnvelope {
    const given: JsonObject = {};
    for (const attribute of attributes) given[attribute.name] = attribute.value(scope);
    const time = timestamp?.value(scope) ?? null;
    const envelope: EventEnvelope = {
      id,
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

  /** Stored events are known by these ids, so the way to make them must never change. */
  function ownId(declared: Json): string {
    // Every delivery that lacks it would be taken for one and the same event.
    if (declared === null || declared === "") throw mismatch("identity", "a value", declared);
    return digest([mapping.source, type, declared]);
  }

  function deliveryKey({ forgeJson }: Received): string {
    if (!forgeJson) return randomUUID();
    return createHash("sha256").update(`${mapping.source}\n${type}\n`).update(forgeJson).digest("hex").slice(0, 32);
  }

  function apply(received: Received): EventEnvelope[] {
    const headers = readsHeaders ? visibleHeaders(received.headers) : {};
    const values = { payload: received.payload, headers, received_at: received.receivedAt };
    const whole = new Scope(values, { budget: new Budget(MAPPING_WORK) });
    const scopes = forEach ? forEach.items(whole).map((item) => whole.with("item", item)) : [whole];
    const envelopes: EventEnvelope[] = [];
    let key = "";
    for (const [index, scope] of scopes.entries()) {
      if (when && !when.holds(scope)) continue;
      if (!identity) key ||= deliveryKey(received);
      const id = identity ? ownId(identity.value(scope)) : key + (forEach ? `-${index}` : "");
      envelopes.push(envelopeOf(scope, id, received));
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
