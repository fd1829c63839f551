/**
 * What a replay may still do for an event that has had runs. The ledger refuses a step that it already has, but it
 * knows a step by its rule, item and step id, and all of those can change with the file or the context.
 */
import type { Vocabulary } from "../../language/catalogue.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import type { EventEnvelope } from "../../language/event.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { planRun } from "../../language/planning/plan-run.ts";
import { causeOfEvents, offlineInputs } from "../../language/testing/rehearse.ts";
import type { StoredCatalogue, StoredDefinition } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import type { Run } from "../../store/runs.ts";

export interface EarlierRun
  extends Pick<
    Run,
    "id" | "definition_id" | "lineage" | "cause_id" | "event_seqs" | "chain" | "private_reads" | "status"
  > {
  ended: boolean;
  /** Some event of its burst has been pruned. */
  pruned: boolean;
  /** The rules that have steps in the ledger. */
  acted: string[];
}

/** By event, oldest first. With `hasTracker`, a rule whose tasks were only recorded counts as not having acted. */
export async function earlierRuns(
  queries: Queries,
  seqs: bigint[],
  hasTracker: boolean,
): Promise<Map<bigint, EarlierRun[]>> {
  const runs = await queries.$queryRaw<EarlierRun[]>`
    SELECT id, definition_id, lineage, cause_id, event_seqs, chain, private_reads, status,
      finished_at IS NOT NULL AS ended,
      (SELECT count(attributes) FROM events WHERE seq = ANY(run.event_seqs)) < cardinality(event_seqs) AS pruned,
      ARRAY(SELECT rule_id FROM task_spawn_log WHERE run_id = run.id GROUP BY rule_id
            HAVING NOT (${hasTracker} AND bool_and(tracker = 'null'))) AS acted
    FROM activity_runs run
    WHERE id IN (SELECT id FROM unnest(${seqs}::bigint[]) AS wanted(seq) JOIN activity_runs ON event_seqs @> ARRAY[wanted.seq])
    ORDER BY seq`;
  const byEvent = new Map(seqs.map((seq): [bigint, EarlierRun[]] => [seq, []]));
  for (const run of runs) for (const seq of run.event_seqs) byEvent.get(seq)?.push(run);
  return byEvent;
}

export function ruleIds({ rules, instructions }: ActivityDefinition): string[] {
  return [...rules, ...instructions].map(({ id }) => id);
}

const OFFLINE = offlineInputs({}, "the run will read it");

/** Whether the event alone shows that none of the other rules matches, so that a run would do nothing. */
async function othersMiss(
  definition: StoredDefinition,
  vocabulary: Vocabulary,
  event: EventEnvelope,
  acted: Map<string, EarlierRun>,
): Promise<boolean> {
  const { outcomes } = await planRun(definition, causeOfEvents([event]), vocabulary, OFFLINE);
  return outcomes.every(({ rule, outcome }) => acted.has(rule) || outcome === "not_matched");
}

/** Given the definition's own runs for an event: the rules that are not to run again, or why none is to. */
export async function rulesLeft(
  definition: StoredDefinition,
  vocabulary: Vocabulary,
  event: EventEnvelope,
  runs: EarlierRun[],
): Promise<{ settled: RuleOutcome[] } | string> {
  const open = runs.find((run) => !run.ended);
  if (open) return `The run ${open.id} is still under way.`;
  if (runs.some((run) => run.pruned)) return "Part of its burst has been pruned.";

  const ids = ruleIds(definition);
  const acted = new Map(runs.flatMap((run) => run.acted.map((rule) => [rule, run])));
  const gone = [...acted].find(([rule]) => !ids.includes(rule));
  if (gone) return `The rule ${gone[0]} acted in the run ${gone[1].id}, and may have been renamed since.`;
  const alone = runs.every((run) => run.event_seqs.length === 1);
  if (
    acted.size === ids.length ||
    (acted.size > 0 && alone && (await othersMiss(definition, vocabulary, event, acted)))
  ) {
    const failed = [...acted.values()].find((run) => run.status === "failed");
    return failed ? `It has acted, and failed. Run \`retry ${failed.id}\`.` : "Its rules have acted on it already.";
  }
  const settled = [...acted].map(
    ([rule, run]): RuleOutcome => ({
      rule,
      outcome: "not_matched",
      reason: `it has acted already, in the run ${run.id}`,
    }),
  );
  return { settled };
}

/** For a definition with no run for the event: the sign that it has had one under another id, if there is one. */
export function whyNotAnew(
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
