/**
 * What each of an operator's transitions would do to a run as it stands. A transition asks this under the run's lock,
 * and a page asks it to offer a button, so the two cannot disagree.
 */
import type { Obstacle } from "../common/change.ts";
import { isError } from "../language/plan.ts";
import { groupsOf, type Move, nextMove } from "./moves.ts";
import type { Run } from "./runs.ts";
import { isOpen, type Step } from "./steps.ts";
import { WAITS_AFTER_TROUBLE } from "./waits.ts";

export const RUN_CONTROLS = ["retry", "pause", "resume", "rollback", "keep", "cancel", "abandon"] as const;
export type RunControl = (typeof RUN_CONTROLS)[number];

export interface Retriable {
  /** The steps that failed, and those that were not reached because of them. */
  revived: Step[];
  /** The rules that could not be evaluated. */
  rules: string[];
  /** The steps that sleep until their next try. */
  sleeping: Step[];
}

export function retriable(run: Run, steps: Step[]): Retriable {
  const revived = groupsOf(steps).flatMap((group) => {
    // Once undoing is decided, only that can go on.
    const undoing = group.some((step) => step.direction === "undo") || nextMove(group, run)?.kind === "undo";
    const direction = undoing ? "undo" : "do";
    const current = group.filter((step) => step.direction === direction);
    if (!current.some((step) => step.status === "failed")) return [];
    return current.filter(({ status }) => status === "failed" || status === "not_run");
  });
  const sleeping = steps.filter(
    ({ status, wait_kind }) => status === "pending" && wait_kind && WAITS_AFTER_TROUBLE.includes(wait_kind),
  );
  if (run.cancelled && !revived.some((step) => step.direction === "undo")) return { revived: [], rules: [], sleeping };
  return { revived, rules: run.outcomes.filter(isError).map((outcome) => outcome.rule), sleeping };
}

/** The finished steps whose fate an operator's choice decides: `rollback` undoes them, and `keep` leaves them. */
export function undecidedSteps(run: Run, steps: Step[]): Step[] {
  const stopped = run.status === "failed" || run.status === "cancelled";
  return groupsOf(steps).flatMap((group) => {
    const move = nextMove(group, run);
    const open = move ? move.kind === "ask" : stopped || run.status === "rolling_back";
    return open ? undoneBy(nextMove(group, { rollback_choice: "compensate" })) : [];
  });
}

/** Whether a rule with `rollback: manual` has failed, and a person has yet to decide. */
export function awaitsRollbackChoice(run: Run, steps: Step[]): boolean {
  return movesOf(run, steps).some((move) => move.kind === "ask");
}

function undoneBy(move: Move | null): Step[] {
  return move?.kind === "undo" ? move.steps : [];
}

function movesOf(run: Run, steps: Step[]): Move[] {
  return groupsOf(steps).flatMap((group) => nextMove(group, run) ?? []);
}

/** Some undoing is decided, and has not ended. */
export function isUndoing(run: Run, steps: Step[]): boolean {
  return movesOf(run, steps).some((move) => (move.kind === "step" ? move.step.direction : move.kind) === "undo");
}

/** It has sent a write to a tracker, and does not know all that became of it. */
export function isUnconfirmed(step: Step): boolean {
  return isOpen(step) && step.sent !== null && step.tracker !== "";
}

function ended({ id, status, finished_at }: Run): Obstacle | null {
  return finished_at && { reason: `The run ${id} has ended already: it is ${status}.` };
}

function noRollback({ id, status }: Run): Obstacle {
  return { reason: `The run ${id} is ${status}, so there is no rollback to decide.` };
}

const OBSTACLES: Record<RunControl, (run: Run, steps: Step[]) => Obstacle | null> = {
  retry(run, steps) {
    const { revived, rules, sleeping } = retriable(run, steps);
    if (revived.length + rules.length + sleeping.length > 0 || run.plan_fault !== null) return null;
    return { reason: `The run ${run.id} is ${run.status}, and has nothing that can be retried.` };
  },
  pause(run, steps) {
    const rests = run.cancelled && !steps.some(isOpen);
    if (rests && !run.finished_at) return { reason: "The run is being cancelled, and has no step left." };
    return ended(run) ?? (run.paused ? { reason: "The run is paused already.", holds: true } : null);
  },
  resume: (run) => ended(run) ?? (run.paused ? null : { reason: "The run itself is not paused.", holds: true }),
  rollback(run, steps) {
    if (undecidedSteps(run, steps).length > 0) return null;
    if (isUndoing(run, steps)) return { reason: "The run is being rolled back already.", holds: true };
    if (run.status !== "failed" && run.status !== "cancelled") return noRollback(run);
    return {
      reason: "There is nothing to undo: no rule that stopped half-way has a step that can be undone.",
      holds: true,
    };
  },
  keep(run, steps) {
    if (!run.finished_at && movesOf(run, steps).some((move) => move.kind === "ask")) return null;
    if (isUndoing(run, steps))
      return { reason: "The run is being rolled back already, so it is too late to keep its work." };
    return noRollback(run);
  },
  cancel(run, steps) {
    const stoppable = !run.cancelled || steps.some((step) => isOpen(step) && step.status !== "sending" && !step.sent);
    return ended(run) ?? (stoppable ? null : { reason: "The run is being cancelled already.", holds: true });
  },
  abandon(run, steps) {
    const waits = steps.some((step) => step.status === "pending" && isUnconfirmed(step));
    return (
      ended(run) ?? (waits ? null : { reason: "The run waits for no write whose outcome is unknown.", holds: true })
    );
  },
};

export function obstacleTo(control: RunControl, run: Run, steps: Step[]): Obstacle | null {
  if (run.pruned) return { reason: `The run ${run.id} has been pruned, so it cannot go on.` };
  return OBSTACLES[control](run, steps);
}
