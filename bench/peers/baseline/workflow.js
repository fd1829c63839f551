import { proxyActivities } from "@temporalio/workflow";

const activities = proxyActivities({ startToCloseTimeout: "1 minute" });

/** The stages of a run, each as an ordinary activity. */
export async function handleEvent(id, event) {
  const definitions = await activities.load();
  await activities.resolveContext();
  const tasks = await activities.evaluateRules(definitions, event);
  await activities.executeInstructions();
  await activities.emitTasks(id, tasks);
  await activities.logRun(id, tasks.length);
}
