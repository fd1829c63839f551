/** A step of one of the operator's actions: where it runs, how often it is tried, and how it is taken back. */
import { findVersion } from "../../../language/actions/find.ts";
import { actionId, type OperatorAction } from "../../../language/actions/operator-action.ts";
import { undoInput } from "../../../language/actions/undo.ts";
import { messageOf } from "../../../language/errors.ts";
import type { JsonObject } from "../../../language/json.ts";
import { validateJson } from "../../../language/planning/schema.ts";
import { isCleanup, type Step } from "../../../store/steps.ts";
import { StepWait } from "../../../trackers/ledger/attempt.ts";
import { inMs } from "../../../waits.ts";
import type { LoadedRun } from "../../load.ts";
import { admitStep, placeStep } from "../../workers/placement.ts";
import { TASK_QUEUE } from "../../workflows/protocol.ts";
import { type ActionHandler, type Performed, runCancelled, type StepContext, StepFailure } from "../handler.ts";
import { countStep } from "../tracker-step.ts";
import { invoke } from "./invoke.ts";
import { AttemptFailure, type Reply } from "./runner.ts";

/** A step's `decision`. It is stored before an attempt begins, so that one which is cut off is known to have begun. */
type Tries = { count: number; underWay: boolean };

function triesOf(step: Step): Tries {
  return (step.decision as Tries | null) ?? { count: 0, underWay: false };
}

/** The version that the run's revision has, or why the step has to end without running. */
function actionToRun({ run, catalogue }: LoadedRun, step: Step): OperatorAction | StepFailure {
  if (run.cancelled && !isCleanup(step)) return runCancelled();
  const action = findVersion(catalogue.actions, step.action, step.version);
  if (!action) return new StepFailure(`There is no action ${step.action}${step.version ? `@${step.version}` : ""}.`);
  if (action.status !== "published" && step.direction === "do") {
    return new StepFailure(`${actionId(action)} is not published: its status is ${action.status}.`);
  }
  const { count, underWay } = triesOf(step);
  if (!underWay || count < action.retry.attempts) return action;
  return new StepFailure(
    `The worker stopped while it ran ${action.name}, so nobody knows how far that got. Look, then use \`retry\`.`,
  );
}

export const OPERATOR_HANDLER: ActionHandler = {
  async place(_services, loaded, step, tx) {
    const action = actionToRun(loaded, step);
    // Ending a step takes no capability.
    return action instanceof StepFailure ? { taskQueue: TASK_QUEUE, timeoutMs: 0 } : placeStep(tx, action, step);
  },

  async perform(context) {
    const { services, loaded, attempt, input, signal } = context;
    const { step } = attempt;
    const action = actionToRun(loaded, step);
    if (action instanceof StepFailure) throw action;
    const [problem] = validateJson(action.input, input);
    if (problem) throw new StepFailure(`The input does not fit ${actionId(action)}: ${problem}`);
    await countStep(context);

    const count = triesOf(step).count + 1;
    await admitStep(services, action, attempt, { count, underWay: true } satisfies Tries);
    const ids = { idempotencyKey: step.id, runId: step.run_id, workerId: services.worker.id };
    const reply = await invoke(services, { ...ids, action, input, attempt: count, signal }).catch((error: unknown) =>
      afterFailure(context, action, count, error),
    );
    return { outcome: "done", ...reply, ...undoOf(loaded, action, input, reply) };
  },
};

async function afterFailure(
  { attempt }: StepContext,
  action: OperatorAction,
  count: number,
  error: unknown,
): Promise<never> {
  if (!(error instanceof AttemptFailure)) throw error;
  const { attempts, delay, max_delay } = action.retry;
  const { code, final, retryAfterMs = 0 } = error.details;
  if (final || count >= attempts) {
    throw new StepFailure(`${action.name}${count > 1 ? `, after ${count} attempts` : ""}: ${error.message}`, { code });
  }
  await attempt.update({ decision: { count, underWay: false } satisfies Tries });
  const pause = Math.min(Math.max(delay * 2 ** (count - 1), retryAfterMs), max_delay);
  throw new StepWait(`attempt ${count + 1} of ${attempts} at ${action.name}, because ${error.message}`, inMs(pause));
}

/** The step is done whatever happens here. An undo that cannot be worked out fails only if it is ever needed. */
function undoOf(
  { catalogue }: LoadedRun,
  action: OperatorAction,
  input: JsonObject,
  reply: Reply,
): Pick<Performed, "undo" | "losses"> {
  if (!action.undo) return {};
  const target = findVersion(catalogue.actions, action.undo.action, action.undo.version);
  try {
    if (!target) throw new Error(`there is no action ${action.undo.action}`);
    const filled = undoInput(action, target, { input, ...reply });
    return { undo: { action: target.name, version: target.version, input: filled } };
  } catch (error) {
    const reason = `${action.name} cannot be undone: ${messageOf(error)}`;
    return { undo: { action: CANNOT_UNDO, input: { reason } }, losses: [reason] };
  }
}

/** Stands in for an undo that could not be worked out. No action's file can have this name. */
export const CANNOT_UNDO = "(cannot undo)";
export const REFUSING_UNDO: ActionHandler = {
  perform: ({ input }) => Promise.reject(new StepFailure(String(input.reason))),
};
