import {
  ApplicationFailure,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { type BatchResult, type Job, type RunActivities, type RunResult, WAKE_SIGNAL } from "./protocol.ts";

// Local activities spare Temporal's server, which is the bottleneck. They may run twice, and the ledger allows for that.
const { evaluateRules, emitTasks, passOverBatch } = proxyLocalActivities<RunActivities>({
  startToCloseTimeout: "30m",
  retry: { maximumInterval: "15s", nonRetryableErrorTypes: ["UserError"] },
});

/**
 * One run of one definition or, under a backlog, one pass over a batch of runs. It decides nothing: the plan and the
 * state of each step are in Postgres, and a signal only makes it look again. So it can be lost, or started by a
 * stranger, without a write being lost or made.
 */
export function RunActivityWorkflow(runs: string | string[]): Promise<RunResult | BatchResult> {
  return Array.isArray(runs) ? passOverBatch(workflowInfo().workflowId, runs) : carryOut(runs);
}

async function carryOut(runId: string): Promise<RunResult> {
  const underWay = new Set<string>();
  let woken = false;
  setHandler(defineSignal(WAKE_SIGNAL), () => {
    woken = true;
  });

  function start({ stepId, summary, taskQueue, timeoutMs, scheduleToStartMs }: Job): void {
    const ended = (): void => {
      underWay.delete(stepId);
      woken = true;
    };
    underWay.add(stepId);
    proxyActivities<RunActivities>({
      taskQueue,
      summary,
      startToCloseTimeout: timeoutMs + 60_000,
      scheduleToStartTimeout: scheduleToStartMs,
      heartbeatTimeout: "15s",
      retry: { maximumAttempts: 2 },
    })
      .performStep(runId, stepId)
      .then(ended, ended);
  }

  for (let plan = true; ; ) {
    woken = false;
    if (plan) await evaluateRules(runId);
    const progress = await emitTasks(runId);
    if ("result" in progress) {
      const { result } = progress;
      if (result.status !== "failed") return result;
      throw ApplicationFailure.nonRetryable(result.errors.join("\n").slice(0, 2000), "RunFailed", result);
    }

    plan = progress.plan;
    for (const job of progress.jobs) if (!underWay.has(job.stepId)) start(job);
    if (progress.waitMs === null) await condition(() => woken);
    else if (progress.waitMs > 0) await condition(() => woken, progress.waitMs);
    if (workflowInfo().continueAsNewSuggested && underWay.size === 0) await continueAsNew(runId);
  }
}
