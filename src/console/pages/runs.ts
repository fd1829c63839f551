import { workflowsUrl } from "../../config/settings.ts";
import { undecidedSteps } from "../../engine/prospects.ts";
import { getRun, RUN_STATUSES, type Run } from "../../engine/runs.ts";
import { type Step, stepsOfRun } from "../../engine/steps.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { listApprovals } from "../../operations/approvals.ts";
import { findHeld } from "../../operations/held-steps.ts";
import { offer } from "../../operations/offers.ts";
import type { RunItem, StepItem } from "../../operations/run-items.ts";
import { listRuns, runOffers, showRun } from "../../operations/runs.ts";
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
  const retriable = fields.status === "failed" && page.items.some((run) => !run.pruned) && fields.definition;
  return {
    title: "Runs",
    lead: "Each is one definition's answer to an event, a schedule or a request.",
    buttons: retriable && button(visit, offer(visit.caller, "retry", retriable, null), "Retry all of these"),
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
  const held = await findHeld(store, run.id);
  const started = countStarted(run);
  const params = run.cause?.kind === "manual" ? run.cause.params : {};
  return {
    title: `Run of ${run.definition}`,
    status: [ui.badge(run.status), run.paused && ui.badge("paused")],
    lead: run.summary,
    buttons: runButtons(visit, await getRun(store.db, run.id), await stepsOfRun(store.db, run.id)),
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
          held.ids.length > 0 && heldButtons(visit, held, ` ${ui.counted(held.ids.length, "held step")}`),
        ),
    ],
  };
}

function runButtons(visit: Visit, run: Run, steps: Step[]): Content {
  const offers = runOffers(visit.caller, run, steps);
  const name = html`the run of <strong>${run.definition_id}</strong> on <bdi>${run.summary}</bdi>`;
  const undone = ui.counted(undecidedSteps(run, steps).length, "finished step");
  return [
    button(visit, offers.retry, "Retry", { primary: true }),
    button(visit, offers.resume, "Resume", { primary: true }),
    button(visit, offers.pause, "Pause"),
    button(visit, offers.rollback, "Roll back", { warning: html`This undoes ${undone} of ${name}.` }),
    button(visit, offers.keep, "Keep what was done"),
    run.cancelled
      ? button(visit, offers.cancel, "Stop the cleanup", {
          warning: html`This drops the ${ui.code("always")} steps and the undoing that are left of ${name}.`,
          fields: { cleanup: "stop" },
        })
      : button(visit, offers.cancel, "Cancel run", {
          warning: html`This drops the steps that have not begun of ${name}.`,
        }),
    button(visit, offers.abandon, "Abandon", {
      warning: html`This cancels ${name}. The tracker may have what it sent.`,
    }),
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
