import { APPROVAL_STATUSES } from "../../engine/approvals.ts";
import {
  type ApprovalItem,
  type ApprovalTaskItem,
  listApprovals,
  MAX_REASON,
  showApproval,
} from "../../operations/approvals.ts";
import { formFields, may } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, link, pathOf, runLink } from "../view/links.ts";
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
          ui.note(item.status === "pending" ? ["expires ", ui.relativeTime(item.expires_at)] : item.decided_by),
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

export async function approvalPage(visit: Visit): Promise<View> {
  const approval = await showApproval(visit.store, visit.id);
  const waiting = approval.tasks.filter((task) => task.status === "pending").length;
  const decides = may(visit, "approve");
  return {
    title: `Approval for ${approval.definition}`,
    status: ui.badge(approval.status),
    lead: approval.summary,
    body: [
      approval.instruction &&
        ui.callout(
          "busy",
          html`A model proposed this, for the instruction ${ui.code(approval.instruction)}. Read it before you approve.`,
        ),
      approval.notes.length > 0 && ui.card("What was refused or cut", ui.padded(approval.notes.map(ui.note))),
      waiting > 0 && !decides && ui.callout("waiting", "To decide, sign in with a token that has the scope approve."),
      details(approval),
      approval.tasks.map((task, index) =>
        ui.card(
          `${index + 1}. ${task.title}`,
          [taskBody(task), decides && task.status === "pending" && decision(visit, task.id)],
          ui.badge(task.status),
        ),
      ),
      decides &&
        waiting > 1 &&
        ui.card(`All ${ui.counted(waiting, "waiting task")}`, decision(visit, approval.id, " all")),
    ],
  };
}

function details({ definition, run_id, approvers, status, created_at, expires_at }: ApprovalItem): Content {
  return ui.factsCard("Details", {
    Definition: definitionLink(definition),
    Run: runLink(run_id),
    "Who may decide": approvers.join(", ") || "Anyone with the scope approve",
    Asked: ui.exactTime(created_at),
    Expires: status === "pending" && ui.exactTime(expires_at),
  });
}

/** Shown as source text: rendered Markdown could hide a comment or where a link leads. */
function taskBody({ steps, status, decided_by, decided_at, reason }: ApprovalTaskItem): Content {
  return ui.padded([
    steps.map(
      ({ action, tracker, phase, input, deferred }) =>
        html`<h3>${ui.code(action)}${tracker && ` in ${tracker}`}${phase !== "main" && ` (${ui.words(phase)})`}</h3>
          ${deferred && ui.note("What stands in {{ }} is filled in from the earlier steps.")}
          ${input ? ui.data(input) : ui.note("Its input has been pruned.")}`,
    ),
    decided_at &&
      ui.note([
        ui.words(status),
        decided_by && ` by ${decided_by}`,
        " ",
        ui.relativeTime(decided_at),
        reason && `: ${reason}`,
      ]),
  ]);
}

/** The reason is a textarea, in which Enter sends nothing: in an input it would press Approve. */
function decision(visit: Visit, id: string, suffix = ""): Content {
  return html`<form class="decision" method="post" action="commands/approve">
    ${formFields(visit)}<input type="hidden" name="id" value="${id}">
    <textarea name="reason" rows="1" maxlength="${MAX_REASON}" aria-label="Reason (optional)" placeholder="Reason (optional)"></textarea>
    <button formaction="commands/reject">Reject${suffix}</button>
    <button class="primary">Approve${suffix}</button>
  </form>`;
}
