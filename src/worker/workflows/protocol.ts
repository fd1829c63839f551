/**
 * What passes between workflows, their activities and those who start them. Open workflows have these in their
 * histories, so a later release has to read them as they are here. A history is open to whoever reaches Temporal and
 * is never pruned with its run, so these hold only ids, addresses and fixed words.
 */

export const TASK_QUEUE = "activity-core";
export const RUN_WORKFLOW = "RunActivityWorkflow";
export const WAKE_SIGNAL = "wake";

/** Polled by every worker that serves the capability. */
export function capabilityQueue(capability: string): string {
  return `${TASK_QUEUE}.capability.${capability}`;
}

/** Polled by that one worker. */
export function workerQueue(workerId: string): string {
  return `${TASK_QUEUE}.worker.${workerId}`;
}

/** Where a slow step runs. */
export interface Placement {
  taskQueue: string;
  /** The longest that one attempt takes. */
  timeoutMs: number;
  /** When no worker has taken it by then, it is placed again. */
  scheduleToStartMs?: number;
}

export interface Job extends Placement {
  stepId: string;
  summary: string;
}

/** The workflow's result, as the Temporal UI shows it. */
export interface RunResult {
  status: string;
  /** The rules that matched. */
  fired: string[];
  issues: string[];
  steps: string[];
  /** What failed. Why is in Postgres. */
  errors: string[];
}

/** What became of each run of a batch, by its id: its final status, `waits` or `moved on`. */
export type BatchResult = Record<string, string>;

export type Progress =
  | { result: RunResult }
  | {
      /** Null: until woken. Only the histories of 0.1.0 have a time above 0, for which the workflow sets a timer. */
      waitMs: number | null;
      jobs: Job[];
      /** Some rules still have to be evaluated. */
      plan: boolean;
    };

export interface RunActivities {
  evaluateRules(runId: string): Promise<void>;
  emitTasks(runId: string): Promise<Progress>;
  passOverBatch(batchId: string, runIds: string[]): Promise<BatchResult>;
  performStep(runId: string, stepId: string): Promise<void>;
}
