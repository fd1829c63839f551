import { APPROVAL_STATUSES } from "../../engine/approvals.ts";
import { listApprovals } from "../../operations/approvals.ts";
import { html } from "../view/html.ts";
import { definitionLink, link, pathOf } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function approvalsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const query = { ...pageQuery(visit), status: fields.status, definition: fields.definition };
  const { definitions } = await store.catalogues.latest();
  return {
    title: "Approvals",
    lead: "Tasks that are written only once a person agrees.",
    body: list(visit, {
      page: await listApprovals(store, query),
      filters: { status: APPROVAL_STATUSES, definition: definitions.keys() },
      columns: {
        Request: ({ id, tasks: [first, ...others], summary }) => [
          link(pathOf("approvals", id), first?.title ?? id),
          others.length > 0 && html` <span class="quiet">and ${others.length} more</span>`,
          ui.note(summary),
        ],
        Status: (item) => [
          ui.badge(item.status),
          ui.note(
            item.status === "pending"
              ? html`<span class="short">expires ${ui.relativeTime(item.expires_at)}</span>`
              : item.decided_by,
          ),
        ],
        Definition: (item) => definitionLink(item.definition),
        Asked: (item) => ui.relativeTime(item.created_at),
      },
      whenEmpty: ui.empty(
        "Nothing has asked for approval",
        "Tasks that a model proposes wait here. To review all tasks of a definition, put this in its frontmatter:",
        "governance:\n  approval: always",
      ),
    }),
  };
}
