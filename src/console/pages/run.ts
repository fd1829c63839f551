/** The page of one run. */
import { workflowsUrl } from "../../config/settings.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { findHeld } from "../../operations/held-steps.ts";
import { type DecidedStep, type RunReport, reportRun, type StepDecision } from "../../operations/run-report.ts";
import { countStarted } from "../../operations/waits.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { definitionLink, eventLink, type Fields, link, outsideLink, pathOf, withQuery } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import { timelineCard } from "../view/timeline.ts";
import type { View, Visit } from "../visit.ts";
import { heldButtons } from "./tasks.ts";
import { waitsTable } from "./waits.ts";

const STEPS_A_PAGE = 50;

const RULE_COLUMNS: ui.Columns<RuleOutcome> = {
  Rule: ({ rule }) => ui.code(rule),
  Outcome: ({ outcome }) => ui.badge(outcome),
  Why: ({ reason }) => reason && ui.message(reason),
};

export async function runPage(visit: Visit): Promise<View> {
  const { store, settings } = visit;
  const run = await reportRun(store, visit.caller, visit.id);
  const workflows = workflowsUrl(settings);
  const held = run.step_counts.held ? await findHeld(store, run.id) : null;
  const started = countStarted(run);
  const params = run.cause?.kind === "manual" ? run.cause.params : {};
  const reviews = run.open_approvals.map((id) => html` ${link(pathOf("approvals", id), "Review")}`);
  const failure = run.error ?? run.failure;
  return {
    title: `Run of ${run.definition}`,
    status: ui.badge(run.state),
    lead: run.summary,
    buttons: runButtons(visit, run),
    body: [
      run.pruned && ui.callout("plain", "This run has been pruned: its inputs and outputs are gone."),
      failure && ui.callout("bad", ui.message(failure)),
      run.waiting_for && ui.callout("waiting", [ui.message(`Waiting for ${run.waiting_for}`), reviews]),
      timelineCard(run.timeline),
      run.rules.length > 0 && ui.card("Rules", ui.table(run.rules, RULE_COLUMNS)),
      run.waits.length > 0 &&
        ui.card(
          run.ends_wait ? "The wait that it ends" : "Waits",
          waitsTable(visit, run.waits),
          started > run.waits.length && link(withQuery("waits", { run: run.id }), `All ${ui.number(started)}`),
        ),
      run.steps.length > 0 &&
        html`<div id="steps">${ui.card(
          "Steps",
          stepsTable(visit, run),
          held && heldButtons(visit, held, ` ${ui.counted(held.ids.length, "held task")}`),
        )}</div>`,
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
        workflows && outsideLink(`${workflows}/${encodeURIComponent(run.workflow_id)}`, "Open in Temporal"),
      ),
    ],
  };
}

function runButtons(visit: Visit, { controls, definition, summary, undoable, cancelled }: RunReport): Content {
  const which = html`<p class="quiet">The run of <strong>${definition}</strong>, on <bdi>${summary}</bdi></p>`;
  const warn = (text: string): Content => [ui.message(text), which];
  return [
    button(visit, controls.retry, "Retry", { primary: true }),
    button(visit, controls.resume, "Resume", { primary: true }),
    button(visit, controls.pause, "Pause"),
    button(visit, controls.rollback, "Roll back", {
      warning: warn(`This undoes ${ui.counted(undoable, "finished step")} of the rules that stopped half-way.`),
    }),
    button(visit, controls.keep, "Keep what was done"),
    cancelled
      ? button(visit, controls.cancel, "Stop the cleanup", {
          warning: warn("The `always` steps and the undoing that are left will not run."),
          fields: { cleanup: "stop" },
        })
      : button(visit, controls.cancel, "Cancel run", { warning: warn("Steps that have not begun will not run.") }),
    button(visit, controls.abandon, "Abandon", {
      warning: warn("The run is cancelled. The tracker may have what it sent."),
    }),
  ];
}

/** Many steps are shown a page at a time, and can be narrowed to one status. */
function stepsTable({ path, fields }: Visit, { steps, step_counts }: RunReport): Content {
  if (steps.length <= STEPS_A_PAGE) return ui.table(steps, STEP_COLUMNS);
  const { status } = fields;
  const chosen = steps.filter((step) => !status || step.status === status);
  const pages = Math.max(Math.ceil(chosen.length / STEPS_A_PAGE), 1);
  const page = Math.min(Math.max(Math.trunc(Number(fields.page)) || 1, 1), pages);
  const to = (query: Fields, label: string): Content => link(`${withQuery(path, query)}#steps`, label);
  const filters = [[undefined, steps.length] as const, ...Object.entries(step_counts)].map(([name, count]) => {
    const label = `${name ? ui.words(name) : "All"} (${ui.number(count)})`;
    return name === status ? html`<strong>${label}</strong>` : to({ status: name }, label);
  });
  return html`<nav class="padded row step-pages" aria-label="Steps">
      <div class="row">${filters}</div>
      <div class="row">
        ${page > 1 && to({ status, page: String(page - 1) }, "Previous")}
        <span class="quiet">Page ${page} of ${pages}</span>
        ${page < pages && to({ status, page: String(page + 1) }, "Next")}
      </div>
    </nav>
    ${ui.table(chosen.slice((page - 1) * STEPS_A_PAGE, page * STEPS_A_PAGE), STEP_COLUMNS)}`;
}

const STEP_COLUMNS: ui.Columns<DecidedStep> = {
  Step: (step) => [
    html`<bdi>${typeof step.input?.title === "string" ? step.input.title : step.action}</bdi>`,
    ui.note([
      `${step.rule} › ${step.direction === "undo" ? "undo " : ""}${step.step} `,
      step.phase !== "main" && `(${ui.words(step.phase)}) `,
      ui.code(step.action),
    ]),
    ui.trouble(step),
    step.decision && decisionNote(step.decision),
    step.input && html`<details id="input-${step.id}"><summary>Input</summary>${ui.data(step.input)}</details>`,
    step.output &&
      Object.keys(step.output).length > 0 &&
      html`<details id="output-${step.id}"><summary>Output</summary>${ui.data(step.output)}</details>`,
  ],
  Status: (step) => ui.badge(step.status),
  Result: ({ url, outcome }) =>
    (outcome || url) &&
    html`<span class="short">${outcome && ui.words(outcome)} ${url && outsideLink(url, "issue")}</span>`,
};

function decisionNote({ verdict, by, at, reason, approval, task }: StepDecision): Content {
  const who = `${ui.words(verdict)}${by ? ` by ${by}` : ""}`;
  return ui.note([
    approval ? link(`${pathOf("approvals", approval)}#task-${task}`, who) : who,
    " ",
    ui.relativeTime(at),
    reason && html`: <bdi>${reason}</bdi>`,
  ]);
}
