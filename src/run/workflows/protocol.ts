/**
 * What passes between workflows, their activities and those who start them. Open workflows have these in their
 * histories, so a later release has to read them as they are here.
 */

export const TASK_QUEUE = "activity-core";
export const RUN_WORKFLOW = "RunActivityWorkflow";
export const WAKE_SIGNAL = "wake";

/** Where a slow step runs. */
export interface Placement {
  taskQueue: string;
  /** The longest that one attempt takes. */
  timeoutMs: number;
  /** When no worker has taken it by then, it is placed again. */
  scheduleToStartMs?: number;
  /** Shown on the run while no worker can take it. */
  waitingFor?: string;
}

export interface Job extends Omit<Placement, "waitingFor"> {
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
  errors: string[];
}

export type Progress =
  | { result: RunResult }
  | {
      /** Null: until woken. */
      waitMs: number | null;
      jobs: Job[];
      /** Some rules still have to be evaluated. */
      plan: boolean;
    };

export interface RunActivities {
  evaluateRules(runId: string): Promise<void>;
  emitTasks(runId: string): Promise<Progress>;
  performStep(runId: string, stepId: string): Promise<void>;
}
