/** The transitions after a pass over a run: it stays open, or it ends. The caller holds the run's lock. */
import { isError } from "../language/plan.ts";
import type { Queries } from "../store/database.ts";
import { groupsOf, type Move } from "./moves.ts";
import { type Run, type RunStatus, updateRun } from "./runs.ts";
import { isDropped, isOpen, type Step } from "./steps.ts";
import { type Wait, waitColumns } from "./waits.ts";

/** At `dispatch_at` a dispatcher wakes the run, unless its workflow has reported by then. */
export async function keepRunOpen(
  tx: Queries,
  { id }: Run,
  moves: Move[],
  wait: Wait | null,
  dispatch_at: Date | null,
): Promise<void> {
  const data = { status: openStatus(moves), finished_at: null, error: null, dispatch_at, ready: false };
  await updateRun(tx, { where: { id }, data: { ...data, ...waitColumns(wait) } });
}

export async function finishRun(tx: Queries, run: Run, steps: Step[]): Promise<RunStatus> {
  if (steps.some(isOpen)) {
    // Only steps that were free to run may be revived by `retry`.
    await tx.$executeRaw`
      UPDATE task_spawn_log SET status = CASE status WHEN 'pending' THEN 'not_run' ELSE 'cancelled' END, wait_kind = NULL
      WHERE run_id = ${run.id} AND status IN ('pending', 'held', 'waiting_for_approval')`;
  }
  const [first] = failuresOf(run, steps);
  const status = finalStatus(run, steps);
  const error = first ? first.where + first.reason : null;
  const ending = { status, error, finished_at: run.finished_at ?? new Date() };
  const nothingDue = { ...waitColumns(null), dispatch_at: null, ready: false, replan_at: null, plan_fault: null };
  await updateRun(tx, { where: { id: run.id }, data: { ...ending, ...nothingDue } });
  return status;
}

/** Shows on an open run why a pass over it broke off. */
export async function noteFault(queries: Queries, id: string, detail: string): Promise<void> {
  const where = { id, started_at: { not: null }, finished_at: null };
  await queries.activityRun.updateMany({ where, data: waitColumns({ kind: "fault", detail }) });
}

/** Shows on a step why no worker can take it, or with null that one can. */
export async function noteUnplaced(tx: Queries, step: Step, wait: Wait | null): Promise<void> {
  const waiting_since = wait ? (step.waiting_since ?? new Date()) : undefined;
  await tx.ledgerStep.updateMany({ where: { id: step.id }, data: { ...waitColumns(wait), waiting_since } });
}

/** The failure of a step that runs after the main ones is only logged. */
export function failuresOf(run: Run, steps: Step[]): { where: string; what: string; reason: string | null }[] {
  const failed = steps.filter((step) => step.status === "failed" && step.phase === "main");
  return [
    ...run.outcomes.filter(isError).map(({ rule, reason }) => ({ where: `${rule}: `, what: "its evaluation", reason })),
    ...failed.map(({ rule_id, direction, action, error }) => ({
      where: `${rule_id}: ${direction === "undo" ? "undoing " : ""}`,
      what: action,
      reason: error,
    })),
  ];
}

function openStatus(moves: Move[]): RunStatus {
  if (moves.some((move) => move.kind !== "step" || move.step.direction === "undo")) return "rolling_back";
  const approvalOnly = moves.every((move) => move.kind === "step" && move.step.status === "waiting_for_approval");
  return moves.length > 0 && approvalOnly ? "waiting_for_approval" : "running";
}

function finalStatus(run: Run, steps: Step[]): RunStatus {
  const groups = groupsOf(steps).map((group) => {
    const undos = group.filter((step) => step.direction === "undo");
    if (undos.length > 0) return undos.every((step) => step.status === "done") ? "rolled_back" : "failed";
    return group.some((step) => step.status === "failed" && step.phase === "main") ? "failed" : "fine";
  });
  const failed = groups.includes("failed") || run.outcomes.some(isError);
  if (groups.includes("rolled_back") && !failed) return "rolled_back";
  if (run.cancelled || (steps.length > 0 && steps.every(isDropped) && !failed)) return "cancelled";
  return failed ? "failed" : "completed";
}
