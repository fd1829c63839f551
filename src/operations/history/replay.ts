/** Runs stored events for real against today's catalogue, without giving any cause a second issue. */
import { randomUUID } from "node:crypto";
import { refuse, UserError } from "../../common/errors.ts";
import { chunksOf } from "../../common/event-loop.ts";
import type { Settings } from "../../config/settings.ts";
import { type NewRun, queueRuns, runIdOf } from "../../engine/queue.ts";
import { timeOf } from "../../language/event.ts";
import { cleanText } from "../../language/events/values.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { Timeline } from "../../language/testing/timeline.ts";
import { candidatesFor, runFor } from "../../routing/route.ts";
import { definitionNamed, type StoredCatalogue, type StoredDefinition } from "../../store/catalogue.ts";
import { lock, type Queries } from "../../store/database.ts";
import { eventHistory } from "../../store/event-history.ts";
import { type NewEvent, storedEventOf } from "../../store/events.ts";
import type { Event } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { selectedTrackers } from "../../trackers/configure.ts";
import { countEvent, type EventCounts } from "../events.ts";
import { eventsNamed } from "../explain/explain.ts";
import { createDebounce, type Events } from "./bursts.ts";
import { earlierRuns, furtherRun } from "./earlier-runs.ts";
import { applyPastCancellations } from "./past-cancellations.ts";

export interface ReplayRequest {
  /** Ids of events or deliveries. Give these or `since`. */
  events?: string[];
  since?: Date;
  definition?: string;
  dryRun?: boolean;
  tokenId?: string;
}

export interface ReplayItem {
  /** Of a burst, the first. */
  event_id: string;
  definition: string;
  status: "queued" | "skipped";
  /** Null when it is skipped, and in a dry run. */
  run_id: string | null;
  /** Why it is skipped. */
  reason: string | null;
}

export interface Replay {
  dry_run: boolean;
  events: EventCounts;
  queued: number;
  skipped: number;
  /** The first 1000 of each status. */
  items: ReplayItem[];
}

const MAX_RUNS = 50_000;
const MAX_LISTED = 1000;

/** It is one transaction, so it queues all its runs or none. Replays take turns, and each sees the runs of the last. */
export async function replay(store: CatalogueStore, settings: Settings, request: ReplayRequest): Promise<Replay> {
  const hasTracker = selectedTrackers(settings).some(({ kind }) => !kind.onlyRecords);
  return store.db.$transaction(async (tx) => {
    await lock(tx, "replay");
    const catalogue = await store.catalogues.latest(tx);
    const { runs, earliest, report } = await chooseRuns(tx, catalogue, request, hasTracker);
    if (request.dryRun) return report;
    for (const batch of chunksOf(runs)) {
      const seqs = [...new Set(batch.flatMap((run) => run.cause as bigint[]))];
      // The lock keeps the events from being pruned until their runs are stored.
      const kept =
        await tx.$executeRaw`SELECT FROM events WHERE seq = ANY(${seqs}::bigint[]) AND attributes IS NOT NULL FOR SHARE`;
      if (kept < seqs.length) throw new UserError("Some of the events were pruned just now. Replay again.", "conflict");
      await queueRuns(tx, batch);
    }
    await applyPastCancellations(tx, catalogue, earliest);
    return report;
  });
}

async function chooseRuns(
  tx: Queries,
  catalogue: StoredCatalogue,
  request: ReplayRequest,
  hasTracker: boolean,
): Promise<{ runs: NewRun[]; earliest: Map<StoredDefinition, number>; report: Replay }> {
  const { dryRun = false, tokenId } = request;
  const definitions = definitionsToReplay(catalogue, request.definition);
  const events = { tried: 0, echoes: 0, pruned: 0 };
  const report: Replay = { dry_run: dryRun, events, queued: 0, skipped: 0, items: [] };
  const runs: NewRun[] = [];
  const earliest = new Map<StoredDefinition, number>();
  const again = randomUUID();
  const timeline = new Timeline();
  const debounce = createDebounce(timeline, catalogue);
  const burstsSeen = new Set<string>();

  function list({ id }: StoredDefinition, event: NewEvent, item: Omit<ReplayItem, "event_id" | "definition">): void {
    if (++report[item.status] <= MAX_LISTED)
      report.items.push({ event_id: event.envelope.id, definition: id, ...item });
  }

  function add(definition: StoredDefinition, event: NewEvent, changes: Partial<NewRun>): void {
    const live = runFor(catalogue, definition, event);
    // All its runs count against the hourly cap now, however far apart their events were.
    const run = { ...live, ...changes, again, tokenId, summary: `replay of ${live.summary}`, countedAt: new Date() };
    if (runs.push(run) > MAX_RUNS) {
      refuse(`That would be over ${MAX_RUNS} runs. Give a later --since, or a --definition.`);
    }
    earliest.set(definition, Math.min(earliest.get(definition) ?? Infinity, Date.parse(timeOf(event.envelope))));
    list(definition, event, { status: "queued", run_id: dryRun ? null : runIdOf(run), reason: null });
  }

  for await (const rows of await eventsToReplay(tx, request, [...definitions.values()])) {
    const matched = rows.flatMap((row) => {
      if (!countEvent(events, row)) return [];
      const event = storedEventOf(row);
      const candidates = candidatesFor(catalogue, event.envelope).flatMap(({ id }) => definitions.get(id) ?? []);
      return candidates.length > 0 ? { ...event, candidates } : [];
    });
    const earlier = await earlierRuns(tx, matched, hasTracker);
    for (const event of matched) {
      await timeline.advance(event.received_at.getTime());
      const ofEvent = earlier.get(event.seq) ?? [];
      for (const definition of event.candidates) {
        const own = ofEvent.find((run) => run.lineage === definition.lineage);
        if (own && burstsSeen.has(own.id)) continue;
        if (own && own.event_seqs.length > 1) burstsSeen.add(own.id);
        const further = await furtherRun(definition, catalogue, event.envelope, ofEvent);
        if (typeof further === "string") list(definition, event, { status: "skipped", run_id: null, reason: further });
        else if (further) add(definition, event, further);
        else await debounce(definition, event, (burst) => add(definition, event, mergeBurst(burst)));
      }
    }
  }
  await timeline.advance(Number.MAX_SAFE_INTEGER);
  return { runs, earliest, report };
}

function mergeBurst(events: Events): Partial<NewRun> {
  return {
    cause: events.map(({ seq }) => seq),
    chain: events.reduce((a, b) => (b.chain.length > a.chain.length ? b : a)).chain,
    privateReads: [...new Set(events.flatMap((event) => event.private_reads))],
  };
}

function definitionsToReplay(catalogue: StoredCatalogue, name?: string): Map<string, StoredDefinition> {
  if (name === undefined) return new Map([...catalogue.definitions].filter(([, { status }]) => status === "active"));
  const only = definitionNamed(catalogue, name);
  if (only.status === "active") return new Map([[only.id, only]]);
  throw new UserError(
    `${only.id} is ${only.status}, and only an active definition runs. Try \`backtest\`.`,
    "conflict",
  );
}

async function eventsToReplay(
  tx: Queries,
  { events: ids = [], since }: ReplayRequest,
  definitions: StoredDefinition[],
): Promise<AsyncIterable<Event[]> | Event[][]> {
  if (ids.length > 0 === (since !== undefined)) refuse("Say which events to replay: give either their ids or --since.");
  if (since)
    return (await eventHistory(tx, definitions.flatMap((one) => causesOf(one)).filter(hasEvent), since)).batches();
  const rows = new Map<bigint, Event>();
  for (const id of ids.map((text) => cleanText(text).trim())) {
    const named = await eventsNamed(tx, id);
    if (named.length === 0)
      throw new UserError(`There is no event ${id}. \`activity-core events\` lists them.`, "not_found");
    for (const row of named) rows.set(row.seq, row);
  }
  return [[...rows.values()].sort((a, b) => Number(a.seq - b.seq))];
}
