import type { JsonObject } from "./json.ts";

/** One thing that happened, in the form that travels on the bus and is stored. */
export interface EventEnvelope {
  /** Unique per publisher. */
  id: string;
  type: string;
  version: number;
  publisher: string;
  /** RFC 3339, in UTC. */
  timestamp: string;
  attributes: JsonObject;
  /** The sender's own id for the HTTP delivery, by which `explain` also finds the event. */
  delivery_id?: string;
  /** List attributes that the sender cut short. A rule that reads one needs the rest first. */
  incomplete?: string[];
}

/** The static type of an attribute, a param, a context value or an expression. */
export type ValueType =
  | { kind: "string" | "int" | "double" | "bool" | "timestamp" | "duration" | "dyn" }
  | { kind: "list"; of: ValueType }
  | { kind: "map"; of: ValueType }
  | { kind: "object"; fields: Record<string, ValueType> };

export interface Attribute {
  type: ValueType;
  description: string;
  /** An optional attribute may be left out of an envelope. Rules then see its type's empty value. */
  optional: boolean;
}

/** How a delivery becomes events. Every value but the lists of names is CEL over the delivery. */
export interface Mapping {
  /** The `{source}` of `POST /webhooks/{source}`. */
  source: string;
  /** Values of the forge's event header that it takes. Empty: any delivery. */
  events: string[];
  when: string | null;
  for_each: string | null;
  identity: string | null;
  timestamp: string | null;
  attributes: Record<string, string>;
  /** For a list attribute, the condition under which the sender has cut it short. */
  incomplete: Record<string, string>;
}

/** A parsed `event-types/<type>.md`. It is plain JSON, and is stored as it is. */
export interface EventType {
  type: string;
  version: number;
  publisher: string;
  description: string;
  attributes: Record<string, Attribute>;
  /** One for each shape of delivery. With none, events of this type come through the API or the bus. */
  mappings: Mapping[];
}

/** The publisher of the product's own events. Nothing from outside may claim it. */
export const OWN_PUBLISHER = "activity-core";

/** Why something that was sent gave no event, with the HTTP status that says so. */
export interface Refusal {
  status: number;
  reason: string;
}
