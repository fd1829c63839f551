/** A run and its steps as people see them. */

import { groupBy } from "../common/group-by.ts";
import type { JsonObject } from "../common/json.ts";
import { pick } from "../common/pick.ts";
import type { OwnCause, Run, RunStatus } from "../engine/runs.ts";
import type { Step, StepStatus } from "../engine/steps.ts";
import { waitingFor } from "../engine/waits.ts";
import { isError, type RuleOutcome, type StepOutput } from "../language/plan.ts";
import type { CatalogueStore } from "../sync/revise.ts";

/** A run's status, or a closer word where the status alone would mislead. */
export type RunState =
  | RunStatus
  | "paused"
  | "cancelling"
  | "held"
  | "waiting"
  | "waiting_for_decision"
  | "rejected"
  | "discarded"
  | "expired";

export interface RunItem {
  id: string;
  /** In Temporal: its own id, or that of the batch which carried it. */
  workflow_id: string;
  definition: string;
  status: RunStatus;
  state: RunState;
  summary: string;
  /** The event that caused it: of a burst, the last. */
  event_id: string | null;
  cause: OwnCause | null;
  /** The wait at whose end it acts. Its event or cause is the one that started that wait. */
  ends_wait: string | null;
  /** A step is `done` when it has succeeded, or its condition was false. */
  progress: { done: number; total: number };
  /** How many of its steps have each status. */
  step_counts: Record<string, number>;
  paused: boolean;
  /** Somebody has cancelled it. It stays open for its cleanup, and for a write whose outcome is unknown. */
  cancelled: boolean;
  /** Its cause, the outcomes of its rules and the inputs and outputs of its steps are gone. */
  pruned: boolean;
  waiting_for: string | null;
  error: string | null;
  /** The first error of a run that is still open. */
  failure: string | null;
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
  started_at: string | null;
  finished_at: string | null;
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
  const counts = await db.$queryRaw<{ run_id: string; status: StepStatus; count: number; error: string | null }[]>`
    SELECT run_id, status, count(*)::int,
           (array_agg(rule_id || ': ' || error ORDER BY seq) FILTER (WHERE status = 'failed' AND phase = 'main'))[1] AS error
    FROM task_spawn_log WHERE run_id = ANY(${runs.map((run) => run.id)}::text[]) GROUP BY run_id, status ORDER BY status`;
  const seqs = runs.flatMap((run) => run.event_seqs.slice(-1));
  const events = await db.event.findMany({ where: { seq: { in: seqs } }, select: { seq: true, id: true } });
  const eventIds = new Map(events.map(({ seq, id }) => [seq, id]));
  const countsByRun = groupBy(counts, (count) => count.run_id);

  return (run) => {
    const own = countsByRun.get(run.id) ?? [];
    const step_counts: RunItem["step_counts"] = Object.fromEntries(own.map(({ status, count }) => [status, count]));
    const { done = 0, skipped = 0 } = step_counts;
    const wrong = run.outcomes.find((outcome) => isError(outcome) && !run.undecided.includes(outcome.rule));
    const failure = wrong ? `${wrong.rule}: ${wrong.reason}` : own.find(({ error }) => error)?.error;
    return {
      ...pick(run, "id", "status", "summary", "cause", "ends_wait", "paused", "cancelled", "pruned", "error"),
      ...pick(run, "revision", "commit"),
      workflow_id: run.batch_id ?? run.id,
      state: stateOfRun(
        run,
        own.map(({ status }) => status),
      ),
      definition: run.definition_id,
      event_id: eventIds.get(run.event_seqs.at(-1) ?? -1n) ?? null,
      progress: { done: done + skipped, total: own.reduce((sum, { count }) => sum + count, 0) },
      step_counts,
      waiting_for: waitingForOfRun(run),
      failure: (!run.finished_at && failure) || null,
      rules: run.outcomes,
      created_at: run.created_at.toISOString(),
      finished_at: run.finished_at?.toISOString() ?? null,
    };
  };
}

export function waitingForOfRun(run: Run): string | null {
  return run.burst_key === null ? waitingFor(run) : "its burst of events to end";
}

/** `steps` has each status that any of the run's steps has. */
export function stateOfRun(run: Run, steps: StepStatus[]): RunState {
  const { status, wait_kind } = run;
  if (run.finished_at) {
    if (status !== "cancelled" || run.cancelled) return status;
    return (["rejected", "discarded", "expired"] as const).find((verdict) => steps.includes(verdict)) ?? status;
  }
  if (run.paused || wait_kind === "resume") return "paused";
  if (run.rollback_choice === "compensate") return "rolling_back";
  if (run.cancelled) return "cancelling";
  if (wait_kind === "rollback" && !run.rollback_choice) return "waiting_for_decision";
  if (status === "rolling_back" || status === "waiting_for_approval") return status;
  if (wait_kind === "release" && steps.includes("held")) return "held";
  return wait_kind && status === "running" ? "waiting" : status;
}

/** "2 of 5 done, 1 failed, 2 held". */
export function describeProgress({ progress, step_counts }: RunItem): string {
  if (progress.total === 0) return "none";
  const notable = Object.entries(step_counts).filter(
    ([status]) => !["done", "skipped", "pending", "sending"].includes(status),
  );
  const parts = notable.map(([status, count]) => `${count} ${status.replaceAll("_", " ")}`);
  const onlyNotable = notable.reduce((sum, [, count]) => sum + count, 0) === progress.total;
  return [...(onlyNotable ? [] : [`${progress.done} of ${progress.total} done`]), ...parts].join(", ");
}

export function stepItemOf(step: Step): StepItem {
  return {
    ...pick(step, "id", "phase", "direction", "action", "status", "outcome", "input", "code", "output", "error"),
    rule: step.rule_id,
    step: step.step_id,
    unconfirmed: step.status === "pending" && step.sent === "maybe",
    url: step.issue_url,
    losses: step.warnings,
    waiting_for: waitingFor(step),
    started_at: step.started_at?.toISOString() ?? null,
    finished_at: step.finished_at?.toISOString() ?? null,
  };
}
