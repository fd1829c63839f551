/** What our own steps do to tasks, noted for the definitions that follow them. */
import type { TaskSpec, TrackerName } from "../../language/task.ts";
import { FIELDS, noteSighting, seenIn } from "../../routing/chains/sightings.ts";
import { isHeard, knownFields, NO_FIELDS, overdueFrom, raiseTaskEvent } from "../../routing/chains/task-events.ts";
import { chainAfter } from "../../store/runs.ts";
import { lockTask, saveTaskState, type Task, type TaskRef } from "../../store/tasks.ts";
import type { Issue, IssuePatch } from "../../trackers/sink.ts";
import type { RunServices } from "../services.ts";
import type { Performed } from "./handler.ts";
import type { TrackerStep } from "./tracker-step.ts";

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
  const { services, attempt, loaded, writer } = step;
  const { due } = step.input as TaskSpec;
  const { repo } = performed.issue;
  const catalogue = await services.catalogues.latest();
  const heard = isHeard(catalogue, "task.created");
  if (!heard && !due) return performed;
  const hidden = heard && (await writer.call(() => mayBePrivate(services, { tracker: attempt.step.tracker, repo })));
  const { id } = attempt.step;
  const chain = chainAfter(loaded.run);

  return {
    ...performed,
    async commit(tx) {
      await performed.commit?.(tx);
      if (due)
        await saveTaskState(tx, id, { due, due_chain: chain, overdue_at: overdueFrom(catalogue, attempt.step, due) });
      const task = heard && (await lockTask(tx, { id }));
      if (!task) return;
      const fields = knownFields(task);
      const attributes = { old: NO_FIELDS, new: fields };
      await raiseTaskEvent(tx, catalogue, task, { type: "task.created", fields, private: hidden, chain, attributes });
    },
  };
}

/** Changes an issue, and notes the change if the issue is one of our tasks. */
export async function changeIssue(step: TrackerStep<unknown>, issue: Issue, patch: IssuePatch): Promise<Issue> {
  const { services, attempt, loaded, writer } = step;
  const { tracker, key_id } = attempt.step;
  const { repo, number } = issue;
  // The null sink has no numbers, so there only a key tells which task is meant.
  const ref: TaskRef = number === 0 && key_id ? { key_id } : { tracker, repo, number };
  const catalogue = await services.catalogues.latest();
  const heard = isHeard(catalogue, "task.updated", "task.closed");
  const about = {
    private: heard && (await writer.call(() => mayBePrivate(services, { tracker, repo }))),
    chain: chainAfter(loaded.run),
  };

  // Noted first, so that an attempt which finds its change already made still knows the old values.
  if (heard)
    await services.db.$transaction((tx) =>
      noteSighting(tx, catalogue, ref, { ...about, ...seenIn(issue), subjects: [] }),
    );
  const changed = await writer.update(issue, patch);
  const after = { ...about, ...seenIn(changed, patch), subjects: FIELDS };
  await services.db.$transaction((tx) => noteSighting(tx, catalogue, ref, after));
  return changed;
}
