/**
 * Whenever we learn how a task's issue stands, that is compared with how it was last seen. Only a difference raises an
 * event, in the transaction that records it: so a change gives one event, however often and by whom it is reported.
 */

import { lockTask, noteTask, saveTaskState, type Task, type TaskFields, type TaskRef } from "../../engine/tasks.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { forgeEvent } from "../../language/events/forge.ts";
import { cleanJson } from "../../language/events/values.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import { visibleText } from "../../trackers/keyed/text.ts";
import type { Issue, IssuePatch } from "../../trackers/sink.ts";
import { sameValue } from "../../trackers/warnings.ts";
import { noteTransfer, noteUnreportedMove } from "./moves.ts";
import { hasSubscribers, isIssueOf, knownFields, NO_FIELDS, overdueFrom, raiseTaskEvent } from "./task-events.ts";

type Field = keyof TaskFields;
export const FIELDS = Object.keys(NO_FIELDS) as Field[];

export interface Observation {
  /** What was seen. Null stands for an empty field. */
  issue: IssuePatch;
  /** By the tracker's clock. Null where it has none. */
  at: Date | null;
  /** The fields that may have changed. Any other field that is seen for the first time counts as unchanged. */
  subjects: Field[];
  /** What they were before, where a report says. It stands in for a field that was never seen. */
  before?: IssuePatch;
  /** Several reports of one second can arrive in any order, so then each counts only for its `subjects`. */
  mayOvertake?: boolean;
  private: boolean;
  /** The account, when a webhook names one. */
  by?: string;
  /** The id of the forge's event, when one reports it. */
  eventId?: string;
  chain: string[];
}

/** An issue as a sink gives it. Of one from a sink that keeps nothing, only what we have just written is known. */
export function seenIn({ state, ...issue }: Issue, written: IssuePatch = {}): Pick<Observation, "issue" | "at"> {
  if (state === null) return { issue: written, at: null };
  const at = new Date(issue.updated_at);
  return { issue: { ...issue, state }, at: Number.isNaN(at.getTime()) ? null : at };
}

/** Gives the task as it now stands, or nothing when the issue is not one of our tasks. */
export async function recordObservation(
  tx: Queries,
  catalogue: StoredCatalogue,
  ref: TaskRef,
  observation: Observation,
): Promise<Task | undefined> {
  const task = await lockTask(tx, ref);
  const { chain, issue, before = {}, subjects } = observation;
  if (!task || !(isIssueOf(task, issue) || isIssueOf(task, before))) return undefined;
  // A time that has not come yet would make every report look late until then.
  const present = new Date();
  const at = observation.at && observation.at > present ? present : observation.at;
  const isNews = (name: Field): boolean => {
    const last = name === "state" ? task.state_at : task.fields_at;
    if (!at || !last || last > present) return true;
    return observation.mayOvertake && !subjects.includes(name) ? at > last : at >= last;
  };
  const seen = fieldsIn(issue, FIELDS.filter(isNews));
  const unsuspected = FIELDS.filter((name) => !subjects.includes(name));
  const old = knownFields(task, { ...fieldsIn(seen, unsuspected), ...fieldsIn(before, subjects) });
  const now = { ...old, ...seen };

  const due = (seen.due ?? task.due) || null;
  const overdue_at = due && now.state === "open" ? overdueFrom(catalogue, task, due) : null;
  await saveTaskState(tx, task.id, {
    fields: hasSubscribers(catalogue, "task.updated", "task.closed") ? { ...task.fields, ...seen } : {},
    ...(at && seen.state ? { state_at: at } : {}),
    ...(at && isNews("title") ? { fields_at: at } : {}),
    ...(due === task.due ? {} : { due, due_chain: chain }),
    ...(due === task.due && now.state === old.state ? {} : { overdue_at }),
  });
  if (now.state !== old.state) await noteTask(tx, task.id, { issue_state: now.state });

  const changed = FIELDS.filter((name) => !sameValue(old[name], now[name]));
  if (changed.length > 0) {
    await raiseTaskEvent(tx, catalogue, task, {
      type: changed.includes("state") && now.state === "closed" ? "task.closed" : "task.updated",
      id: observation.eventId && `task.changed ${task.id} ${observation.eventId}`,
      fields: now,
      private: observation.private,
      chain,
      attributes: { changed, changed_by: observation.by ?? "", old, new: now },
    });
  }
  return { ...task, due, issue_state: now.state, fields: now, due_chain: due === task.due ? task.due_chain : chain };
}

function fieldsIn(issue: Partial<Record<Field, unknown>>, names: Field[]): Partial<TaskFields> {
  const given = names.filter((name) => issue[name] !== undefined);
  const fields: Partial<TaskFields> = Object.fromEntries(given.map((name) => [name, issue[name] ?? ""]));
  if (fields.body) fields.body = visibleText(fields.body);
  return cleanJson(fields);
}

/** What each type of event reports. An edit names its fields itself. */
const SUBJECTS = new Map<string, Field | "text">([
  ["issue.closed", "state"],
  ["issue.reopened", "state"],
  ["issue.edited", "text"],
  ["issue.labeled", "labels"],
  ["issue.unlabeled", "labels"],
  ["issue.assigned", "assignees"],
  ["issue.unassigned", "assignees"],
  ["issue.milestoned", "milestone"],
  ["issue.demilestoned", "milestone"],
]);

/** For a forge's event that is not the echo of our own write. */
export async function noteReport(tx: Queries, catalogue: StoredCatalogue, event: EventEnvelope): Promise<void> {
  const from = forgeEvent(event);
  if (!from) return;
  const { tracker, forge, name } = from;
  if (forge.transfersIssues && name === "issue.transferred") return noteTransfer(tx, tracker, event);
  const subject = SUBJECTS.get(name);
  if (!subject || (subject !== "state" && !hasSubscribers(catalogue, "task.updated", "task.closed"))) return;
  await noteUnreportedMove(tx, tracker, event);
  const { repo_full_name, issue_number, issue_title, issue_body, labels, assignees, sender } = event.attributes;
  const { changed, old_title, old_body, milestone } = event.attributes;
  // A user's own type of this name can have other attributes.
  if (!Number.isSafeInteger(issue_number)) return;
  const plain = (body: unknown): unknown => (typeof body === "string" ? (forge.plainBody?.(body) ?? body) : undefined);
  const issue = {
    ...{ title: issue_title, body: plain(issue_body), labels, assignees },
    ...(subject === "state" && { state: name === "issue.closed" ? "closed" : "open" }),
    ...(subject === "milestone" && { milestone: name === "issue.milestoned" ? milestone : null }),
  } as IssuePatch;
  const edited = FIELDS.filter((field) => [changed].flat().includes(field));
  const ref = { tracker, repo: String(repo_full_name), number: Number(issue_number) };
  await recordObservation(tx, catalogue, ref, {
    issue,
    before: { title: old_title, body: plain(old_body) } as IssuePatch,
    mayOvertake: subject !== "state",
    at: new Date(event.timestamp),
    subjects: subject === "text" ? edited : [subject],
    private: event.attributes.private !== false,
    by: String(sender),
    eventId: event.id,
    chain: [],
  });
}
