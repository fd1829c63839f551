/** Raises `task.overdue`. Our record says only when to ask: the tracker says whether the issue is still open and due. */
import { DAY, SECOND } from "../language/duration.ts";
import { noteSighting, seenIn } from "../routing/chains/sightings.ts";
import { isHeard, knownFields, overdueFrom, raiseTaskEvent } from "../routing/chains/task-events.ts";
import type { StoredCatalogue } from "../store/catalogue.ts";
import { type DueTask, saveTaskState, takeDueTask } from "../store/tasks.ts";
import { StepWait } from "../trackers/ledger/attempt.ts";
import { laneOf, usingTracker } from "../trackers/ledger/outages.ts";
import { TrackerError } from "../trackers/sink.ts";
import { inMs } from "../waits.ts";
import { mayBePrivate } from "./actions/task-changes.ts";
import type { RunServices } from "./services.ts";

/** Looks at one task, and says whether there was one. */
export async function lookForOverdue(services: RunServices): Promise<boolean> {
  const { db, catalogues, sinks, timeoutMs, log } = services;
  const catalogue = await catalogues.latest();
  if (!isHeard(catalogue, "task.overdue")) return false;
  const task = await takeDueTask(db, [...sinks.keys()], inMs(3 * timeoutMs));
  if (!task) return false;
  try {
    await usingTracker(db, laneOf(sinks.get(task.tracker) ?? { name: task.tracker }, task.repo), () =>
      askTracker(services, catalogue, task),
    );
  } catch (error) {
    if (!(error instanceof TrackerError || error instanceof StepWait)) throw error;
    const refused = error instanceof TrackerError;
    if (refused)
      log.warn({ task: task.id }, `Cannot tell whether a task is overdue. Next try in a day: ${error.message}`);
    await saveTaskState(db, task.id, { overdue_at: inMs(refused ? DAY : SECOND) });
  }
  return true;
}

async function askTracker(services: RunServices, catalogue: StoredCatalogue, due: DueTask): Promise<void> {
  const { id, tracker, repo, issue_number } = due;
  const call = { signal: AbortSignal.timeout(services.timeoutMs) };
  const issue = await services.sinks.get(tracker)?.getIssue({ repo, number: issue_number ?? 0 }, call);
  const hidden = await mayBePrivate(services, due);

  await services.db.$transaction(async (tx) => {
    const sighting = issue && { ...seenIn(issue), subjects: [], private: hidden, chain: [] };
    const task = sighting && (await noteSighting(tx, catalogue, { id }, sighting));
    const from = task?.due && task.issue_state === "open" ? overdueFrom(catalogue, task, task.due) : null;
    const isOverdue = from !== null && from <= new Date();
    await saveTaskState(tx, id, { overdue_at: isOverdue ? null : from });
    if (!task || !isOverdue) return;
    await raiseTaskEvent(tx, catalogue, task, {
      ...{ type: "task.overdue", id: `task.overdue ${id} ${task.due}`, attributes: {} },
      ...{ fields: knownFields(task), private: hidden, chain: task.due_chain ?? [] },
    });
  });
}
