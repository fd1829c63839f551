/** The `task.*` events: who listens, and what they say. */

import { randomUUID } from "node:crypto";
import { DAY } from "../../common/duration.ts";
import type { JsonObject } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { Task, TaskFields } from "../../engine/tasks.ts";
import { fromWall } from "../../language/calendar/zone.ts";
import { causesOf } from "../../language/planning/scope-types.ts";
import { definitionOfLineage, type StoredCatalogue } from "../../store/catalogue.ts";
import type { Queries } from "../../store/database.ts";
import { raiseEvent } from "../../store/events.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { issueWriteId } from "../../trackers/ledger/writer.ts";
import type { IssuePatch } from "../../trackers/sink.ts";

type TaskEventType = "task.created" | "task.updated" | "task.closed" | "task.overdue";

const subscribedTypes = memoizeWeakly(
  ({ definitions }: StoredCatalogue) =>
    new Set([...definitions.values()].flatMap((one) => (one.status === "active" ? causesOf(one) : []))),
);

/** Whether an active definition listens to one of these. An event without a subscriber is not raised. */
export function hasSubscribers(catalogue: StoredCatalogue, ...types: TaskEventType[]): boolean {
  return types.some((type) => subscribedTypes(catalogue).has(type));
}

export const NO_FIELDS: TaskFields = {
  title: "",
  body: "",
  state: "",
  labels: [],
  assignees: [],
  milestone: "",
  due: "",
};

/** The task as it was last seen. For a field that was never seen, `assumed` stands in, or else what the task asked for. */
export function knownFields(task: Task, assumed: Partial<TaskFields> = {}): TaskFields {
  const { title, body, labels, assignees, milestone = "" } = task.input ?? NO_FIELDS;
  const asked = { title, body, labels, assignees, milestone, due: task.due ?? "" };
  return { ...asked, ...assumed, ...task.fields, state: task.issue_state };
}

/** The number may be somebody else's by now, in a new repository of the same name. People also delete our marker. */
export function isIssueOf(task: Task, { title, body }: IssuePatch): boolean {
  if (task.issue_number === null || title === knownFields(task).title) return true;
  return markedWrites(body ?? "").some((id) => id === issueWriteId(task.id) || id === task.key_id);
}

/** A task is overdue from the end of its due day, in the zone of the definition that made it. */
export function overdueFrom(catalogue: StoredCatalogue, { lineage }: Pick<Task, "lineage">, due: string): Date {
  const zone = definitionOfLineage(catalogue, lineage)?.timezone ?? "UTC";
  return new Date(fromWall(Date.parse(due) + DAY, zone));
}

interface TaskEvent {
  type: TaskEventType;
  /** Given where the same event may be raised again, as it is when its cause comes anew after a restore. */
  id?: string;
  fields: TaskFields;
  private: boolean;
  chain: string[];
  attributes: JsonObject;
}

export async function raiseTaskEvent(
  tx: Queries,
  catalogue: StoredCatalogue,
  task: Task,
  event: TaskEvent,
): Promise<void> {
  const { type, id = type === "task.created" ? `${type} ${task.id}` : randomUUID(), fields, chain } = event;
  if (!hasSubscribers(catalogue, type)) return;
  const attributes = {
    task_id: task.id,
    definition_id: definitionOfLineage(catalogue, task.lineage)?.id ?? task.lineage,
    rule_id: task.rule_id,
    key: task.input?.key ?? "",
    tracker: task.tracker,
    repo_full_name: task.repo,
    private: event.private,
    issue_number: task.issue_number ?? 0,
    html_url: task.issue_url ?? "",
    issue_title: fields.title,
    labels: fields.labels,
    assignees: fields.assignees,
    due: fields.due,
    ...event.attributes,
  };
  await raiseEvent(tx, { id, type, chain, attributes });
}
