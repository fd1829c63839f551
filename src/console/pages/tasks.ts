import { type Held, heldOffer } from "../../operations/held-steps.ts";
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
        Task: (task) => [
          describeTask(task),
          task.status === "held" && heldButtons(visit, { id: task.id, ids: [task.id], more: false, tasks: [task] }),
        ],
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

/** They act on what `held` lists, and on nothing that is held later. */
export function heldButtons(visit: Visit, { id, ids, more, tasks }: Held, suffix = ""): Content {
  const fields = { shown: ids.join(" ") };
  const which = more ? ` the oldest ${ui.number(ids.length)}` : suffix;
  const warning = html`${ids.length === 1 ? "This held task" : `These ${ui.counted(ids.length, "held task")}`} will never be written:
    <ul>${tasks.map((task) => html`<li><bdi>${task.title}</bdi>${ui.note(issueOf(task))}</li>`)}</ul>
    ${ids.length > tasks.length && `and ${ui.number(ids.length - tasks.length)} more.`}`;
  return html`<div class="row">
    ${button(visit, heldOffer(visit.caller, "release", id, ids.length), `Release${which}`, { fields })}
    ${button(visit, heldOffer(visit.caller, "discard", id, ids.length), `Discard${which}`, { fields, warning })}
  </div>`;
}
