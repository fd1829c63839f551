/** Raises `task.overdue`. Our record says only when to ask: the tracker says whether the issue is still open and due. */

import { inMs } from "../common/backoff.ts";
import { DAY, MINUTE, SECOND } from "../common/duration.ts";
import { StepWait } from "../engine/step-errors.ts";
import { type DueTask, nextOverdueCheck, saveTaskState, takeDueTask } from "../engine/tasks.ts";
import { recordObservation, seenIn } from "../routing/chains/observations.ts";
import { hasSubscribers, knownFields, overdueFrom, raiseTaskEvent } from "../routing/chains/task-events.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import { usingTracker } from "../trackers/ledger/outages.ts";
import { TrackerError } from "../trackers/sink.ts";
import { mayBePrivate } from "./actions/task-changes.ts";
import type { RunServices } from "./services.ts";

/** Checks one task and gives true, or gives the time of the next check, if there is one. */
export async function checkOverdue(services: RunServices): Promise<true | Date | null> {
  const { db, catalogues, sinks, timeoutMs, log } = services;
  const catalogue = await catalogues.latest();
  if (!hasSubscribers(catalogue, "task.overdue")) return null;
  const task = await takeDueTask(db, [...sinks.keys()], inMs(3 * timeoutMs));
  if (!task) return nextOverdueCheck(db, [...sinks.keys()]);
  try {
    await usingTracker(db, sinks.get(task.tracker) ?? { name: task.tracker }, task.repo, () =>
      askTracker(services, catalogue, task),
    );
  } catch (error) {
    if (!(error instanceof TrackerError || error instanceof StepWait)) throw error;
    const refused = error instanceof TrackerError;
    if (refused)
      log.warn({ task: task.id }, `Cannot tell whether a task is overdue. Next try in a day: ${error.message}`);
    await saveTaskState(db, task.id, {
      overdue_at: inMs(refused ? DAY : error.wait.kind === "repository" ? MINUTE : SECOND),
    });
  }
  return true;
}

async function askTracker(services: RunServices, catalogue: StoredCatalogue, due: DueTask): Promise<void> {
  const { id, tracker, repo, issue_number } = due;
  const call = { signal: AbortSignal.timeout(services.timeoutMs) };
  const issue = await services.sinks.get(tracker)?.getIssue({ repo, number: issue_number ?? 0 }, call);
  const hidden = await mayBePrivate(services, due);

  await services.db.$transaction(async (tx) => {
    const observation = issue && { ...seenIn(issue), subjects: [], private: hidden, chain: [] };
    const task = observation && (await recordObservation(tx, catalogue, { id }, observation));
    const from = task?.due && task.issue_state === "open" ? overdueFrom(catalogue, task, task.due) : null;
    const isOverdue = from !== null && from <= new Date();
    await saveTaskState(tx, id, { overdue_at: isOverdue ? null : from });
    if (!task || !isOverdue) return;
    await raiseTaskEvent(tx, catalogue, task, {
      type: "task.overdue",
      id: `task.overdue ${id} ${task.due}`,
      attributes: {},
      fields: knownFields(task),
      private: hidden,
      chain: task.due_chain ?? [],
    });
  });
}
