/** A task is a step that makes an issue. Its row also keeps how that issue was last seen. */
import type { Queries } from "./database.ts";

export interface SeenIssue {
  repo: string;
  number: number;
  state: "open" | "closed" | null;
}

/** Records a change to an issue, by us or by a person, if it is one of our tasks. */
export async function noteIssueChange(queries: Queries, tracker: string, issue: SeenIssue): Promise<void> {
  if (!issue.state) return;
  await queries.$executeRaw`
    UPDATE task_spawn_log SET issue_state = ${issue.state}
    WHERE lower(repo) = lower(${issue.repo}) AND issue_number = ${issue.number}::bigint AND tracker = ${tracker}
      AND issue_state <> ${issue.state}`;
}
