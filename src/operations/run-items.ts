/** A run and its steps as people see them. */

import { groupBy } from "../common/group-by.ts";
import type { JsonObject } from "../common/json.ts";
import { pick } from "../common/pick.ts";
import type { OwnCause, Run, RunStatus } from "../engine/runs.ts";
import { OPEN_STATUSES, type Step, type StepStatus } from "../engine/steps.ts";
import { waitingFor } from "../engine/waits.ts";
import type { RuleOutcome, StepOutput } from "../language/plan.ts";
import type { CatalogueStore } from "../sync/revise.ts";

export interface RunItem {
  /** Also the id of its workflow in Temporal. */
  id: string;
  definition: string;
  status: RunStatus;
  summary: string;
  /** The event that caused it: of a burst, the last. */
  event_id: string | null;
  cause: OwnCause | null;
  /** The wait at whose end it acts. Its event or cause is the one that started that wait. */
  ends_wait: string | null;
  progress: { done: number; total: number };
  paused: boolean;
  /** Its cause, the outcomes of its rules and the inputs and outputs of its steps are gone. */
  pruned: boolean;
  waiting_for: string | null;
  error: string | null;
  rules: RuleOutcome[];
  revision: number;
  commit: string | null;
  created_at: string;
  finished_at: string | null;
}

export interface StepItem {
  id: string;
  rule: string;
  step: string;
  phase: Step["phase"];
  direction: Step["direction"];
  action: string;
  status: StepStatus;
  outcome: string | null;
  input: JsonObject | null;
  code: number | null;
  output: StepOutput | null;
  url: string | null;
  losses: string[];
  /** It has sent a write, and waits without knowing whether that arrived. */
  unconfirmed: boolean;
  waiting_for: string | null;
  error: string | null;
}

export type RunWithSteps = RunItem & { steps: StepItem[] };

/** Reads the steps of all these runs at once. */
export async function runWithStepsMaker(store: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunWithSteps> {
  const itemOf = await runItemMaker(store, runs);
  const rows = await store.db.$queryRaw<Step[]>`
    SELECT * FROM task_spawn_log WHERE run_id = ANY(${runs.map((run) => run.id)}::text[]) ORDER BY run_id, seq`;
  const steps = groupBy(rows, (step) => step.run_id);
  return (run) => ({ ...itemOf(run), steps: steps.get(run.id)?.map(stepItemOf) ?? [] });
}

/** Reads what these runs' items need from other tables, for all of them at once. */
export async function runItemMaker({ db }: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunItem> {
  const counts = await db.$queryRaw<({ run_id: string } & RunItem["progress"])[]>`
    SELECT run_id, count(*) FILTER (WHERE status <> ALL(${[...OPEN_STATUSES, "not_run"]}::text[]))::int AS done,
           count(*)::int AS total
    FROM task_spawn_log WHERE run_id = ANY(${runs.map((run) => run.id)}::text[]) GROUP BY run_id`;
  const seqs = runs.flatMap((run) => run.event_seqs.slice(-1));
  const events = await db.event.findMany({ where: { seq: { in: seqs } }, select: { seq: true, id: true } });
  const eventIds = new Map(events.map(({ seq, id }) => [seq, id]));
  const progress = new Map(counts.map(({ run_id, ...count }) => [run_id, count]));

  return (run) => ({
    ...pick(run, "id", "status", "summary", "cause", "ends_wait", "paused", "pruned", "error", "revision", "commit"),
    definition: run.definition_id,
    event_id: eventIds.get(run.event_seqs.at(-1) ?? -1n) ?? null,
    progress: progress.get(run.id) ?? { done: 0, total: 0 },
    waiting_for: run.burst_key === null ? waitingFor(run) : "its burst of events to end",
    rules: run.outcomes,
    created_at: run.created_at.toISOString(),
    finished_at: run.finished_at?.toISOString() ?? null,
  });
}

function stepItemOf(step: Step): StepItem {
  return {
    ...pick(step, "id", "phase", "direction", "action", "status", "outcome", "input", "code", "output", "error"),
    rule: step.rule_id,
    step: step.step_id,
    unconfirmed: step.status === "pending" && step.sent === "maybe",
    url: step.issue_url,
    losses: step.warnings,
    waiting_for: waitingFor(step),
  };
}
