/** The transitions of planning: a run gets its outcomes and its steps, or a time for another try. */
import { backoffMs, inMs } from "../common/backoff.ts";
import { chunksOf } from "../common/event-loop.ts";
import { digest } from "../common/json.ts";
import type { PartialList, RuleOutcome } from "../language/plan.ts";
import type { Queries } from "../store/database.ts";
import type { Prisma } from "../store/generated/client.ts";
import { insertRows } from "../store/rows.ts";
import { together } from "../store/together.ts";
import { type Run, updateRun } from "./runs.ts";
import type { Step } from "./steps.ts";

export type NewStep = Omit<Prisma.LedgerStepCreateManyInput, "id" | "status">;
export type AddedStep = Pick<Step, "id" | "rule_id" | "item" | "action" | "key_id">;

export function needsPlanning(run: Run): boolean {
  return run.planned_at === null || (run.replan_at !== null && run.replan_at <= new Date());
}

export interface Planned
  extends Partial<Pick<Run, "throttle_key" | "throttle_forge" | "throttled_until" | "counted_at">> {
  outcomes: RuleOutcome[];
  /** The rules to evaluate again after a while. */
  undecided: string[];
  /** The earliest time for that. */
  retryFrom: Date | null;
  privateReads: string[];
}

/** The caller holds the run's lock. Outcomes of an earlier plan stay unless this one has the same rule. */
export async function recordPlan(tx: Queries, run: Run, plan: Planned): Promise<void> {
  const { outcomes, privateReads, retryFrom, ...planned } = plan;
  const kept = run.outcomes.filter((old) => !outcomes.some(({ rule }) => rule === old.rule));
  const planned_at = run.planned_at ?? new Date();
  const waitMs = Math.max(backoffMs(planned_at), Number(retryFrom) - Date.now());
  await updateRun(tx, {
    where: { id: run.id },
    data: {
      ...planned,
      status: "running",
      planned_at,
      outcomes: [...kept, ...outcomes],
      private_reads: [...new Set([...run.private_reads, ...privateReads])],
      replan_at: planned.undecided.length > 0 ? inMs(waitMs) : null,
      plan_fault: null,
    },
  });
}

export async function partialListsOf(queries: Queries, { id, planned_at }: Run): Promise<PartialList[]> {
  if (!planned_at) return [];
  const rows = await queries.partialList.findMany({ where: { run_id: id }, orderBy: { rule_id: "asc" } });
  return rows.map(({ list }) => list as PartialList);
}

export async function savePartialLists(tx: Queries, { id: run_id }: Run, lists: PartialList[]): Promise<void> {
  for (const list of lists) {
    const ids = { run_id, rule_id: list.rule };
    await tx.partialList.upsert({ where: { run_id_rule_id: ids }, create: { ...ids, list }, update: { list } });
  }
}

/** Does nothing if a plan was stored after all: by another attempt, or by a commit whose reply was lost. */
export async function recordPlanFault(queries: Queries, run: Run, plan_fault: string): Promise<void> {
  await queries.activityRun.updateMany({
    where: { id: run.id, planned_at: run.planned_at, replan_at: run.replan_at },
    data: { plan_fault, replan_at: inMs(backoffMs(run.planned_at ?? run.started_at ?? new Date())) },
  });
}

/** Gives those that were not in the ledger yet. One that is, from whichever run, is left as it is. */
export async function insertSteps(queries: Queries, rows: NewStep[]): Promise<AddedStep[]> {
  const added: AddedStep[] = [];
  for (const chunk of chunksOf(rows)) {
    const steps = chunk.map((row) => ({
      status: "pending",
      private_reads: [],
      key_id: null,
      ...row,
      id: digest([row.tracker, row.cause_id, row.lineage, row.rule_id, row.item, row.step_id, row.direction]),
    }));
    added.push(...(await insertNew(queries, steps)));
  }
  return added;
}

const insertNew = together(async (queries, lists: AddedStep[][]) => {
  const added = await insertRows(queries, "task_spawn_log", lists.flat());
  // Of two rows with one id, the first was inserted.
  return lists.map((steps) => steps.filter(({ id }) => added.delete(id)));
});

/** Adds the steps that take these back, to be run in the order given. */
export async function addUndoSteps(queries: Queries, steps: Step[]): Promise<void> {
  const rows = steps.flatMap(({ undo, ...step }): NewStep[] => {
    if (!undo) return [];
    const { run_id, tracker, cause_id, lineage, rule_id, item, step_id, phase, rollback, repo, affinity } = step;
    const same = { run_id, tracker, cause_id, lineage, rule_id, item, step_id, phase, rollback, repo };
    return [{ ...same, ...undo, ...(affinity ? { affinity } : {}), direction: "undo", leads: false }];
  });
  await insertSteps(queries, rows);
}
