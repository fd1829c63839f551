/** Finds what we have written in a keyed issue, so that a refresh or a reopening can put the task's text in its place. */

import type { TrackerStep } from "../../actions/step.ts";
import type { TaskSpec } from "../../language/task.ts";
import { type Revision, revise, type Text, type Texts } from "../../trackers/keyed/revise.ts";
import { fit } from "../../trackers/ledger/fit.ts";
import type { Issue } from "../../trackers/sink.ts";

export async function reviseIssue(
  step: TrackerStep<unknown>,
  task: TaskSpec,
  issue: Issue,
  taskId: string | null,
): Promise<Revision> {
  const { services, attempt, writer } = step;
  const sink = services.sinks.get(attempt.step.tracker);
  const fitted = ({ title, body }: Text): Text =>
    sink ? { title: fit(sink, "title", title, []), body: fit(sink, "body", body, []) } : { title, body };

  const stored = taskId && (await services.db.taskState.findUnique({ where: { task_id: taskId } }))?.texts;
  const first = !stored && (await textOfSteps(step, issue, taskId));
  const known = first ? { asked: fitted(first), shown: fitted(first) } : ((stored || null) as Texts | null);
  return revise(issue.state === null && known ? known.shown : issue, known, fitted(task), {
    fits: (body) => writer.fits(body),
    mayBeDone: attempt.step.sent !== null,
  });
}

/** What the step that made or last reopened the issue asked for, unless that has been pruned. */
async function textOfSteps(step: TrackerStep<unknown>, issue: Issue, taskId: string | null): Promise<Text | undefined> {
  const [row] = await step.services.db.$queryRaw<{ input: Text }[]>`
    SELECT input FROM task_spawn_log
    WHERE input IS NOT NULL AND (id = ${taskId} OR lower(repo) = lower(${issue.repo}) AND issue_number = ${issue.number}
      AND tracker = ${step.attempt.step.tracker} AND outcome = 'reopened')
    ORDER BY finished_at DESC LIMIT 1`;
  return row?.input;
}
