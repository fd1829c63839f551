import type { ChangeReport } from "../common/change.ts";
import { refuse, UserError } from "../common/errors.ts";
import type { EventEnvelope } from "../language/event.ts";
import { forgeOf, senderOf } from "../language/events/forge.ts";
import { typeNames } from "../language/events/forge-types.ts";
import { cleanText } from "../language/events/values.ts";
import { resendParked, whyNotResend } from "../routing/parked.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import { type EventFilter, findEvents } from "../store/event-search.ts";
import { envelopeOf } from "../store/events.ts";
import type { Event, ParkedMessage } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { placeName } from "../trackers/registry.ts";
import { subjectOf } from "./event-subject.ts";
import { type EventOutcome, withOutcomes } from "./explain/event-outcomes.ts";
import { mapPage, newestFirst, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface EventItem extends EventEnvelope {
  /** The tracker that sent it, if one did. */
  forge?: string;
  repo: string | null;
  /** Of the issue or pull request that it is about. */
  number: number | null;
  /** What it is about, for people: `#7 Deploy failed`. */
  subject: string | null;
  /** An `echo` reports one of our own writes, and starts only a trigger with `echoes: true`. A `pruned` event has lost its attributes. */
  status: "stored" | "echo" | "pruned";
  revision: number;
  received_at: string;
}

export type ListedEvent = EventItem & EventOutcome;

export interface EventQuery extends PageQuery {
  type?: string;
  /** `acme/app`, or `work:acme/app` for that of one tracker. */
  repo?: string;
  /** An issue's or a pull request's, in `repo`. */
  number?: string | number;
}

export async function listEvents(store: CatalogueStore, query: EventQuery = {}): Promise<Page<ListedEvent>> {
  const { type } = query;
  const { where, take } = newestFirst(query, {});
  // Stored events may be of a type that is gone.
  const types =
    type === undefined ? undefined : [type, ...typeNames(type, (await store.catalogues.latest()).eventTypes)];
  const rows = await findEvents(store.db, { ...placeFilterOf(query), types, before: where.seq?.lt }, take);
  const { items, next } = pageOf(rows, query, "seq");
  return {
    items: (await withOutcomes(store, items)).map(([row, outcome]) => ({ ...eventItemOf(row), ...outcome })),
    next,
  };
}

function placeFilterOf({ repo: place, number: given }: EventQuery): EventFilter {
  const number = given === undefined ? undefined : Number(/^[#!]?(\d{1,15})$/.exec(String(given).trim())?.[1]);
  if (number !== undefined && !(number >= 1)) refuse("The number must be an issue's or a pull request's, such as 7.");
  if (place === undefined) {
    return number === undefined ? {} : refuse("A number means nothing without its repository. Give that too.");
  }
  const [, tracker, repo = ""] = /^(?:([\w-]+):)?(.*)$/s.exec(cleanText(place).trim()) ?? [];
  if (!repo || /^\/\/|#\d+$/.test(repo))
    refuse("The repository must be a name such as acme/app, with the number apart.");
  return { tracker: tracker?.toLowerCase(), repo, number };
}

export function eventItemOf(row: Event): EventItem {
  const envelope = envelopeOf(row);
  // Pruning leaves only the columns, and an event from before the upgrade may not have those yet.
  const { repo_full_name: repo = row.repo, issue_number, pull_number } = envelope.attributes;
  const number = Number(row.number ?? (issue_number || pull_number)) || null;
  return {
    ...envelope,
    repo: (typeof repo === "string" && repo) || null,
    number,
    subject: subjectOf(envelope.attributes) ?? (number ? `#${number}` : null),
    forge: senderOf({ ...row, forge: row.forge ?? undefined }) ?? undefined,
    status: eventStatusOf(row),
    revision: row.revision,
    received_at: row.received_at.toISOString(),
  };
}

/** Its repository for people to read, if it has one. */
export function placeOf(event: EventItem): string | null {
  return event.repo && placeName(forgeOf(event), event.repo);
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
  /** Why a retry cannot work now, if that is known. */
  obstacle: string | null;
}

const SHOWN_PAYLOAD = 4000;

export async function listParked({ db, catalogues }: CatalogueStore, query: PageQuery = {}): Promise<Page<ParkedItem>> {
  const rows = await db.parkedMessage.findMany(newestFirst(query, {}));
  const catalogue = await catalogues.latest();
  return mapPage(pageOf(rows, query, "seq"), (row) => parkedItemOf(row, catalogue));
}

export function parkedItemOf(row: ParkedMessage, { eventTypes }: StoredCatalogue): ParkedItem {
  const { id, reason, payload, parked_at } = row;
  return {
    id,
    status: payload === null ? "pruned" : "parked",
    reason,
    payload: payload?.slice(0, SHOWN_PAYLOAD) ?? "",
    parked_at: parked_at.toISOString(),
    obstacle: whyNotResend(row, eventTypes),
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
