import { listTasks, TASK_STATUSES, type TaskItem } from "../../operations/tasks.ts";
import { kindOf, placeName } from "../../trackers/registry.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, outsideLink, runLink } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function tasksPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const page = await listTasks(store, { ...pageQuery(visit), status: fields.status, definition: fields.definition });
  const { definitions } = await store.catalogues.latest();
  return {
    title: "Tasks",
    lead: "The issues that were opened, and those still to be.",
    body: list(visit, {
      page,
      filters: { status: TASK_STATUSES, definition: definitions.keys() },
      columns: {
        ...TASK_COLUMNS,
        Task: (task) => [describeTask(task), task.status === "held" && heldButtons(visit, task.id)],
      },
      whenEmpty: ui.empty(
        "No tasks yet",
        "A task appears when a rule matches. To see what a delivery would open, without writing anything:",
        "activity-core simulate FILE",
      ),
    }),
  };
}

export const TASK_COLUMNS: ui.Columns<TaskItem> = {
  Task: describeTask,
  Status: (task) => ui.badge(task.status),
  Definition: (task) => definitionLink(task.definition),
  Planned: (task) => ui.relativeTime(task.created_at),
};

function describeTask(task: TaskItem): Content {
  return [runLink(task.run_id, task.title ?? "(pruned)"), ui.note(issueOf(task)), ui.trouble(task)];
}

function issueOf({ tracker, repo = "", number, url }: TaskItem): Content {
  if (kindOf(tracker)?.onlyRecords) return `${repo} · only recorded, in no tracker`;
  return outsideLink(url, placeName(tracker, number ? `${repo}#${number}` : repo));
}

/** `id` is a definition's, a run's or a single task's. */
export function heldButtons(visit: Visit, id: string, suffix = ""): Content {
  const warning = "What is held will never be written.";
  return html`<div class="row">
    ${button(visit, "release", id, `Release${suffix}`)}${button(visit, "discard", id, `Discard${suffix}`, { warning })}
  </div>`;
}
