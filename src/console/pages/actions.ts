import { type ActionItem, listActions } from "../../operations/actions.ts";
import { type Content, html } from "../view/html.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function actionsPage(visit: Visit): Promise<View> {
  return {
    title: "Actions",
    lead: ["What a rule's steps can do. To add your own, run ", ui.code("activity-core new action NAME"), "."],
    body: list(visit, {
      page: await listActions(visit.store, pageQuery(visit)),
      columns: {
        Action: ({ id, description, input, output }) => [
          html`<strong>${id}</strong>`,
          ui.note(ui.message(description)),
          html`<details><summary>Input and output</summary>${ui.data({ input, output })}</details>`,
        ],
        Status: ({ status }) => ui.badge(status),
        Runner: (action) => html`<span class="short">${ui.words(action.runner)}${workers(action)}</span>`,
      },
      // The built-in actions are always there.
      whenEmpty: null,
    }),
  };
}

function workers({ capability, workers }: ActionItem): Content {
  if (!workers) return null;
  if (workers.length === 0) return html`<div class="note bad">no worker serves ${capability}</div>`;
  return ui.note(ui.counted(workers.length, "worker"));
}
