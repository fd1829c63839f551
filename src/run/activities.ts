import { Context } from "@temporalio/activity";
import { isCleanup } from "../store/steps.ts";
import { StepWait, Superseded } from "../trackers/ledger/attempt.ts";
import { runCancelled } from "./actions/handler.ts";
import { handlerOf } from "./actions/handlers.ts";
import { OPERATOR_HANDLER } from "./actions/operator/handler.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { emitPlacedStep, emitTasks } from "./emit.ts";
import { evaluateRules } from "./evaluate.ts";
import { showFault } from "./faults.ts";
import type { Supervisor } from "./perform.ts";
import type { RunServices } from "./services.ts";
import { wakeWaitingSteps } from "./workers/placement.ts";
import type { RunActivities } from "./workflows/protocol.ts";

const WATCH_EVERY_MS = 500;

/** The dispatcher, once there is one, hears of the runs that are at work and of those that have gone as far as they can. */
export function createRunActivities(services: RunServices, dispatcher: () => Dispatcher | undefined): RunActivities {
  const during = <Result>(runId: string, work: () => Promise<Result>): Promise<Result> =>
    (dispatcher()?.during(runId, work) ?? work()).catch(async (error: unknown) => {
      await showFault(services, runId, error);
      throw error;
    });
  return {
    evaluateRules: (runId) => during(runId, () => evaluateRules(services, runId)),
    emitTasks: (runId) => during(runId, () => emitTasks(services, runId)).finally(() => dispatcher()?.passed(runId)),
    performStep: (runId, stepId) => performPlacedStep(services, runId, stepId),
  };
}

/** For the queues of capabilities. Whatever Temporal hands over there, only the operator's actions are run. */
export function createStepActivities(services: RunServices): Pick<RunActivities, "performStep"> {
  return {
    async performStep(runId, stepId) {
      const step = await services.db.ledgerStep.findUnique({ where: { id: stepId }, select: { action: true } });
      if (step && handlerOf(step) === OPERATOR_HANDLER) await performPlacedStep(services, runId, stepId);
    },
  };
}

async function performPlacedStep(services: RunServices, runId: string, stepId: string): Promise<void> {
  await emitPlacedStep(services, runId, stepId, supervisor(services));
  const slot = await services.db.workerSlot.findUnique({ where: { step_id: stepId } });
  if (slot?.attempt) await wakeWaitingSteps(services, "room");
}

/**
 * Keeps a slow step's lease and heartbeat alive, and stops it when its run is cancelled or its worker must go. The
 * lease alone says who is in charge, so the step outlasts an outage of Temporal, and a short one of Postgres.
 */
function supervisor({ db, timeoutMs }: RunServices): Supervisor {
  const activity = Context.current();
  return (attempt) => {
    const controller = new AbortController();
    let confirmedAt = Date.now();
    let asking = false;

    async function ask(): Promise<void> {
      const askedAt = Date.now();
      await attempt.renew();
      const cancelled = await db.activityRun.count({ where: { id: attempt.step.run_id, cancelled: true } });
      if (cancelled && !isCleanup(attempt.step)) controller.abort(runCancelled());
      confirmedAt = askedAt;
    }
    const timer = setInterval(() => {
      activity.heartbeat();
      const mustGo = activity.cancellationDetails?.workerShutdown || Date.now() - confirmedAt > timeoutMs + 1000;
      if (mustGo) controller.abort(new StepWait("another worker", new Date()));
      if (asking) return;
      asking = true;
      ask()
        .catch((error: unknown) => error instanceof Superseded && controller.abort(error))
        .finally(() => {
          asking = false;
        });
    }, WATCH_EVERY_MS);
    return { signal: controller.signal, done: () => clearInterval(timer) };
  };
}
