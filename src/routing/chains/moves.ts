/** A task follows its issue to a new address, so that later reports about the issue still find it. */

import { type IssueAddress, lockTask, moveTask, transferTask } from "../../engine/tasks.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { forgeEvent } from "../../language/events/forge.ts";
import type { Queries } from "../../store/database.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { sameName } from "../../trackers/warnings.ts";
import { isIssueOf, knownFields } from "./task-events.ts";

function addressIn({ attributes }: EventEnvelope): IssueAddress {
  const { repo_full_name, issue_number, html_url } = attributes;
  return { repo: String(repo_full_name), number: Number(issue_number), url: String(html_url) };
}

export async function noteTransfer(tx: Queries, tracker: string, event: EventEnvelope): Promise<void> {
  const { old_repo_full_name, old_issue_number, issue_title, issue_body } = event.attributes;
  const from = { tracker, repo: String(old_repo_full_name), number: Number(old_issue_number) };
  const task = await lockTask(tx, from);
  if (task && isIssueOf(task, { title: String(issue_title), body: String(issue_body) })) {
    await transferTask(tx, task.id, addressIn(event));
  }
}

/** For an event about an issue with our marker, at an address that no task has: nobody told us of a rename or a transfer. */
export async function noteUnreportedMove(tx: Queries, tracker: string, event: EventEnvelope): Promise<void> {
  const { issue_body, issue_title, author } = event.attributes;
  const ids = markedWrites(String(issue_body));
  const to = addressIn(event);
  if (ids.length === 0 || (await lockTask(tx, { tracker, ...to }))) return;
  const write = await tx.trackerWrite.findFirst({ where: { id: { in: ids }, tracker, kind: "opened" } });
  // People copy our issues, marker and all.
  if (!write || !sameName(write.account, String(author))) return;
  const task = await lockTask(tx, { id: write.step_id });
  if (!task || sameName(task.repo, to.repo)) return;
  if (task.issue_number === to.number) await moveTask(tx, task.id, to);
  else if (forgeEvent(event)?.forge.transfersIssues && issue_title === knownFields(task).title)
    await transferTask(tx, task.id, to);
}
