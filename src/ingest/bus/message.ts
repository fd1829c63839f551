import type { JsMsg } from "@nats-io/jetstream";
import { messageOf } from "../../common/errors.ts";
import { readJson } from "../../common/json.ts";
import type { EventType } from "../../language/event.ts";
import { type ReadEnvelope, readEnvelope } from "../../language/events/envelope.ts";
import { cleanText } from "../../language/events/values.ts";

/** A message from `activity.events`. Any service may have sent it, so nothing about it is checked yet. */
export interface BusMessage {
  /** Its place in the stream. Numbers start again when the stream is made anew. */
  sequence: number;
  /** The same at each redelivery, and never another message's. */
  id: string;
  /** When the stream stored it. */
  timestamp: string;
  /** Its body, safe to store in Postgres. */
  text: string;
  /** The parsed body, unless there is an `error`. */
  value?: unknown;
  error?: string;
}

const decoder = new TextDecoder();

export function readMessage(message: JsMsg, data: Uint8Array): BusMessage {
  const { streamSequence: sequence, timestampNanos } = message.info;
  const raw = decoder.decode(data);
  const id = `bus-${sequence}-${timestampNanos}`;
  const stored = { sequence, id, timestamp: message.time.toISOString(), text: cleanText(raw) };
  try {
    return { ...stored, value: readJson(raw) };
  } catch (error) {
    return { ...stored, error: cleanText(`The message is not JSON: ${messageOf(error)}`) };
  }
}

/** The checked envelope in a message, or the reason to park it. */
export function checkedEnvelope(message: BusMessage, eventTypes: ReadonlyMap<string, EventType>): ReadEnvelope {
  if (message.error !== undefined) return { status: 400, reason: message.error };
  return readEnvelope(message.value, eventTypes, { via: "bus", id: message.id, timestamp: message.timestamp });
}
