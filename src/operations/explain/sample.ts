/** The latest causes of one definition, each with what came of it. Its time does not grow with the stored history. */

import { DAY } from "../../common/duration.ts";
import { yieldToEventLoop } from "../../common/event-loop.ts";
import { append } from "../../common/group-by.ts";
import { type Run, runsOfEvents } from "../../engine/runs.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { definitionOfLineage, type StoredCatalogue, type StoredDefinition } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import type { Event } from "../../store/generated/client.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { describeEvent } from "../event-subject.ts";
import { eventItemOf } from "../events.ts";
import { NOT_YET, PRUNED, whyNoRun } from "./event.ts";
import { type Verdict, verdictWithoutRun } from "./verdict.ts";

export const SAMPLED_DAYS = 30;
const MAX_EVENTS = 500;
const MAX_OTHER_CAUSES = 100;
const BATCH = 250;
/** No further batch is begun after this long, since events can be large and conditions slow. */
const MAX_MS = 3000;

/** An event, an occurrence or a request. */
export interface SampledCause {
  /** The event's id, or else the run's. */
  id: string;
  at: Date;
  /** The event's type, `schedule` or `manual`. */
  type: string;
  label: string;
  /** The version that the cause met, if there was one. */
  definition: StoredDefinition | undefined;
  /** Oldest first. Replays and the ends of waits add to the first. */
  runs: Run[];
  /** Set where it has no run. */
  skipped: Verdict | null;
  /** It has joined a burst, whose run counts for the burst's last event. */
  joinedBurst: boolean;
}

export interface Sample {
  /** Newest first. */
  causes: SampledCause[];
  /** Every cause from this time on is among them. */
  since: Date;
  /** False when the period has more causes, which are older than these. */
  complete: boolean;
}

export async function sampleCauses(store: CatalogueStore, definition: StoredDefinition): Promise<Sample> {
  const start = new Date(Date.now() - SAMPLED_DAYS * DAY);
  const catalogueAt = await catalogueReader(store, definition);
  const parts = [
    await sampleEvents(store.db, definition, start, catalogueAt),
    await sampleOtherCauses(store.db, definition, start, catalogueAt),
  ];
  const since = new Date(Math.max(...parts.map((part) => part.since.getTime())));
  const causes = parts.flatMap((part) => part.causes).filter(({ at }) => at >= since);
  causes.sort((a, b) => b.at.getTime() - a.at.getTime());
  return { causes, since, complete: parts.every((part) => part.complete) };
}

type CatalogueReader = (revision: number) => Promise<StoredCatalogue>;

/** Most revisions change other definitions, so one is read for each stretch in which nothing changed for this one. */
async function catalogueReader(store: CatalogueStore, definition: StoredDefinition): Promise<CatalogueReader> {
  const changes = await store.db.$queryRaw<{ revision: number }[]>`
    SELECT DISTINCT revision FROM catalogue_entries, unnest(ARRAY[from_revision, to_revision]) AS revision
    WHERE revision IS NOT NULL AND (kind = 'policy'
      OR kind = 'definition' AND name = ANY(${[definition.id, definition.lineage, ...definition.renamed_from]}::text[])
      OR kind = 'event_type' AND name = ANY(${causesOf(definition)}::text[]))`;
  const read = new Map<number, StoredCatalogue>();
  return async (revision) => {
    const stretch = changes.filter((change) => change.revision <= revision).length;
    const catalogue = read.get(stretch) ?? (await store.catalogues.at(revision));
    read.set(stretch, catalogue);
    return catalogue;
  };
}

async function sampleEvents(
  db: Queries,
  current: StoredDefinition,
  start: Date,
  catalogueAt: CatalogueReader,
): Promise<Sample> {
  const deadline = performance.now() + MAX_MS;
  // Type by type, because the index gives the events of one type in order, and not those of several.
  const latest = await db.$queryRaw<{ seq: bigint }[]>`
    SELECT seq FROM unnest(${causesOf(current).filter(hasEvent)}::text[]) AS wanted(type), LATERAL (
      SELECT seq, received_at FROM events WHERE (type, seq) < (wanted.type, 9223372036854775807) AND type >= wanted.type
      ORDER BY type DESC, seq DESC LIMIT ${MAX_EVENTS + 1}) event
    WHERE received_at >= ${start} ORDER BY seq DESC LIMIT ${MAX_EVENTS + 1}`;
  const causes: SampledCause[] = [];
  for (let from = 0; from < Math.min(latest.length, MAX_EVENTS); from += BATCH) {
    if (from > 0 && performance.now() > deadline) break;
    const seqs = latest.slice(from, from + BATCH).map(({ seq }) => seq);
    const runsByEvent = await runsOf(db, current.lineage, seqs);
    const rows = await db.$queryRaw<Event[]>`SELECT * FROM events WHERE seq = ANY(${seqs}::bigint[]) ORDER BY seq DESC`;
    for (const row of rows) {
      await yieldToEventLoop();
      const event = eventItemOf(row);
      const runs = runsByEvent.get(row.seq) ?? [];
      const catalogue = await catalogueAt(runs.at(-1)?.revision ?? row.revision);
      const definition = definitionOfLineage(catalogue, current.lineage);
      // The revision of a pruned event may have been pruned too.
      const [outcome, reason] = row.attributes === null ? PRUNED : NOT_YET;
      let skipped = runs.length === 0 ? verdictWithoutRun(current.id, outcome, reason) : null;
      if (skipped && definition) skipped = await whyNoRun(catalogue, definition, event, row.attributes !== null);
      causes.push({
        ...{ id: row.id, at: row.received_at, type: row.type, definition, runs, skipped },
        label: describeEvent(event),
        joinedBurst: runs.length > 0 && runs.every((run) => run.event_seqs.at(-1) !== row.seq),
      });
    }
  }
  return sampleOf(causes, causes.length === latest.length, start);
}

async function runsOf(db: Queries, lineage: string, seqs: bigint[]): Promise<Map<bigint, Run[]>> {
  const runs = await runsOfEvents(db, seqs, lineage);
  const byEvent = new Map<bigint, Run[]>();
  for (const run of runs) for (const seq of run.event_seqs) append(byEvent, seq, run);
  return byEvent;
}

async function sampleOtherCauses(
  db: Queries,
  { lineage }: StoredDefinition,
  start: Date,
  catalogueAt: CatalogueReader,
): Promise<Sample> {
  const latest = await db.$queryRaw<Run[]>`
    SELECT * FROM (
      SELECT * FROM activity_runs WHERE lineage = ${lineage} AND event_seqs = '{}' AND ends_wait IS NULL
      ORDER BY seq DESC LIMIT ${MAX_OTHER_CAUSES + 1}) run
    WHERE created_at >= ${start} ORDER BY seq DESC`;
  const runs = latest.slice(0, MAX_OTHER_CAUSES);
  const endings = await db.$queryRaw<(Run & { started_by: string })[]>`
    SELECT ending.*, wait.run_id AS started_by FROM rule_waits wait JOIN activity_runs ending ON ending.id = ending_run_id
    WHERE wait.run_id = ANY(${runs.map(({ id }) => id)}::text[]) ORDER BY ending.seq + 0`;
  const causes: SampledCause[] = [];
  for (const run of runs) {
    causes.push({
      ...{ id: run.id, at: run.created_at, type: run.cause?.kind ?? "manual", label: run.summary },
      definition: definitionOfLineage(await catalogueAt(run.revision), lineage),
      runs: [run, ...endings.filter(({ started_by }) => started_by === run.id)],
      ...{ skipped: null, joinedBurst: false },
    });
  }
  return sampleOf(causes, runs.length === latest.length, start);
}

function sampleOf(causes: SampledCause[], complete: boolean, start: Date): Sample {
  return { causes, complete, since: complete ? start : new Date(Math.min(...causes.map(({ at }) => at.getTime()))) };
}
