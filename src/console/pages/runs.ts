import type { RuleOutcome } from "../../language/plan.ts";
import { listApprovals } from "../../operations/approvals.ts";
import { listRuns, type RunDetail, type RunItem, type StepItem, showRun } from "../../operations/runs.ts";
import { workflowsUrl } from "../../settings.ts";
import { RUN_STATUSES } from "../../store/runs.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, link, outsideLink, pathOf, runLink } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import {
  badge,
  type Columns,
  callout,
  card,
  code,
  counted,
  data,
  empty,
  exactTime,
  facts,
  message,
  note,
  padded,
  relativeTime,
  table,
  trouble,
  words,
} from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { heldButtons } from "./tasks.ts";

export const RUN_COLUMNS: Columns<RunItem> = {
  Run: (run) => [runLink(run.id, run.definition), note(run.summary), trouble(run)],
  Status: (run) => badge(run.status),
  Steps: ({ progress }) =>
    html`<span class="short">${progress.total ? `${progress.done} of ${progress.total}` : "none"}</span>`,
  Started: (run) => relativeTime(run.created_at),
};

const RULE_COLUMNS: Columns<RuleOutcome> = {
  Rule: ({ rule }) => code(rule),
  Outcome: ({ outcome }) => badge(outcome),
  Why: ({ reason }) => reason && message(reason),
};

export async function runsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const page = await listRuns(store, { ...pageQuery(visit), status: fields.status, definition: fields.definition });
  const { definitions } = await store.catalogues.latest();
  const retriable = fields.status === "failed" && page.items.length > 0 && fields.definition;
  return {
    title: "Runs",
    section: "Runs",
    lead: "Each is one definition's answer to an event, a schedule or a request.",
    buttons: retriable && button(visit, "retry", retriable, "Retry all of these"),
    body: list(visit, {
      page,
      filters: { status: RUN_STATUSES, definition: definitions.keys() },
      columns: RUN_COLUMNS,
      whenEmpty: empty(
        "No runs yet",
        "A run starts when an event may match a rule, or a schedule is due. To start one yourself:",
        "activity-core run ID",
      ),
    }),
  };
}

export async function runPage(visit: Visit): Promise<View> {
  const { store, settings } = visit;
  const run = await showRun(store, visit.id);
  const approvals = await listApprovals(store, { run: run.id, status: "pending" });
  const workflows = workflowsUrl(settings);
  const held = run.steps.filter((step) => step.status === "held").length;
  const params = run.cause?.kind === "manual" ? run.cause.params : {};
  return {
    title: `Run of ${run.definition}`,
    section: "Runs",
    status: [badge(run.status), run.paused && badge("paused")],
    lead: run.summary,
    buttons: !run.pruned && runButtons(visit, run),
    body: [
      run.pruned && callout("plain", "This run has been pruned: its inputs and outputs are gone."),
      run.error && callout("bad", message(run.error)),
      run.waiting_for &&
        callout("waiting", [
          message(`Waiting for ${run.waiting_for} `),
          approvals.items.map(({ id }) => html`${link(pathOf("approvals", id), "Review")} `),
        ]),
      card(
        "Details",
        padded(
          facts({
            Id: code(run.id),
            Definition: [definitionLink(run.definition), ` at revision ${run.revision}`],
            Commit: run.commit && code(run.commit),
            Event: run.event_id && eventLink(run.event_id),
            Params: Object.keys(params).length > 0 && data(params),
            Started: exactTime(run.created_at),
            Ended: run.finished_at && exactTime(run.finished_at),
          }),
        ),
        workflows && outsideLink(`${workflows}/${encodeURIComponent(run.id)}`, "Open in Temporal"),
      ),
      run.rules.length > 0 && card("Rules", table(run.rules, RULE_COLUMNS)),
      run.steps.length > 0 &&
        card(
          "Steps",
          table(run.steps, STEP_COLUMNS),
          held > 0 && heldButtons(visit, run.id, ` ${counted(held, "held step")}`),
        ),
    ],
  };
}

function runButtons(visit: Visit, { id, status, paused, finished_at, steps }: RunDetail): Content {
  const stopped = status === "failed" || status === "cancelled";
  const undoable = status === "rolling_back" || (stopped && steps.some((step) => step.status === "done"));
  return [
    !finished_at && html`<a class="button" href="${visit.path}">Refresh</a>`,
    status === "failed" && button(visit, "retry", id, "Retry", { primary: true }),
    paused && button(visit, "resume-run", id, "Resume", { primary: true }),
    undoable && button(visit, "roll-back", id, "Roll back", { warning: "The rules that stopped half-way are undone." }),
    status === "rolling_back" && button(visit, "keep", id, "Keep what was done"),
    !finished_at && button(visit, "cancel", id, "Cancel run", { warning: "Steps that have not begun will not run." }),
  ];
}

const STEP_COLUMNS: Columns<StepItem> = {
  Step: (step) => [
    typeof step.input?.title === "string" ? step.input.title : step.action,
    note([
      `${step.rule} › ${step.direction === "undo" ? "undo " : ""}${step.step} `,
      step.phase !== "main" && `(${words(step.phase)}) `,
      code(step.action),
    ]),
    trouble(step),
    step.input && html`<details><summary>Input</summary>${data(step.input)}</details>`,
    step.output && html`<details><summary>Output</summary>${data(step.output)}</details>`,
  ],
  Status: (step) => badge(step.status),
  Result: ({ url, outcome }) =>
    html`<span class="short">${outcome && words(outcome)} ${url && outsideLink(url, "issue")}</span>`,
};
