/**
 * Whenever we learn how a task's issue stands, that is compared with how it was last seen. Only a difference raises an
 * event, in the transaction that records it: so a change gives one event, however often and by whom it is reported.
 */
import type { EventEnvelope } from "../../language/event.ts";
import { cleanJson } from "../../language/events/values.ts";
import type { StoredCatalogue } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import { lockTask, saveTaskState, type Task, type TaskFields, type TaskRef } from "../../store/tasks.ts";
import { splitDue } from "../../trackers/github/due.ts";
import { visibleText } from "../../trackers/keyed/text.ts";
import { sameValue } from "../../trackers/losses.ts";
import type { Issue, IssuePatch } from "../../trackers/sink.ts";
import { noteTransfer, noteUnreportedMove } from "./moves.ts";
import { isHeard, isIssueOf, knownFields, NO_FIELDS, overdueFrom, raiseTaskEvent } from "./task-events.ts";

type Field = keyof TaskFields;
export const FIELDS = Object.keys(NO_FIELDS) as Field[];

export interface Sighting {
  /** What was seen. Null stands for an empty field. */
  issue: IssuePatch;
  /** By the tracker's clock. Null where it has none. */
  at: Date | null;
  /** The fields that are thought to have changed. Another that is seen for the first time is taken to have been so. */
  subjects: Field[];
  private: boolean;
  /** The account, when a webhook names one. */
  by?: string;
  /** The id of the forge's event, when one reports it. */
  eventId?: string;
  chain: string[];
}

/** An issue as a sink gives it. Of one from a sink that keeps nothing, only what we have just written is known. */
export function seenIn({ state, ...issue }: Issue, written: IssuePatch = {}): Pick<Sighting, "issue" | "at"> {
  if (state === null) return { issue: written, at: null };
  const at = new Date(issue.updated_at);
  return { issue: { ...issue, state }, at: Number.isNaN(at.getTime()) ? null : at };
}

/** Gives the task as it now stands, or nothing when the issue is not one of our tasks. */
export async function noteSighting(
  tx: Queries,
  catalogue: StoredCatalogue,
  ref: TaskRef,
  sighting: Sighting,
): Promise<Task | undefined> {
  const task = await lockTask(tx, ref);
  if (!task || !isIssueOf(task, sighting.issue)) return undefined;
  const { chain } = sighting;
  // A time that has not come yet would make every report look late until then.
  const present = new Date();
  const at = sighting.at && sighting.at > present ? present : sighting.at;
  const isNews = (name: Field): boolean => {
    const last = name === "state" ? task.state_at : task.fields_at;
    return !at || !last || at >= last || last > present;
  };
  const seen = fieldsIn(sighting.issue, FIELDS.filter(isNews));
  const unsuspected = FIELDS.filter((name) => !sighting.subjects.includes(name));
  const old = knownFields(task, fieldsIn(seen, unsuspected));
  const now = { ...old, ...seen };

  const due = (seen.due ?? task.due) || null;
  const overdue_at = due && now.state === "open" ? overdueFrom(catalogue, task, due) : null;
  await saveTaskState(tx, task.id, {
    fields: isHeard(catalogue, "task.updated", "task.closed") ? { ...task.fields, ...seen } : {},
    ...(at && seen.state ? { state_at: at } : {}),
    ...(at && isNews("title") ? { fields_at: at } : {}),
    ...(due === task.due ? {} : { due, due_chain: chain }),
    ...(due === task.due && now.state === old.state ? {} : { overdue_at }),
  });
  if (now.state !== old.state)
    await tx.ledgerStep.updateMany({ where: { id: task.id }, data: { issue_state: now.state } });

  const changed = FIELDS.filter((name) => !sameValue(old[name], now[name]));
  if (changed.length > 0) {
    await raiseTaskEvent(tx, catalogue, task, {
      type: changed.includes("state") && now.state === "closed" ? "task.closed" : "task.updated",
      id: sighting.eventId && `task.changed ${task.id} ${sighting.eventId}`,
      ...{ fields: now, private: sighting.private, chain },
      attributes: { changed, changed_by: sighting.by ?? "", old, new: now },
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

const REPORT = /^(gitea|github)\.issue\.(closed|reopened|labeled)$/;

/** For a forge's event that is not the echo of our own write. */
export async function noteReport(tx: Queries, catalogue: StoredCatalogue, event: EventEnvelope): Promise<void> {
  if (event.type === "github.issue.transferred") return noteTransfer(tx, event);
  const [, tracker, verb] = REPORT.exec(event.type) ?? [];
  if (!tracker || (verb === "labeled" && !isHeard(catalogue, "task.updated", "task.closed"))) return;
  await noteUnreportedMove(tx, tracker, event);
  const { repo_full_name, issue_number, issue_title, issue_body, labels, assignees, sender } = event.attributes;
  const state = verb === "closed" ? "closed" : "open";
  const issue = { title: issue_title, body: splitDue(String(issue_body)).body, labels, assignees } as IssuePatch;
  await noteSighting(
    tx,
    catalogue,
    { tracker, repo: String(repo_full_name), number: Number(issue_number) },
    {
      issue: verb === "labeled" ? issue : { ...issue, state },
      at: new Date(event.timestamp),
      subjects: [verb === "labeled" ? "labels" : "state"],
      private: event.attributes.private !== false,
      by: String(sender),
      eventId: event.id,
      chain: [],
    },
  );
}
