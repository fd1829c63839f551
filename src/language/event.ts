import type { JsonObject } from "../common/json.ts";
import type { Mapping } from "./events/mapping-fence.ts";
import type { Cause } from "./plan.ts";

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
  /** The tracker that sent it, unless the publisher says that: `gitea/webhook` alone means the tracker `gitea`. */
  forge?: string;
  /** The sender's own id for the HTTP delivery, by which `explain` also finds the event. */
  delivery_id?: string;
  /** List attributes that the sender cut short. A rule that reads one needs the rest first. */
  incomplete?: string[];
  /** Other ids of the same event. It is a repeat when an event is stored under one of them. */
  aliases?: string[];
  activity?: ForgeActivity;
  /** Its delivery does not say what has changed. The forge is asked, and the events that this gives take its place. */
  provisional?: boolean;
  /** It was rebuilt from the forge's API, and did not come as a webhook. */
  caught_up?: boolean;
  /** From a sender that reports the state of a thing again and again: a digest of the thing, and one of its state. */
  report?: { subject: string; state: string };
  /** Set by the router: what the ids of its runs and steps are made of, in place of `id`. */
  cause?: string;
  /** Set by the router on a report of the state that was reported last: whether any attribute is different. */
  repeat?: "changed" | "unchanged";
  /** Set by the router on an echo: the id of the definition whose write it reports, or empty where that is not known. */
  written_by?: string;
  /** Set by the router when `timestamp` lies after it. */
  received_at?: string;
}

/** What was done on a forge, in terms that its webhook and its API share. The same thing can be done more than once. */
export interface ForgeActivity {
  key: string;
  /** By the forge's clock, where that is known and it can be done again. */
  at?: string;
  /** It is done once. Whatever reports it without announcing it, such as an edit or catch-up, has `key` as its id. */
  once?: boolean;
}

/** The time of an event as a cause. A sender's clock cannot put it after its receipt. */
export function timeOf({ timestamp, received_at }: Pick<EventEnvelope, "timestamp" | "received_at">): string {
  return received_at && Date.parse(received_at) < Date.parse(timestamp) ? received_at : timestamp;
}

/** One event or a burst as a cause, with the newest last. */
export function causeOfEvents(arrived: EventEnvelope[]): Cause {
  const events = arrived.toSorted((a, b) => Date.parse(timeOf(a)) - Date.parse(timeOf(b)));
  const newest = events.at(-1);
  return { kind: "event", now: newest ? timeOf(newest) : "", events };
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

/** What a delivery says that it is about. */
export interface ClaimedSubject {
  repo?: string;
  number?: number;
  page?: string;
}

/** Why something that was sent gave no event, with the HTTP status that says so. */
export interface Refusal {
  status: number;
  reason: string;
}
