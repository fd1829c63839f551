import { continueAsNew, proxyLocalActivities, sleep, workflowInfo } from "@temporalio/workflow";

export interface ScheduleActivities {
  /** Gives the wait in milliseconds before it should be called again, or null when nothing due at `rungAt` is left. */
  wakeSchedule(lineage: string, rungAt: number): Promise<number | null>;
}

const { wakeSchedule } = proxyLocalActivities<ScheduleActivities>({
  startToCloseTimeout: "1 minute",
  retry: { maximumInterval: "10 seconds" },
});

/** What a Schedule starts. It only queues runs, so a slow run never holds up the next occurrence. */
export async function WakeScheduleWorkflow(lineage: string): Promise<void> {
  const rungAt = Date.now();
  for (let wait = await wakeSchedule(lineage, rungAt); wait !== null; wait = await wakeSchedule(lineage, rungAt)) {
    if (wait > 0) await sleep(wait);
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof WakeScheduleWorkflow>(lineage);
  }
}
