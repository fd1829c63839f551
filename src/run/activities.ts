import { Context } from "@temporalio/activity";
import { StepWait } from "../trackers/ledger/attempt.ts";
import { StepFailure } from "./actions/handler.ts";
import { emitPlacedStep, emitTasks } from "./emit.ts";
import { evaluateRules } from "./evaluate.ts";
import type { Supervisor } from "./perform.ts";
import type { RunServices } from "./services.ts";
import type { RunActivities } from "./workflows/protocol.ts";

const WATCH_EVERY_MS = 500;

/** `onPass` hears of each run that has gone as far as it can for now. */
export function createRunActivities(services: RunServices, onPass: (runId: string) => void): RunActivities {
  return {
    evaluateRules: (runId) => evaluateRules(services, runId),
    emitTasks: (runId) => emitTasks(services, runId).finally(() => onPass(runId)),
    performStep: (runId, stepId) => emitPlacedStep(services, runId, stepId, supervisor(services)),
  };
}

/** Keeps a slow step's lease and heartbeat alive, and stops it when its run is cancelled or its worker must go. */
function supervisor({ db }: RunServices): Supervisor {
  const activity = Context.current();
  return (attempt) => {
    const { run_id, direction, phase } = attempt.step;
    const controller = new AbortController();
    const watch = async (): Promise<void> => {
      activity.heartbeat();
      if (activity.cancellationSignal.aborted) throw new StepWait("another worker", new Date());
      await attempt.renew();
      const cancelled = await db.activityRun.count({ where: { id: run_id, cancelled: true } });
      if (cancelled && direction === "do" && phase !== "always") {
        throw new StepFailure("The run was cancelled.", { status: "cancelled" });
      }
    };
    // Without Postgres the lease runs out too, so any failure here has to stop the step.
    const timer = setInterval(() => watch().catch((reason: unknown) => controller.abort(reason)), WATCH_EVERY_MS);
    return { signal: controller.signal, done: () => clearInterval(timer) };
  };
}
