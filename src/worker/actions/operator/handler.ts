/** A step of one of the operator's actions: where it runs, how often it is tried, and how it is taken back. */

import { cannotUndo } from "../../../actions/cannot-undo.ts";
import type { Performed, StepContext } from "../../../actions/step.ts";
import { inMs } from "../../../common/backoff.ts";
import { messageOf } from "../../../common/errors.ts";
import type { JsonObject } from "../../../common/json.ts";
import type { Attempt } from "../../../engine/attempt.ts";
import { runCancelled, StepFailure, StepWait } from "../../../engine/step-errors.ts";
import { isCleanup, type Step } from "../../../engine/steps.ts";
import { findVersion } from "../../../language/actions/find.ts";
import { actionId, type OperatorAction } from "../../../language/actions/operator-action.ts";
import { undoInput } from "../../../language/actions/undo.ts";
import { validateJson } from "../../../language/planning/schema.ts";
import type { Queries } from "../../../store/database.ts";
import type { Unplaced } from "../../capabilities/placement.ts";
import { admitStep, placeStep } from "../../capabilities/placement.ts";
import type { LoadedRun } from "../../load.ts";
import { type Placement, TASK_QUEUE } from "../../workflows/protocol.ts";
import { invoke } from "./invoke.ts";
import { type ActionReply, AttemptFailure } from "./runner.ts";

/** How many tries have begun. The last was cut off if the step has `sent`. */
function triesOf({ checkpoint }: Step): number {
  return (checkpoint as { count?: number } | null)?.count ?? 0;
}

/** The version that the run's revision has, or why the step has to end without running. */
function actionToRun({ run, catalogue }: LoadedRun, step: Step): OperatorAction | StepFailure {
  if (run.cancelled && !isCleanup(step)) return runCancelled();
  const action = findVersion(catalogue.actions, step.action, step.version);
  if (!action) return new StepFailure(`There is no action ${step.action}${step.version ? `@${step.version}` : ""}.`);
  if (action.status !== "published" && step.direction === "do") {
    return new StepFailure(`${actionId(action)} is not published: its status is ${action.status}.`);
  }
  if (!step.sent || triesOf(step) < action.retry.attempts) return action;
  return new StepFailure(
    `The worker stopped while it ran ${action.name}, so nobody knows how far that got. Look, then use \`retry\`.`,
  );
}

export async function placeOperatorStep(loaded: LoadedRun, step: Step, tx: Queries): Promise<Placement | Unplaced> {
  const action = actionToRun(loaded, step);
  // Ending a step takes no capability.
  return action instanceof StepFailure ? { taskQueue: TASK_QUEUE, timeoutMs: 0 } : placeStep(tx, action, step);
}

export async function runOperatorAction(context: StepContext): Promise<Performed> {
  const { services, loaded, attempt, input, signal } = context;
  const { step } = attempt;
  const action = actionToRun(loaded, step);
  if (action instanceof StepFailure) throw action;
  const [problem] = validateJson(action.input, input);
  if (problem) throw new StepFailure(`The input does not fit ${actionId(action)}: ${problem}`);
  await context.count();

  const count = triesOf(step) + 1;
  await admitStep(services, action, attempt, { count });
  const ids = { idempotencyKey: step.id, runId: step.run_id, workerId: services.worker.id };
  const request = { ...ids, action, input, attempt: count, signal };
  const reply = await invoke(services, request).catch((error: unknown) => afterFailure(attempt, action, count, error));
  return { outcome: "done", ...reply, ...undoOf(loaded, action, input, reply) };
}

function afterFailure(attempt: Attempt, action: OperatorAction, count: number, error: unknown): never {
  if (!(error instanceof AttemptFailure)) throw error;
  const { attempts, delay, max_delay } = action.retry;
  const { code, final, retryAfterMs = 0 } = error.details;
  if (final || count >= attempts) {
    throw new StepFailure(`${action.name}${count > 1 ? `, after ${count} attempts` : ""}: ${error.message}`, { code });
  }
  attempt.noteSent(null);
  const pause = Math.min(Math.max(delay * 2 ** (count - 1), retryAfterMs), max_delay);
  const detail = `attempt ${count + 1} of ${attempts} at ${action.name}, because ${error.message}`;
  throw new StepWait({ kind: "retry", key: action.name, detail }, inMs(pause));
}

/** The step is done whatever happens here. An undo that cannot be worked out fails only if it is ever needed. */
function undoOf(loaded: LoadedRun, action: OperatorAction, input: JsonObject, reply: ActionReply): Partial<Performed> {
  if (!action.undo) return {};
  const target = findVersion(loaded.catalogue.actions, action.undo.action, action.undo.version);
  try {
    if (!target) throw new Error(`there is no action ${action.undo.action}`);
    const filled = undoInput(action, target, { input, ...reply });
    return { undo: { action: target.name, version: target.version, input: filled } };
  } catch (error) {
    const reason = `${action.name} cannot be undone: ${messageOf(error)}`;
    return { undo: { action: cannotUndo.name, input: { reason } }, warnings: [reason] };
  }
}
