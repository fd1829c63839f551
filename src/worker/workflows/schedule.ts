import { continueAsNew, proxyLocalActivities, sleep, workflowInfo } from "@temporalio/workflow";

export interface ScheduleActivities {
  /** Gives the milliseconds until it should be called again, or null when nothing due at `startedAt` is left. */
  wakeSchedule(lineage: string, startedAt: number): Promise<number | null>;
}

const { wakeSchedule } = proxyLocalActivities<ScheduleActivities>({
  startToCloseTimeout: "1 minute",
  retry: { maximumInterval: "10 seconds" },
});

/** What a Schedule starts. It only queues runs, so a slow run never holds up the next occurrence. */
export async function WakeScheduleWorkflow(lineage: string): Promise<void> {
  const startedAt = Date.now();
  const wake = (): Promise<number | null> => wakeSchedule(lineage, startedAt);
  for (let wait = await wake(); wait !== null; wait = await wake()) {
    if (wait > 0) await sleep(wait);
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof WakeScheduleWorkflow>(lineage);
  }
}
