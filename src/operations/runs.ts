import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../language/json.ts";
import type { RuleOutcome } from "../language/plan.ts";
import { getRun, type OwnCause, RUN_STATUSES, type Run, type RunStatus } from "../store/runs.ts";
import { isOpen, type Step, type StepStatus } from "../store/steps.ts";
import type { CatalogueStore } from "../store/sync/revise.ts";
import { lineageOf } from "./definitions.ts";
import { newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface RunItem {
  /** Also the id of its workflow in Temporal. */
  id: string;
  definition: string;
  status: RunStatus;
  summary: string;
  /** The event that caused it: of a burst, the last. */
  event_id: string | null;
  cause: OwnCause | null;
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
  output: JsonObject | null;
  url: string | null;
  losses: string[];
  waiting_for: string | null;
  error: string | null;
}

export type RunDetail = RunItem & { steps: StepItem[] };

export async function listRuns(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string } = {},
): Promise<Page<RunItem>> {
  const where = {
    lineage: await lineageOf(store, query.definition),
    status: oneOf("status", query.status, RUN_STATUSES),
  };
  const runs = (await store.db.activityRun.findMany(newestFirst(query, where))) as unknown as Run[];
  return pageOf(runs, query, (run) => run.seq, await runItemMaker(store, runs));
}

export async function showRun(store: CatalogueStore, id: string): Promise<RunDetail> {
  const run = await getRun(store.db, id);
  return (await runDetailMaker(store, [run]))(run);
}

/** Reads the steps of all these runs at once. */
export async function runDetailMaker(store: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunDetail> {
  const itemOf = await runItemMaker(store, runs);
  const steps = new Map(runs.map((run): [string, StepItem[]] => [run.id, []]));
  const rows = await store.db.$queryRaw<Step[]>`
    SELECT * FROM task_spawn_log WHERE run_id = ANY(${[...steps.keys()]}::text[]) ORDER BY run_id, seq`;
  for (const row of rows) steps.get(row.run_id)?.push(stepItemOf(row));
  return (run) => ({ ...itemOf(run), steps: steps.get(run.id) ?? [] });
}

/** Reads what these runs' items need from other tables, for all of them at once. */
async function runItemMaker({ db }: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunItem> {
  const counts = await db.$queryRaw<{ run_id: string; status: StepStatus; count: number }[]>`
    SELECT run_id, status, count(*)::int FROM task_spawn_log
    WHERE run_id = ANY(${runs.map((run) => run.id)}::text[]) GROUP BY run_id, status`;
  const seqs = runs.flatMap((run) => run.event_seqs.slice(-1));
  const events = await db.event.findMany({ where: { seq: { in: seqs } }, select: { seq: true, id: true } });
  const eventIds = new Map(events.map(({ seq, id }) => [seq, id]));
  const progress = new Map<string, RunItem["progress"]>();
  for (const { run_id, count, status } of counts) {
    const { done, total } = progress.get(run_id) ?? { done: 0, total: 0 };
    progress.set(run_id, {
      done: done + (isOpen({ status }) || status === "not_run" ? 0 : count),
      total: total + count,
    });
  }

  return (run) => ({
    id: run.id,
    definition: run.definition_id,
    status: run.status,
    summary: run.summary,
    event_id: eventIds.get(run.event_seqs.at(-1) ?? -1n) ?? null,
    cause: run.cause,
    progress: progress.get(run.id) ?? { done: 0, total: 0 },
    paused: run.paused,
    pruned: run.pruned,
    waiting_for: run.burst_key === null ? run.waiting_for : "its burst of events to end",
    error: run.error,
    rules: run.outcomes,
    revision: run.revision,
    commit: run.commit,
    created_at: run.created_at.toISOString(),
    finished_at: run.finished_at?.toISOString() ?? null,
  });
}

function stepItemOf(step: Step): StepItem {
  const { id, phase, direction, action, status, outcome, input, code, output, losses, waiting_for, error } = step;
  const named = { id, rule: step.rule_id, step: step.step_id, phase, direction, action, status, outcome };
  return { ...named, input, code, output, url: step.issue_url, losses, waiting_for, error };
}

const POLL_MS = 100;

/** Follows a run until it ends, or until `goOn`, which sees each state of it, says no. */
export async function followRun(
  store: CatalogueStore,
  id: string,
  goOn: (run: Run) => boolean | Promise<boolean>,
): Promise<RunDetail> {
  for (;;) {
    const run = await getRun(store.db, id);
    if (run.finished_at || !(await goOn(run))) return showRun(store, id);
    await sleep(POLL_MS);
  }
}
