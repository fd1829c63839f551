/** After a pass: stores how the run stands, and tells its workflow what to wait for. */

import { actionNamed } from "../actions/registry.ts";
import { inMs } from "../common/backoff.ts";
import { groupBy } from "../common/group-by.ts";
import { cancelSteps } from "../engine/control.ts";
import { dueAt, groupsOf, isDue, type Move, nextMove } from "../engine/moves.ts";
import { wakeParent } from "../engine/nested-runs.ts";
import { failuresOf, finishRun, keepRunOpen } from "../engine/progress.ts";
import { type Run, type RunStatus, withRunLocked } from "../engine/runs.ts";
import { type Step, stepsOfRun } from "../engine/steps.ts";
import { type Wait, waitOf } from "../engine/waits.ts";
import type { Queries } from "../store/database.ts";
import { placeOperatorStep } from "./actions/operator/handler.ts";
import type { LoadedRun } from "./load.ts";
import type { RunServices } from "./services.ts";
import { type Job, type Progress, type RunResult, TASK_QUEUE } from "./workflows/protocol.ts";

/** How long a workflow that is at work may stay silent before a dispatcher starts or wakes it again. */
const GRACE_MS = 60_000;
const MAX_JOBS = 100;
const MAX_LISTED = 100;
const LARGE_RUN_STEPS = 50;

export function isLarge(steps: unknown[]): boolean {
  return steps.length > LARGE_RUN_STEPS;
}

export async function recordProgress(services: RunServices, loaded: LoadedRun, before: Step[]): Promise<Progress> {
  let steps = before;
  async function record(tx: Queries, run: Run): Promise<Progress> {
    // A cancellation during the pass missed the step that was at work, and its wake-up is overwritten here.
    if (run.cancelled) await cancelSteps(tx, run.id, "keep cleanup");
    steps = await stepsOfRun(tx, run.id);
    const moves = groupsOf(steps).flatMap((group) => nextMove(group, run) ?? []);
    const replanning = run.planned_at === null || (run.replan_at !== null && !run.cancelled);
    if (moves.length === 0 && !replanning) return { result: resultOf(run, steps, await finishRun(tx, run, steps)) };
    return nextWait(services, tx, { ...loaded, run }, moves);
  }
  // Cancelling locks the run's children too, which a transaction that holds other runs must not wait for.
  const unlessCancelled = async (tx: Queries, run: Run): Promise<Progress | null> =>
    run.cancelled ? null : record(tx, run);
  const progress =
    (await withRunLocked(services.db, loaded.run.id, unlessCancelled, { shared: !isLarge(before) })) ??
    (await withRunLocked(services.db, loaded.run.id, record));
  if ("result" in progress && !loaded.run.finished_at) services.metrics.runs.inc({ status: progress.result.status });
  if ("result" in progress) await wakeParent(services.db, loaded.run);
  const isAtRest = "result" in progress || (progress.waitMs === null && progress.jobs.length === 0);
  if (isAtRest && isLarge(steps)) logSummary(services, loaded.run, steps);
  return progress;
}

function logSummary({ log }: RunServices, run: Run, steps: Step[]): void {
  const counts = [...groupBy(steps, (step) => step.status)].map(([status, some]) => `${some.length} ${status}`);
  const failed = steps.find((step) => step.status === "failed");
  const summary = `${steps.length} steps: ${counts.join(", ")}`;
  if (failed) log.warn({ run: run.id }, `${summary}. The first failure: ${failed.error}`);
  else log.info({ run: run.id }, summary);
}

async function nextWait(services: RunServices, tx: Queries, loaded: LoadedRun, moves: Move[]): Promise<Progress> {
  const { run } = loaded;
  const jobs: Job[] = [];
  const times = run.replan_at ? [run.replan_at.getTime()] : [];
  const reasons = run.undecided.map(
    (rule): Wait => ({ kind: "context", key: rule, detail: run.outcomes.find((one) => one.rule === rule)?.reason }),
  );
  if (run.plan_fault !== null) reasons.unshift({ kind: "fault", detail: run.plan_fault });
  else if (run.planned_at === null) times.push(0);
  // A cancelled run needs no plan, and so does not wait out the delay after a fault.
  if (run.plan_fault !== null && run.cancelled) times.push(Date.now() + 1000);

  for (const move of moves) {
    if (move.kind === "undo") times.push(0);
    if (move.kind === "ask") reasons.unshift({ kind: "rollback" });
    if (move.kind !== "step") continue;
    const { step } = move;
    const { placement } = actionNamed(step.action);
    if (placement && step.status !== "waiting_for_approval" && isDue(step, run)) {
      if (jobs.length >= MAX_JOBS) continue;
      const placed =
        placement === "by capability"
          ? await placeOperatorStep(loaded, step, tx)
          : { taskQueue: TASK_QUEUE, timeoutMs: placement.timeoutMs(services.settings) };
      if ("taskQueue" in placed) {
        jobs.push({ ...placed, stepId: step.id, summary: `${step.rule_id}: ${step.action}` });
      } else {
        reasons.push(placed.wait);
        times.push(placed.until.getTime());
      }
      continue;
    }
    const time = dueAt(step, run);
    if (time !== null) times.push(time);
    const reason = waitOfStep(step, run);
    if (reason) reasons.push(reason);
  }

  const wakeAt = times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : null;
  const waitMs = wakeAt === null ? null : Math.max(wakeAt - Date.now(), 0);
  // With no wait, the workflow goes on by itself.
  const dispatchInMs = waitMs === 0 || jobs.length > 0 ? Math.min(waitMs || GRACE_MS, GRACE_MS) : waitMs;
  await keepRunOpen(tx, run, moves, reasons[0] ?? null, dispatchInMs === null ? null : inMs(dispatchInMs));
  return { waitMs, jobs, plan: run.planned_at === null || run.replan_at !== null };
}

function waitOfStep(step: Step, run: Run): Wait | null {
  if (step.status !== "pending" || step.wait_kind === "abandon") return waitOf(step);
  if (dueAt(step, run) === null) return { kind: "continue", detail: step.sent && step.wait_detail };
  const throttled = run.throttled_until && dueAt(step, run) === run.throttled_until.getTime() && !isDue(step, run);
  return throttled ? { kind: "throttle", key: run.throttled_until?.toISOString() } : waitOf(step);
}

function resultOf(run: Run, steps: Step[], status: RunStatus): RunResult {
  return {
    status,
    fired: run.outcomes.filter((one) => one.outcome === "matched").map((one) => one.rule),
    issues: [...new Set(steps.flatMap((step) => step.issue_url ?? []))].slice(0, MAX_LISTED),
    steps: steps.slice(0, MAX_LISTED).map((step) => `${step.rule_id}: ${step.action} ${step.outcome ?? step.status}`),
    errors: failuresOf(run, steps)
      .slice(0, MAX_LISTED)
      .map(({ where, what }) => `${where}${what} failed`),
  };
}
