import { workflowsUrl } from "../../config/settings.ts";
import { RUN_STATUSES } from "../../engine/runs.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { listApprovals } from "../../operations/approvals.ts";
import type { RunItem, StepItem } from "../../operations/run-items.ts";
import { listRuns, type RunDetail, showRun } from "../../operations/runs.ts";
import { countStarted } from "../../operations/waits.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, link, outsideLink, pathOf, runLink, withQuery } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";
import { heldButtons } from "./tasks.ts";
import { waitsTable } from "./waits.ts";

export const RUN_COLUMNS: ui.Columns<RunItem> = {
  Run: (run) => [runLink(run.id, run.definition), ui.note(run.summary), ui.trouble(run)],
  Status: (run) => ui.badge(run.status),
  Steps: ({ progress }) =>
    html`<span class="short">${progress.total ? `${progress.done} of ${progress.total}` : "none"}</span>`,
  Started: (run) => ui.relativeTime(run.created_at),
};

const RULE_COLUMNS: ui.Columns<RuleOutcome> = {
  Rule: ({ rule }) => ui.code(rule),
  Outcome: ({ outcome }) => ui.badge(outcome),
  Why: ({ reason }) => reason && ui.message(reason),
};

export async function runsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const page = await listRuns(store, { ...pageQuery(visit), status: fields.status, definition: fields.definition });
  const { definitions } = await store.catalogues.latest();
  const retriable = fields.status === "failed" && page.items.length > 0 && fields.definition;
  return {
    title: "Runs",
    lead: "Each is one definition's answer to an event, a schedule or a request.",
    buttons: retriable && button(visit, "retry", retriable, "Retry all of these"),
    body: list(visit, {
      page,
      filters: { status: RUN_STATUSES, definition: definitions.keys() },
      columns: RUN_COLUMNS,
      whenEmpty: ui.empty(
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
  const started = countStarted(run);
  const params = run.cause?.kind === "manual" ? run.cause.params : {};
  return {
    title: `Run of ${run.definition}`,
    status: [ui.badge(run.status), run.paused && ui.badge("paused")],
    lead: run.summary,
    buttons: !run.pruned && runButtons(visit, run),
    body: [
      run.pruned && ui.callout("plain", "This run has been pruned: its inputs and outputs are gone."),
      run.error && ui.callout("bad", ui.message(run.error)),
      run.waiting_for &&
        ui.callout("waiting", [
          ui.message(`Waiting for ${run.waiting_for} `),
          approvals.items.map(({ id }) => html`${link(pathOf("approvals", id), "Review")} `),
        ]),
      ui.factsCard(
        "Details",
        {
          Id: ui.code(run.id),
          Definition: [definitionLink(run.definition), ` at revision ${run.revision}`],
          Commit: run.commit && ui.code(run.commit),
          Event: run.event_id && eventLink(run.event_id),
          Params: Object.keys(params).length > 0 && ui.data(params),
          Started: ui.exactTime(run.created_at),
          Ended: run.finished_at && ui.exactTime(run.finished_at),
        },
        workflows && outsideLink(`${workflows}/${encodeURIComponent(run.id)}`, "Open in Temporal"),
      ),
      run.rules.length > 0 && ui.card("Rules", ui.table(run.rules, RULE_COLUMNS)),
      run.waits.length > 0 &&
        ui.card(
          run.ends_wait ? "The wait that it ends" : "Waits",
          waitsTable(visit, run.waits),
          started > run.waits.length && link(withQuery("waits", { run: run.id }), `All ${ui.number(started)}`),
        ),
      run.steps.length > 0 &&
        ui.card(
          "Steps",
          ui.table(run.steps, STEP_COLUMNS),
          held > 0 && heldButtons(visit, run.id, ` ${ui.counted(held, "held step")}`),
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
    steps.some((step) => step.unconfirmed) &&
      button(visit, "abandon", id, "Abandon", { warning: "The run is cancelled. The tracker may have what it sent." }),
  ];
}

const STEP_COLUMNS: ui.Columns<StepItem> = {
  Step: (step) => [
    typeof step.input?.title === "string" ? step.input.title : step.action,
    ui.note([
      `${step.rule} › ${step.direction === "undo" ? "undo " : ""}${step.step} `,
      step.phase !== "main" && `(${ui.words(step.phase)}) `,
      ui.code(step.action),
    ]),
    ui.trouble(step),
    step.input && html`<details><summary>Input</summary>${ui.data(step.input)}</details>`,
    step.output && html`<details><summary>Output</summary>${ui.data(step.output)}</details>`,
  ],
  Status: (step) => ui.badge(step.status),
  Result: ({ url, outcome }) =>
    html`<span class="short">${outcome && ui.words(outcome)} ${url && outsideLink(url, "issue")}</span>`,
};
