import {
  type ApprovalItem,
  type ApprovalTaskItem,
  listApprovals,
  MAX_REASON,
  showApproval,
} from "../../operations/approvals.ts";
import { APPROVAL_STATUSES } from "../../store/approvals.ts";
import { formFields, may } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, link, pathOf, runLink } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import {
  badge,
  callout,
  card,
  code,
  counted,
  data,
  empty,
  exactTime,
  facts,
  note,
  padded,
  relativeTime,
  words,
} from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function approvalsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const query = { ...pageQuery(visit), status: fields.status, definition: fields.definition };
  const { definitions } = await store.catalogues.latest();
  return {
    title: "Approvals",
    section: "Approvals",
    lead: "Tasks that are written only once a person agrees.",
    body: list(visit, {
      page: await listApprovals(store, query),
      filters: { status: APPROVAL_STATUSES, definition: definitions.keys() },
      columns: {
        Request: ({ id, tasks: [first, ...others], summary }) => [
          link(pathOf("approvals", id), first?.title ?? id),
          others.length > 0 && html` <span class="quiet">and ${others.length} more</span>`,
          note(summary),
        ],
        Status: (item) => [
          badge(item.status),
          note(item.status === "pending" ? ["expires ", relativeTime(item.expires_at)] : item.decided_by),
        ],
        Definition: (item) => definitionLink(item.definition),
        Asked: (item) => relativeTime(item.created_at),
      },
      whenEmpty: empty(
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
    section: "Approvals",
    status: badge(approval.status),
    lead: approval.summary,
    body: [
      approval.instruction &&
        callout(
          "busy",
          html`A model proposed this, for the instruction ${code(approval.instruction)}. Read it before you approve.`,
        ),
      approval.notes.length > 0 && card("What was refused or cut", padded(approval.notes.map(note))),
      waiting > 0 && !decides && callout("waiting", "To decide, sign in with a token that has the scope approve."),
      card("Details", details(approval)),
      approval.tasks.map((task, index) =>
        card(
          `${index + 1}. ${task.title}`,
          [taskBody(task), decides && task.status === "pending" && decision(visit, task.id)],
          badge(task.status),
        ),
      ),
      decides && waiting > 1 && card(`All ${counted(waiting, "waiting task")}`, decision(visit, approval.id, " all")),
    ],
  };
}

function details({ definition, run_id, approvers, status, created_at, expires_at }: ApprovalItem): Content {
  return padded(
    facts({
      Definition: definitionLink(definition),
      Run: runLink(run_id),
      "Who may decide": approvers.join(", ") || "Anyone with the scope approve",
      Asked: exactTime(created_at),
      Expires: status === "pending" && exactTime(expires_at),
    }),
  );
}

/** Shown as source text: rendered Markdown could hide a comment or where a link leads. */
function taskBody({ steps, status, decided_by, decided_at, reason }: ApprovalTaskItem): Content {
  return padded([
    steps.map(
      ({ action, tracker, phase, input, deferred }) =>
        html`<h3>${code(action)}${tracker && ` in ${tracker}`}${phase !== "main" && ` (${words(phase)})`}</h3>
          ${deferred && note("What stands in {{ }} is filled in from the earlier steps.")}
          ${input ? data(input) : note("Its input has been pruned.")}`,
    ),
    decided_at &&
      note([words(status), decided_by && ` by ${decided_by}`, " ", relativeTime(decided_at), reason && `: ${reason}`]),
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
