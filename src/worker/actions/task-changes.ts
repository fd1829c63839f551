/** What our own steps do to tasks, noted for the definitions that follow them. */

import type { Performed, TrackerStep } from "../../actions/step.ts";
import { chainAfter } from "../../engine/runs.ts";
import { lockTask, saveTaskState, type Task, type TaskRef } from "../../engine/tasks.ts";
import type { TaskSpec, TrackerName } from "../../language/task.ts";
import { FIELDS, type Observation, recordObservation, seenIn } from "../../routing/chains/observations.ts";
import {
  hasSubscribers,
  knownFields,
  NO_FIELDS,
  overdueFrom,
  raiseTaskEvent,
} from "../../routing/chains/task-events.ts";
import type { Issue, IssuePatch } from "../../trackers/sink.ts";
import type { RunServices } from "../services.ts";

/** Where a tracker cannot say, the repository counts as private, which can only narrow what may follow. */
export async function mayBePrivate(
  { forges, timeoutMs }: RunServices,
  { tracker, repo }: Pick<Task, "tracker" | "repo">,
): Promise<boolean> {
  const asked = forges.get(tracker as TrackerName)?.getRepository(repo, { signal: AbortSignal.timeout(timeoutMs) });
  return (await asked?.catch(() => undefined))?.private ?? true;
}

/** Adds to the commit of a step that made an issue. A task with no due date and no listener needs nothing. */
export async function withNewTask(step: TrackerStep<unknown>, performed: Performed): Promise<Performed> {
  if (!performed.issue?.made) return performed;
  const { services, attempt, loaded, writer, newest: catalogue } = step;
  const { due } = step.input as TaskSpec;
  const { repo } = performed.issue;
  const subscribed = hasSubscribers(catalogue, "task.created");
  if (!subscribed && !due) return performed;
  const isPrivate =
    subscribed && (await writer.call(() => mayBePrivate(services, { tracker: attempt.step.tracker, repo })));
  const { id } = attempt.step;
  const chain = chainAfter(loaded.run);

  return {
    ...performed,
    async commit(tx) {
      await performed.commit?.(tx);
      if (due)
        await saveTaskState(tx, id, { due, due_chain: chain, overdue_at: overdueFrom(catalogue, attempt.step, due) });
      const task = subscribed && (await lockTask(tx, { id }));
      if (!task) return;
      const fields = knownFields(task);
      const about = { fields, private: isPrivate, chain, attributes: { old: NO_FIELDS, new: fields } };
      await raiseTaskEvent(tx, catalogue, task, { type: "task.created", ...about });
    },
  };
}

/** Gives a function that records how an issue stands, if it is one of our tasks. */
async function observerOf({ services, attempt, loaded, writer }: TrackerStep<unknown>, { repo, number }: Issue) {
  const { tracker, key_id } = attempt.step;
  // The null sink has no numbers, so there only a key tells which task is meant.
  const ref: TaskRef = number === 0 && key_id ? { key_id } : { tracker, repo, number };
  const catalogue = await services.catalogues.latest();
  const subscribed = hasSubscribers(catalogue, "task.updated", "task.closed");
  const about = {
    private: subscribed && (await writer.call(() => mayBePrivate(services, { tracker, repo }))),
    chain: chainAfter(loaded.run),
  };
  const note = (seen: Pick<Observation, "issue" | "at">, subjects: Observation["subjects"]): Promise<unknown> =>
    services.db.$transaction((tx) => recordObservation(tx, catalogue, ref, { ...about, ...seen, subjects }));
  return { subscribed, note };
}

export async function noteSeen(step: TrackerStep<unknown>, issue: Issue): Promise<void> {
  await (await observerOf(step, issue)).note(seenIn(issue), []);
}

export async function changeIssue(step: TrackerStep<unknown>, issue: Issue, patch: IssuePatch): Promise<Issue> {
  // It is no task, although one may have its number.
  if (issue.is_pull_request) return step.writer.update(issue, patch);
  const { subscribed, note } = await observerOf(step, issue);
  // Noted first, so that an attempt which finds its change already made still knows the old values.
  if (subscribed) await note(seenIn(issue), []);
  const changed = await step.writer.update(issue, patch);
  await note(seenIn(changed, patch), FIELDS);
  return changed;
}
