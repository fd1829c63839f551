import { Context } from "@temporalio/activity";
import { actionNamed } from "../actions/registry.ts";
import { shared } from "../common/deadline.ts";
import { noteFault } from "../engine/progress.ts";
import { runCancelled, StepWait, Superseded } from "../engine/step-errors.ts";
import { isCleanup } from "../engine/steps.ts";
import { wakeSchedule } from "../routing/schedules/wake.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { passOverBatch } from "./batch.ts";
import { wakeWaitingSteps } from "./capabilities/placement.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { emitPlacedStep, emitTasks } from "./emit.ts";
import { evaluateRules } from "./evaluate.ts";
import { shownError } from "./faults.ts";
import type { Supervisor } from "./perform.ts";
import type { RunServices } from "./services.ts";
import type { BatchResult, RunActivities } from "./workflows/protocol.ts";
import type { ScheduleActivities } from "./workflows/schedule.ts";

const WATCH_EVERY_MS = 500;
/** While a Schedule's workflow sleeps it starts no other, and meanwhile the clock or the calendar may change. */
const LONGEST_SLEEP_MS = 10_000;

/** The dispatcher, once there is one, hears of the runs that are at work and of those that have gone as far as they can. */
export function createRunActivities(services: RunServices, dispatcher: () => Dispatcher | undefined): RunActivities {
  const during = <Result>(runId: string, work: () => Promise<Result>): Promise<Result> =>
    (dispatcher()?.during(runId, work) ?? work()).catch(async (error: unknown) => {
      // The next pass that gets through replaces it. While Postgres is away nothing is shown.
      await noteFault(services.db, runId, shownError(services.settings, error)).catch(() => {});
      throw error;
    });
  return {
    evaluateRules: (runId) => during(runId, () => evaluateRules(services, runId)),
    async emitTasks(runId) {
      const progress = await during(runId, () => emitTasks(services, runId)).finally(() => dispatcher()?.passed(runId));
      // A dispatcher ends each sleep. Runs that a timer woke would come back without taking turns.
      return "result" in progress || progress.waitMs === 0 ? progress : { ...progress, waitMs: null };
    },
    passOverBatch(batchId, runIds) {
      const pass = (): Promise<BatchResult> => passOverBatch(services, batchId, runIds);
      return (dispatcher()?.during(batchId, pass) ?? pass()).finally(() => dispatcher()?.passed(batchId));
    },
    performStep: (runId, stepId) => performPlacedStep(services, runId, stepId),
  };
}

export function createScheduleActivities(store: CatalogueStore): ScheduleActivities {
  return {
    async wakeSchedule(lineage, startedAt) {
      const { nextAt } = await wakeSchedule(store, lineage, Date.now());
      if (nextAt === null || nextAt > startedAt) return null;
      // Left over from a long catch-up, or not yet due here because Temporal's clock is ahead of ours.
      return Math.min(Math.max(0, nextAt - Date.now()), LONGEST_SLEEP_MS);
    },
  };
}

/** For the queues of capabilities. Whatever Temporal hands over there, only the operator's actions are run. */
export function createStepActivities(services: RunServices): Pick<RunActivities, "performStep"> {
  return {
    async performStep(runId, stepId) {
      const step = await services.db.ledgerStep.findUnique({ where: { id: stepId }, select: { action: true } });
      if (step && actionNamed(step.action).placement === "by capability")
        await performPlacedStep(services, runId, stepId);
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
    const ask = shared(async () => {
      const askedAt = Date.now();
      await attempt.renew();
      const cancelled = await db.activityRun.count({ where: { id: attempt.step.run_id, cancelled: true } });
      if (cancelled && !isCleanup(attempt.step)) controller.abort(runCancelled());
      confirmedAt = askedAt;
    });
    const timer = setInterval(() => {
      activity.heartbeat();
      const mustGo = activity.cancellationDetails?.workerShutdown || Date.now() - confirmedAt > timeoutMs + 1000;
      if (mustGo) controller.abort(new StepWait({ kind: "worker" }, new Date()));
      ask().catch((error: unknown) => error instanceof Superseded && controller.abort(error));
    }, WATCH_EVERY_MS);
    return { signal: controller.signal, done: () => clearInterval(timer) };
  };
}
