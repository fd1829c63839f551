/** Trouble that comes back may read differently. What we wrote gives way to the new text, and what people wrote stays. */
import type { TaskContent, TaskSpec } from "../../language/task.ts";
import { withTextReplaced } from "../../trackers/keyed/text.ts";
import { type Issue, TrackerError } from "../../trackers/sink.ts";
import type { TrackerStep } from "./tracker-step.ts";

type Text = Pick<TaskContent, "title" | "body">;

/** How many of an issue's reopenings are looked through for the text that it has now. */
const REOPENINGS = 20;

/** Says in a comment what is new, and gives the title and body with which to reopen the issue. */
export async function announceReturn(step: TrackerStep<TaskSpec>, issue: Issue, taskId: string | null): Promise<Text> {
  const { input: task, writer } = step;
  // An earlier attempt has reopened it.
  if (issue.state !== "closed") return issue;
  const earlier = await textsWritten(step, issue, taskId);
  const title = earlier.some((text) => text.title === issue.title) ? task.title : issue.title;
  const bodies = [...earlier.filter((text) => text.body.trim()), ...earlier.filter((text) => !text.body.trim())];
  const rewritten = bodies
    .map((text) => withTextReplaced(issue.body, text.body, task.body))
    .find((body) => body !== null);
  // What does not fit would be cut from the end, where people's notes are.
  const body = rewritten !== undefined && writer.fits(rewritten) ? rewritten : issue.body;

  const last = earlier[0] ?? { title: issue.title, body: issue.body.includes(task.body.trim()) ? task.body : null };
  if (last.title !== task.title || last.body !== task.body) await comment(step, issue);
  return { title, body };
}

/** What the steps that made and reopened the issue asked for, newest first, as far as it has not been pruned. */
async function textsWritten(
  { services, attempt }: TrackerStep<unknown>,
  issue: Issue,
  taskId: string | null,
): Promise<Text[]> {
  const rows = await services.db.$queryRaw<{ input: Text }[]>`
    SELECT input FROM task_spawn_log
    WHERE input IS NOT NULL AND (id = ${taskId} OR lower(repo) = lower(${issue.repo}) AND issue_number = ${issue.number}
      AND tracker = ${attempt.step.tracker} AND outcome = 'reopened')
    ORDER BY finished_at DESC LIMIT ${REOPENINGS}`;
  return rows.map(({ input }) => input);
}

/** A tracker that takes no comment here can still reopen the issue. */
async function comment({ input: task, writer }: TrackerStep<TaskSpec>, issue: Issue): Promise<void> {
  try {
    await writer.comment(issue, `This is back: ${task.title}\n\n${task.body}`.trimEnd());
  } catch (error) {
    if (!(error instanceof TrackerError && error.kind === "permanent")) throw error;
    writer.losses.push(`The comment with the new text was refused: ${error.message}`);
  }
}
