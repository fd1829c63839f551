/** What the router cannot take is parked: it blocks nothing, and stays for a person to retry or discard. */
import { UserError } from "../common/errors.ts";
import { digest, readJson } from "../common/json.ts";
import { mapAgain, type Unmapped } from "../event-sources/intake.ts";
import type { EventType } from "../language/event.ts";
import { readEnvelope } from "../language/events/envelope.ts";
import { cleanText } from "../language/events/values.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import { type Queries, reasonOf, sqlStateOf } from "../store/database.ts";
import { type ArrivingEvent, sendToRouter } from "../store/events.ts";
import type { ParkedMessage, Prisma } from "../store/generated/client.ts";
import { type Routed, routeEvents } from "./route.ts";

export type Parked = Prisma.ParkedMessageCreateManyInput;

/** Postgres's classes for bad data, a broken constraint and a value past a limit. Any other is the server's trouble. */
const CAUSED_BY_DATA = /^(22|23|54)/;

/** For a batch that has failed: routes each event by itself, and gives those to park that fail of their own. */
export async function routeApart(
  tx: Queries,
  catalogue: StoredCatalogue,
  events: ArrivingEvent[],
): Promise<Routed & { failed: Parked[] }> {
  const all: Routed = { stored: 0, echoes: 0, runs: [], cancelFailures: [] };
  const failed: Parked[] = [];
  for (const event of events) {
    await tx.$executeRaw`SAVEPOINT event`;
    try {
      const { stored, echoes, runs, cancelFailures } = await routeEvents(tx, catalogue, [event]);
      all.stored += stored;
      all.echoes += echoes;
      all.runs.push(...runs);
      all.cancelFailures.push(...cancelFailures);
    } catch (error) {
      const state = sqlStateOf(error);
      if (state !== undefined && !CAUSED_BY_DATA.test(state)) throw error;
      // This fails when the error was a lost connection, so an outage parks nothing.
      await tx.$executeRaw`ROLLBACK TO event`;
      failed.push(parkedEvent(event, error));
    }
    await tx.$executeRaw`RELEASE event`;
  }
  return { ...all, failed };
}

function parkedEvent({ envelope, received_at, ...rest }: ArrivingEvent, error: unknown): Parked {
  const origin = { ...rest, received_at: received_at?.toISOString() };
  const payload = JSON.stringify(envelope);
  const reason = cleanText(`The event could not be routed: ${reasonOf(error)}`);
  return { id: `event-${digest(payload).slice(0, 16)}`, payload, origin, reason };
}

/** Why handing it to the router again cannot work, as far as that is known without trying. */
export function whyNotResend(message: ParkedMessage, eventTypes: ReadonlyMap<string, EventType>): string | null {
  if (message.payload === null) return `The message ${message.id} has been pruned.`;
  const read = message.origin ? null : readAgain(message, eventTypes);
  return read && "reason" in read ? `It is still not an event. ${read.reason}` : null;
}

function readAgain(
  { id, payload, parked_at }: ParkedMessage,
  eventTypes: ReadonlyMap<string, EventType>,
): ReturnType<typeof readEnvelope> {
  return readEnvelope(parseOrNull(payload ?? ""), eventTypes, { via: "bus", id, timestamp: parked_at.toISOString() });
}

/** Hands a parked message to the router again. One that was no event has to be one by now. */
export async function resendParked(
  tx: Queries,
  message: ParkedMessage,
  eventTypes: ReadonlyMap<string, EventType>,
): Promise<void> {
  const obstacle = whyNotResend(message, eventTypes);
  if (obstacle) throw new UserError(obstacle, "conflict");
  const { origin, parked_at } = message;
  const payload = message.payload ?? "";
  const unmapped: Unmapped | undefined = Object(origin).unmapped;
  if (unmapped) return mapAgain(tx, unmapped, payload, eventTypes);
  if (origin) {
    const checked = { ...Object(origin), envelope: readJson(payload) } as ArrivingEvent;
    return sendToRouter(tx, checked);
  }
  const read = readAgain(message, eventTypes);
  if ("envelope" in read) await sendToRouter(tx, { envelope: read.envelope, chain: [], received_at: parked_at });
}

function parseOrNull(text: string): unknown {
  try {
    return readJson(text);
  } catch {
    return null;
  }
}
