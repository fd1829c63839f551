/** The entry of the workflow bundle. */
export { RunActivityWorkflow } from "./run.ts";
export { WakeScheduleWorkflow } from "./schedule.ts";
