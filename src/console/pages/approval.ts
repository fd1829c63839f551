/** One approval: what each task would do, and the form by which it is decided. */
import { codePointOf, INVISIBLE, spellInvisible } from "../../common/invisible.ts";
import type { JsonObject } from "../../common/json.ts";
import { writeYaml } from "../../language/write-yaml.ts";
import {
  gistOf,
  type PreviewedApproval,
  type PreviewedStep,
  type PreviewedTask,
  previewApproval,
} from "../../operations/approval-preview.ts";
import { decisionOffer, MAX_REASON } from "../../operations/approvals.ts";
import type { Effect } from "../../worker/preview/effect.ts";
import { describeWrite, isForeseen, nameOf } from "../../worker/preview/words.ts";
import { ALL, reasonField, seenField } from "../decisions.ts";
import { formFields } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, outsideLink, runLink } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

export async function approvalPage(visit: Visit): Promise<View> {
  const options = { reuse: visit.isRefresh, caller: visit.caller };
  const approval = await previewApproval(visit.store, visit.settings, visit.id, options);
  const { tasks } = approval;
  const waiting = tasks.filter((task) => task.status === "pending").length;
  const offer = decisionOffer(approval, visit.caller);
  const decides = offer.status === "possible";

  /** The controls while they would work, and else a reason that was typed and has not been recorded. */
  function footer(which: string, isOpen: boolean, more?: Content): Content {
    const typed = visit.typed?.[reasonField(which)];
    if (decides && isOpen) return decision(which, typed, more);
    return typed && !tasks.some(({ reason }) => reason === typed) && unrecorded(typed);
  }
  const cards = tasks.map((task, index) => {
    const number = String(index + 1);
    const gist = gistOf(task);
    const seen = html`<input type="hidden" id="seen-${number}" name="${seenField(number)}" value="${gist}" ${gist && html`data-means="${gist}"`}>`;
    const body = [taskBody(task), footer(number, task.status === "pending", seen)];
    return html`<div id="task-${number}">${ui.card([`${number}. `, spelled(headingOf(task))], body, ui.badge(task.status))}</div>`;
  });
  const forAll = footer(ALL, waiting > 1);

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
      waiting > 0 && !decides && ui.callout("waiting", `You cannot decide this. ${offer.reason}`),
      details(approval),
      // One form for all tasks, so that each press sends every reason, and the next page can show them again.
      html`<form id="decisions" method="post" action="commands/approve">
        ${formFields(visit)}<input type="hidden" name="id" value="${approval.id}">
        ${cards}
        ${forAll && ui.card(waiting > 1 ? `All ${ui.counted(waiting, "waiting task")}` : "All tasks", forAll)}
      </form>`,
    ],
  };
}

function details({
  definition,
  run_id,
  approvers,
  status,
  created_at,
  expires_at,
  paused,
}: PreviewedApproval): Content {
  return ui.factsCard("Details", {
    Definition: definitionLink(definition),
    Run: runLink(run_id),
    "Who may decide": approvers.join(", ") || "Anyone with the scope approve",
    Asked: ui.exactTime(created_at),
    Expires:
      status === "pending" && (paused ? "Not while its run or its definition is paused" : ui.exactTime(expires_at)),
  });
}

/** A title that would not be written is not made to look as if it were. */
function headingOf({ title, steps: [first] }: PreviewedTask): string {
  const effect = first?.effect ?? null;
  if (!isForeseen(effect)) return title;
  const [write] = effect.writes;
  if (!write) return "Nothing to write";
  return write.kind === "open" ? String(write.fields.title) : effect.writes.map(describeWrite).join(", ");
}

function taskBody({ steps, status, decided_by, decided_at, reason }: PreviewedTask): Content {
  return ui.padded([
    steps.map((step) => stepBody(step, status === "approved")),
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

function stepBody({ action, tracker, phase, input, deferred, effect }: PreviewedStep, approved: boolean): Content {
  const planned = input ? fields(input) : ui.note("Its input has been pruned.");
  return html`<h3>${ui.code(action)}${tracker && [" in the tracker ", ui.code(tracker)]}${phase !== "main" && ` (${ui.words(phase)})`}</h3>
    ${deferred && ui.note("What stands in {{ }} is filled in from the earlier steps.")}
    ${approved && ui.note("This is the step as it was planned. The run's page shows what came of it.")}
    ${effect && summaryOf(effect)}
    ${isForeseen(effect) ? [writesOf(effect), html`<details><summary>The step as it was planned</summary>${planned}</details>`] : planned}`;
}

function summaryOf({ outcome, summary, issue, warnings }: Effect): Content {
  return html`<div class="effect ${outcome === "failed" ? "bad" : outcome === "created" ? "plain" : "waiting"}">
    <strong>${ui.message(summary)}</strong>
    ${issue?.url && html`<div>${outsideLink(issue.url, nameOf(issue))} ${spelled(issue.title)}</div>`}
    ${warnings.map((warning) => html`<div>${warning}</div>`)}
  </div>`;
}

function writesOf({ writes }: Effect): Content {
  return writes.map((write) => [writes.length > 1 && html`<h4>${describeWrite(write)}</h4>`, fields(write.fields)]);
}

/** As source text: rendered Markdown could hide a comment or where a link leads. */
function fields(values: JsonObject): Content {
  const rows = Object.entries(values).map(([name, value]) => {
    const text = typeof value === "string" ? value : writeYaml(value);
    const shown = text === spellInvisible(text) ? ui.datum(value) : html`<pre>\n${spelled(text)}</pre>`;
    return html`<dt>${spelled(name)}</dt><dd>${shown}</dd>`;
  });
  return rows.length > 0 && html`<dl class="data">${rows}</dl>`;
}

function spelled(text: string): Content {
  const parts = text.split(new RegExp(`(${INVISIBLE.source})`, "u"));
  return parts.map((part, index) => (index % 2 === 1 ? html`<mark>⟨${codePointOf(part)}⟩</mark>` : part));
}

/** The reason is a textarea, in which Enter sends nothing: in an input it would press the form's first button. */
function decision(which: string, typed: string | undefined, more: Content): Content {
  const suffix = which === ALL ? " all" : "";
  return html`<div class="decision" id="decision-${which}">${more}
    <textarea name="${reasonField(which)}" rows="1" maxlength="${MAX_REASON}" aria-label="Reason (optional)" placeholder="Reason (optional)">\n${typed}</textarea>
    <button name="task" value="${which}" formaction="commands/reject">Reject${suffix}</button>
    <button name="task" value="${which}" class="primary">Approve${suffix}</button>
  </div>`;
}

function unrecorded(typed: string): Content {
  return html`<label class="decision">Your reason was not recorded <textarea readonly rows="1">\n${typed}</textarea></label>`;
}
