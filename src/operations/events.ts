import type { ChangeReport } from "../common/change.ts";
import { UserError } from "../common/errors.ts";
import type { EventEnvelope } from "../language/event.ts";
import { forgeOf, senderOf } from "../language/events/forge.ts";
import { typeNames } from "../language/events/forge-types.ts";
import { resendParked } from "../routing/parked.ts";
import { envelopeOf } from "../store/events.ts";
import type { Event, ParkedMessage } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { placeName } from "../trackers/registry.ts";
import { mapPage, newestFirst, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface EventItem extends EventEnvelope {
  /** The tracker that sent it, if one did. */
  forge?: string;
  /** An `echo` reports one of our own writes, and starts only a trigger with `echoes: true`. A `pruned` event has lost its attributes. */
  status: "stored" | "echo" | "pruned";
  revision: number;
  received_at: string;
}

export async function listEvents(
  { db, catalogues }: CatalogueStore,
  query: PageQuery & { type?: string } = {},
): Promise<Page<EventItem>> {
  const { type } = query;
  // Stored events may be of a type that is gone.
  const types =
    type === undefined ? undefined : { in: [type, ...typeNames(type, (await catalogues.latest()).eventTypes)] };
  const rows = await db.event.findMany(newestFirst(query, { type: types }));
  return mapPage(pageOf(rows, query, "seq"), eventItemOf);
}

export function eventItemOf(row: Event): EventItem {
  return {
    ...envelopeOf(row),
    forge: senderOf({ ...row, forge: row.forge ?? undefined }) ?? undefined,
    status: eventStatusOf(row),
    revision: row.revision,
    received_at: row.received_at.toISOString(),
  };
}

/** Its repository for people to read, if it has one. */
export function placeOf(event: EventEnvelope): string | undefined {
  const repo = event.attributes.repo_full_name?.toString();
  return repo && placeName(forgeOf(event), repo);
}

function eventStatusOf(row: Event): EventItem["status"] {
  if (row.echo_of) return "echo";
  return row.attributes === null ? "pruned" : "stored";
}

/** What a backtest or a replay went through. Echoes are counted apart, and pruned events cannot be tried. */
export interface EventCounts {
  tried: number;
  echoes: number;
  pruned: number;
}

/** Counts an event, and says whether it is one to try. */
export function countEvent(counts: EventCounts, row: Event): boolean {
  const kind = ({ stored: "tried", echo: "echoes", pruned: "pruned" } as const)[eventStatusOf(row)];
  counts[kind] += 1;
  return row.attributes !== null;
}

export interface ParkedItem {
  id: string;
  status: "parked" | "pruned";
  reason: string;
  /** The start of the message. */
  payload: string;
  parked_at: string;
}

const SHOWN_PAYLOAD = 4000;

export async function listParked({ db }: CatalogueStore, query: PageQuery = {}): Promise<Page<ParkedItem>> {
  const rows = await db.parkedMessage.findMany(newestFirst(query, {}));
  return mapPage(pageOf(rows, query, "seq"), parkedItemOf);
}

export function parkedItemOf({ id, reason, payload, parked_at }: ParkedMessage): ParkedItem {
  return {
    id,
    status: payload === null ? "pruned" : "parked",
    reason,
    payload: payload?.slice(0, SHOWN_PAYLOAD) ?? "",
    parked_at: parked_at.toISOString(),
  };
}

/** Hands a parked message to the router again, as after its event type was synced, or drops it. */
export async function decideParked(
  { db, catalogues }: CatalogueStore,
  id: string,
  verdict: "retry" | "discard",
): Promise<ChangeReport & { id: string }> {
  const { eventTypes } = await catalogues.latest();
  await db.$transaction(async (tx) => {
    const message = await tx.parkedMessage.findUnique({ where: { id } });
    if (!message) throw new UserError(`No message ${id} is parked. \`activity-core parked\` lists them.`, "not_found");
    await tx.parkedMessage.deleteMany({ where: { id } });
    if (verdict === "retry") await resendParked(tx, message, eventTypes);
  });
  const message = verdict === "retry" ? `The message ${id} is with the router again.` : `Discarded the message ${id}.`;
  return { id, changed: [id], message };
}
