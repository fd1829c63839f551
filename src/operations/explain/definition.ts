/** What has reached a definition lately, where each cause stopped, and when it last acted. */

import { getRun, type Run } from "../../engine/runs.ts";
import type { DefinitionStatus } from "../../language/definition.ts";
import { causesOf, hasEvent } from "../../language/planning/scope-types.ts";
import { definitionNamed } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { type Funnel, funnelOf } from "./funnel.ts";
import type { Outcome } from "./outcome.ts";
import { SAMPLED_DAYS, type Sample, type SampledCause, sampleCauses } from "./sample.ts";
import { summaryMaker } from "./verdict.ts";

export type { Stage } from "./funnel.ts";

export interface DefinitionExplanation extends Funnel {
  definition: string;
  status: DefinitionStatus;
  /** Event types, `schedule` and `manual`. */
  runs_on: string[];
  /** Says in a sentence which causes are counted. */
  covers: string;
  /** The causes from this time on are counted. */
  since: string;
  /** False when the last 30 days have more causes than are counted. */
  complete: boolean;
  /** Of the counted causes. `issues` are those that it opened. */
  totals: { runs: number; waits: number; issues: number };
  /** Newest first. */
  recent: RecentCause[];
  /** The latest step that changed something, however long ago. */
  last_acted: { at: string; run: string; reason: string } | null;
}

export interface RecentCause {
  /** For `explain`: the event's id, or else the run's. */
  id: string;
  at: string;
  cause: string;
  outcome: Outcome;
  reason: string;
  run: string | null;
}

const RECENT = 10;

export async function explainDefinition(store: CatalogueStore, id: string): Promise<DefinitionExplanation> {
  const definition = definitionNamed(await store.catalogues.latest(), id);
  const sample = await sampleCauses(store, definition);
  const runIds = new Set(sample.causes.flatMap(({ runs }) => runs.map((run) => run.id)));
  return {
    definition: definition.id,
    status: definition.status,
    runs_on: causesOf(definition),
    covers: coverageOf(sample),
    since: sample.since.toISOString(),
    complete: sample.complete,
    ...funnelOf(definition, sample.causes),
    totals: { runs: runIds.size, ...(await resultsOf(store.db, [...runIds])) },
    recent: await recentOf(store, sample.causes.slice(0, RECENT)),
    last_acted: await lastActed(store, definition.lineage),
  };
}

function coverageOf({ causes, since, complete }: Sample): string {
  if (causes.length === 0) return `Nothing has reached it in the last ${SAMPLED_DAYS} days.`;
  const events = causes.filter(({ type }) => hasEvent(type)).length;
  const counts = { event: events, "scheduled or manual run": causes.length - events };
  const counted = Object.entries(counts)
    .flatMap(([noun, count]) => (count > 0 ? `${count} ${noun}${count === 1 ? "" : "s"}` : []))
    .join(" and ");
  return complete
    ? `Counted over the last ${SAMPLED_DAYS} days: ${counted}.`
    : `Counted over the latest ${counted}, since ${since.toISOString().slice(0, 19)}Z. Earlier ones are left out.`;
}

async function resultsOf(db: Queries, runIds: string[]): Promise<{ waits: number; issues: number }> {
  const [counts] = await db.$queryRaw<[{ waits: number; issues: number }]>`
    SELECT coalesce(sum((SELECT count(*) FROM rule_waits WHERE run_id = run.id AND status <> 'repeat')), 0)::int AS waits,
           coalesce(sum((SELECT count(*) FROM task_spawn_log
                         WHERE run_id = run.id AND outcome IN ('created', 'replaced'))), 0)::int AS issues
    FROM unnest(${runIds}::text[]) AS run(id)`;
  return counts;
}

async function recentOf(store: CatalogueStore, causes: SampledCause[]): Promise<RecentCause[]> {
  const runs = causes.flatMap((cause): Run[] => cause.runs.slice(-1));
  const summaryOf = await summaryMaker(store, [...new Set(runs)]);
  return causes.flatMap(({ id, at, label, runs, skipped }) => {
    const run = runs.at(-1);
    const summary = run ? summaryOf(run) : skipped;
    if (!summary) return [];
    const { outcome, reason } = summary;
    return { id, at: at.toISOString(), cause: label, outcome, reason, run: run?.id ?? null };
  });
}

/** The condition is that of the index `ledger_acted`. */
async function lastActed(store: CatalogueStore, lineage: string): Promise<DefinitionExplanation["last_acted"]> {
  const [step] = await store.db.$queryRaw<{ run_id: string; finished_at: Date }[]>`
    SELECT run_id, finished_at FROM task_spawn_log
    WHERE lineage = ${lineage} AND finished_at IS NOT NULL
      AND status = 'done' AND outcome !~ '^(stale|ignored|unchanged|already_|nothing_|nobody_)'
    ORDER BY finished_at DESC LIMIT 1`;
  if (!step) return null;
  const run = await getRun(store.db, step.run_id);
  const { reason } = (await summaryMaker(store, [run]))(run);
  return { at: step.finished_at.toISOString(), run: run.id, reason };
}
