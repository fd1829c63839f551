/**
 * What a run does next, worked out from its ledger rows alone. The steps of one rule and item form a group: they run
 * in order, and a group never waits for another.
 */

import { actionNamed } from "../actions/registry.ts";
import { groupBy } from "../common/group-by.ts";
import type { Phase } from "../language/definition.ts";
import type { Run } from "./runs.ts";
import { isDropped, isOpen, type Step } from "./steps.ts";

export type Move =
  /** The step whose turn it is. It may be waiting. */
  | { kind: "step"; step: Step }
  /** These have to be taken back, in this order. */
  | { kind: "undo"; steps: Step[] }
  /** A manual rollback: an operator has to say whether to undo. */
  | { kind: "ask" };

export function groupsOf<Row extends Pick<Step, "rule_id" | "item">>(steps: Row[]): Row[][] {
  return [...groupBy(steps, (step) => `${step.item} ${step.rule_id}`).values()];
}

/** Null when the group is over. */
export function nextMove(group: Step[], run: Pick<Run, "rollback_choice">): Move | null {
  // A `retry` may revive an earlier step meanwhile. One that is half done may hold a key, and has to end first.
  const begun = group.find((step) => step.status === "sending" || (step.status === "pending" && step.sent));
  if (begun) return { kind: "step", step: begun };

  const inPhase = (phase: Phase): Step[] => group.filter((step) => step.phase === phase && step.direction === "do");
  const main = inPhase("main");
  const stop = main.find((step) => isOpen(step) || step.status === "failed" || isDropped(step));
  if (stop && isOpen(stop)) return { kind: "step", step: stop };
  if (!stop) return firstOpen([...inPhase("on_success"), ...inPhase("always")]);
  // A step that was cancelled half-way has a code too, and may have left something to clean up.
  if (!main.some((step) => step.status === "done" || step.status === "failed" || step.code !== null)) return null;

  const failed = stop.status === "failed";
  const mode = run.rollback_choice ?? (failed ? stop.rollback : "none");
  return firstOpen(failed ? inPhase("on_failure") : []) ?? rollBack(group, main, mode) ?? firstOpen(inPhase("always"));
}

function rollBack(group: Step[], main: Step[], mode: Step["rollback"] | "keep"): Move | null {
  const undos = group.filter((step) => step.direction === "undo");
  const undoable = main.filter(
    (step) =>
      step.undo &&
      (mode !== "snapshot" || actionNamed(step.undo.action).restoresFields) &&
      !undos.some((undo) => undo.step_id === step.step_id),
  );
  if (undoable.length === 0 || mode === "none" || mode === "keep") return firstOpen(undos);
  return mode === "manual" ? { kind: "ask" } : { kind: "undo", steps: undoable.reverse() };
}

function firstOpen(steps: Step[]): Move | null {
  const step = steps.find(isOpen);
  return step ? { kind: "step", step } : null;
}

/** When the engine may next touch a step whose turn it is. Null while only a person can move it on. */
export function dueAt(step: Step, run: Pick<Run, "paused" | "throttled_until">): number | null {
  if (step.status === "sending") return step.lease_until?.getTime() ?? 0;
  // Here `not_before` is when the approval expires.
  if (step.status === "waiting_for_approval") return step.not_before?.getTime() ?? null;
  if (step.status === "held" || step.wait_kind === "abandon") return null;
  // A step that has sent something goes on during a pause, until it would send something new.
  if (run.paused && (!step.sent || step.wait_kind === "continue")) return null;
  const throttled = actionNamed(step.action).skipsThrottle ? null : run.throttled_until;
  return Math.max(step.not_before?.getTime() ?? 0, throttled?.getTime() ?? 0);
}

export function isDue(step: Step, run: Pick<Run, "paused" | "throttled_until">): boolean {
  return (dueAt(step, run) ?? Number.POSITIVE_INFINITY) <= Date.now();
}
