/**
 * What a replay may still do for an event that has had runs. The ledger refuses a step that it already has, but it
 * knows a step by its rule, item and step id, and all of those can change with the file or the context.
 */

import type { NewRun } from "../../engine/queue.ts";
import type { Run } from "../../engine/runs.ts";
import { causeOfEvents, type EventEnvelope } from "../../language/event.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { offlineInputs } from "../../language/testing/rehearse.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import { KINDS } from "../../trackers/registry.ts";

const RECORDERS = KINDS.filter((kind) => kind.onlyRecords).map(({ name }) => name);
const OFFLINE = offlineInputs({}, "the run will read it");

interface EarlierRun extends Run {
  /** Some event of its burst has been pruned. */
  incomplete: boolean;
  /** The rules that have steps in the ledger. */
  acted: string[];
  /** The rules whose waits it has started, unless a sync has dropped those. */
  waited: string[];
}

/** By event, oldest first. With `hasTracker`, a rule whose tasks were only recorded counts as not having acted. */
export async function earlierRuns(
  queries: Queries,
  events: { seq: bigint }[],
  hasTracker: boolean,
): Promise<Map<bigint, EarlierRun[]>> {
  const seqs = events.map(({ seq }) => seq);
  const runs = await queries.$queryRaw<EarlierRun[]>`
    SELECT *, (SELECT count(attributes) FROM events WHERE seq = ANY(run.event_seqs)) < cardinality(event_seqs) AS incomplete,
      ARRAY(SELECT rule_id FROM task_spawn_log WHERE run_id = run.id GROUP BY rule_id
            HAVING NOT (${hasTracker} AND bool_and(tracker = ANY(${RECORDERS}::text[])))) AS acted,
      ARRAY(SELECT DISTINCT rule_id FROM rule_waits WHERE run_id = run.id AND status <> 'dropped') AS waited
    FROM activity_runs run
    WHERE id IN (SELECT id FROM unnest(${seqs}::bigint[]) AS wanted(seq) JOIN activity_runs ON event_seqs @> ARRAY[wanted.seq])
    ORDER BY seq`;
  const byEvent = new Map(seqs.map((seq): [bigint, EarlierRun[]] => [seq, []]));
  for (const run of runs) for (const seq of run.event_seqs) byEvent.get(seq)?.push(run);
  return byEvent;
}

/**
 * Given all the earlier runs of an event: how a further run of the definition differs from a first one, or why there
 * must be none. Null when the event is new to the definition.
 */
export async function furtherRun(
  definition: StoredDefinition,
  catalogue: StoredCatalogue,
  event: EventEnvelope,
  ofEvent: EarlierRun[],
): Promise<Partial<NewRun> | string | null> {
  const runs = ofEvent.filter((run) => run.lineage === definition.lineage);
  const [first] = runs;
  if (!first) return actedUnderOtherId(definition, ofEvent, catalogue);
  const open = runs.find((run) => !run.finished_at);
  if (open) return `The run ${open.id} is still under way.`;
  if (runs.some((run) => run.incomplete)) return "Part of its burst has been pruned.";

  const ids = ruleIds(definition);
  const acted = new Map(runs.flatMap((run) => run.acted.map((rule) => [rule, run])));
  const gone = [...acted].find(([rule]) => !ids.includes(rule));
  if (gone) return `The rule ${gone[0]} acted in the run ${gone[1].id}, and may have been renamed since.`;
  // Whatever has become of a wait, its cause has had its turn.
  const reasons = new Map(
    [
      ...runs.flatMap(({ id, waited }) => waited.map((rule) => [rule, `it began its wait in the run ${id}`] as const)),
      ...[...acted].map(([rule, { id }]) => [rule, `it has acted already, in the run ${id}`] as const),
    ].filter(([rule]) => ids.includes(rule)),
  );
  const undecided = ids.filter((id) => !reasons.has(id));
  let nothingLeft = undecided.length === 0;
  if (!nothingLeft && reasons.size > 0 && runs.every((run) => run.event_seqs.length === 1)) {
    // The event alone may show that none of the other rules matches.
    const plan = await planRun(definition, causeOfEvents([event]), catalogue, OFFLINE);
    nothingLeft = plan.outcomes.every(({ rule, outcome }) => reasons.has(rule) || outcome === "not_matched");
  }
  if (nothingLeft) {
    const failed = [...acted.values(), ...runs.filter((run) => run.ends_wait)].find((run) => run.status === "failed");
    if (failed) return `It has acted, and failed. Run \`retry ${failed.id}\`.`;
    return reasons.size > acted.size
      ? "It has begun its wait for this event already."
      : "Its rules have acted on it already.";
  }
  const outcomes = [...reasons].map(([rule, reason]) => ({ rule, outcome: "not_matched" as const, reason }));
  // The ledger knows a burst by its first event, so a further run has to be of the same burst.
  const { cause_id: causeId, event_seqs: cause, chain, private_reads: privateReads } = first;
  return { causeId, cause, chain, privateReads, planned: reasons.size > 0 ? { outcomes, undecided } : undefined };
}

function ruleIds({ rules, instructions }: StoredDefinition): string[] {
  return [...rules, ...instructions].map(({ id }) => id);
}

/** Says so if one of the definition's rules seems to have acted before it was moved here from another definition. */
function actedUnderOtherId(
  definition: StoredDefinition,
  others: EarlierRun[],
  { definitions }: StoredCatalogue,
): string | null {
  const ids = ruleIds(definition);
  for (const run of others) {
    const former = definitions.get(run.definition_id);
    const rule = run.acted.find((id) => ids.includes(id));
    if (!rule || !former || (former.lineage !== run.lineage && former.status === "inactive")) continue;
    if (former.status !== "inactive" && ruleIds(former).includes(rule)) continue;
    return `The rule ${rule} acted on it as part of ${former.id}, which no longer has it. If this is another rule, give it another id.`;
  }
  return null;
}
