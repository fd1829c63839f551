/** After a pass: stores how the run stands, and tells its workflow what to wait for. */

import type { Queries } from "../store/database.ts";
import { wakeParent } from "../store/nested-runs.ts";
import { getRun, type Run, type RunStatus } from "../store/runs.ts";
import { cancelSteps, isDropped, isOpen, type Step, stepsOfRun } from "../store/steps.ts";
import { inMs } from "../waits.ts";
import { handlerOf } from "./actions/handlers.ts";
import { isError } from "./evaluate.ts";
import { afterFault } from "./faults.ts";
import type { LoadedRun } from "./load.ts";
import { dueAt, groupsOf, isDue, type Move, nextMove } from "./moves.ts";
import type { RunServices } from "./services.ts";
import type { Job, Progress, RunResult } from "./workflows/protocol.ts";

/** How long past its time a workflow may stay silent before a dispatcher starts or wakes it again. */
const GRACE_MS = 60_000;
const MAX_JOBS = 100;
const MAX_LISTED = 100;

export async function settleRun(services: RunServices, loaded: LoadedRun): Promise<Progress> {
  const progress = await services.db.$transaction(async (tx): Promise<Progress> => {
    const run = await getRun(tx, loaded.run.id, { lock: true });
    // A cancellation during the pass missed the step that was at work, and its wake-up is overwritten here.
    if (run.cancelled) await cancelSteps(tx, run.id, "keep cleanup");
    const steps = await stepsOfRun(tx, run.id);
    const moves = groupsOf(steps).flatMap((group) => nextMove(group, run) ?? []);
    const replanning = run.planned_at === null || (run.replan_at !== null && !run.cancelled);
    if (moves.length === 0 && !replanning) return { result: await finish(tx, run, steps) };
    return goOn(services, tx, { ...loaded, run }, moves);
  });
  if ("result" in progress && !loaded.run.finished_at) services.metrics.runs.inc({ status: progress.result.status });
  if ("result" in progress) await wakeParent(services.db, loaded.run);
  return progress;
}

async function goOn(services: RunServices, tx: Queries, loaded: LoadedRun, moves: Move[]): Promise<Progress> {
  const { run } = loaded;
  const jobs: Job[] = [];
  const times = run.replan_at ? [run.replan_at.getTime()] : [];
  const reasons = run.undecided.map((rule) => `a forge: ${run.outcomes.find((one) => one.rule === rule)?.reason}`);
  if (run.plan_fault !== null) reasons.unshift(afterFault(run.plan_fault));
  else if (run.planned_at === null) times.push(0);
  // A cancelled run needs no plan, and so does not wait out the delay after a fault.
  if (run.plan_fault !== null && run.cancelled) times.push(Date.now() + 1000);

  for (const move of moves) {
    if (move.kind === "undo") times.push(0);
    if (move.kind === "ask") reasons.unshift("an operator to run `rollback` or `retry`");
    if (move.kind !== "step") continue;
    const { step } = move;
    const { place } = handlerOf(step);
    if (place && step.status !== "waiting_for_approval" && isDue(step, run)) {
      if (jobs.length >= MAX_JOBS) continue;
      const placed = await place(services, loaded, step, tx);
      if ("taskQueue" in placed) {
        jobs.push({ ...placed, stepId: step.id, summary: `${step.rule_id}: ${step.action}` });
      } else {
        reasons.push(placed.waitingFor);
        times.push(placed.until.getTime());
      }
      continue;
    }
    const time = dueAt(step, run);
    if (time !== null) times.push(time);
    const reason = reasonToWait(step, run);
    if (reason) reasons.push(reason);
  }

  const wakeAt = times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : null;
  const waitMs = wakeAt === null ? null : Math.max(wakeAt - Date.now(), 0);
  const checkInMs = jobs.length > 0 ? Math.min(waitMs ?? GRACE_MS, GRACE_MS) : waitMs;
  await tx.activityRun.updateMany({
    where: { id: run.id },
    data: {
      status: openStatus(moves),
      waiting_for: reasons[0] ?? null,
      finished_at: null,
      error: null,
      dispatch_at: checkInMs === null ? null : inMs(checkInMs + GRACE_MS),
      ready: false,
    },
  });
  return { waitMs, jobs, plan: run.planned_at === null || run.replan_at !== null };
}

function reasonToWait(step: Step, run: Run): string | null {
  if (step.status === "waiting_for_approval") return "approval";
  if (step.status !== "pending") return step.waiting_for;
  if (dueAt(step, run) === null) return "an operator to run `continue`";
  const throttled = run.throttled_until && dueAt(step, run) === run.throttled_until.getTime() && !isDue(step, run);
  return throttled ? `its turn under the throttle, at ${run.throttled_until?.toISOString()}` : step.waiting_for;
}

function openStatus(moves: Move[]): RunStatus {
  if (moves.some((move) => move.kind !== "step" || move.step.direction === "undo")) return "rolling_back";
  const approvalOnly = moves.every((move) => move.kind === "step" && move.step.status === "waiting_for_approval");
  return moves.length > 0 && approvalOnly ? "waiting_for_approval" : "running";
}

async function finish(tx: Queries, run: Run, steps: Step[]): Promise<RunResult> {
  if (steps.some(isOpen)) {
    // Only steps that were free to run may be revived by `retry`.
    await tx.$executeRaw`
      UPDATE task_spawn_log SET status = CASE status WHEN 'pending' THEN 'not_run' ELSE 'cancelled' END, waiting_for = NULL
      WHERE run_id = ${run.id} AND status IN ('pending', 'held', 'waiting_for_approval')`;
  }
  // The failure of a step that runs after the main ones is only logged.
  const failures = steps.filter((step) => step.status === "failed" && step.phase === "main");
  const errors = [
    ...run.outcomes.filter(isError).map(({ rule, reason }) => ({ where: `${rule}: `, what: "its evaluation", reason })),
    ...failures.map(({ rule_id, direction, action, error }) => ({
      where: `${rule_id}: ${direction === "undo" ? "undoing " : ""}`,
      what: action,
      reason: error,
    })),
  ];
  const [first] = errors;
  const status = finalStatus(run, steps);
  await tx.activityRun.updateMany({
    where: { id: run.id },
    data: {
      status,
      error: first ? first.where + first.reason : null,
      waiting_for: null,
      dispatch_at: null,
      ready: false,
      replan_at: null,
      plan_fault: null,
      finished_at: run.finished_at ?? new Date(),
    },
  });
  return {
    status,
    fired: run.outcomes.filter((one) => one.outcome === "matched").map((one) => one.rule),
    issues: [...new Set(steps.flatMap((step) => step.issue_url ?? []))].slice(0, MAX_LISTED),
    steps: steps.slice(0, MAX_LISTED).map((step) => `${step.rule_id}: ${step.action} ${step.outcome ?? step.status}`),
    errors: errors.slice(0, MAX_LISTED).map(({ where, what }) => `${where}${what} failed`),
  };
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
