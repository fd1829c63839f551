import { formatDuration } from "../../common/duration.ts";
import { describeTime, describeTrigger } from "../../language/calendar/describe.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { ActivityDefinition, Instruction, Rule, RuleWait, Trigger } from "../../language/definition.ts";
import { comingOccurrences } from "../../operations/coming.ts";
import { DEFINITION_STATUSES, listDefinitions, pauseOffer, showDefinition } from "../../operations/definitions.ts";
import { findHeld } from "../../operations/held-steps.ts";
import { listRuns } from "../../operations/runs.ts";
import { listWaits } from "../../operations/waits.ts";
import type { StoredDefinition } from "../../store/catalogue.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { link, pathOf, withQuery } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import * as ui from "../view/parts.ts";
import { prose } from "../view/prose.ts";
import type { View, Visit } from "../visit.ts";
import { historyCards } from "./definition-history.ts";
import { RUN_COLUMNS } from "./runs.ts";
import { startCard } from "./start.ts";
import { heldButtons } from "./tasks.ts";
import { waitsTable } from "./waits.ts";

/** How many runs, waits and occurrences a definition's page shows. */
const FEW = 5;

export async function definitionsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const { definitions } = await store.catalogues.latest();
  const owners = [...definitions.values()].flatMap(({ owner }) => owner ?? []).sort();
  return {
    title: "Definitions",
    lead: "The Markdown files that say what should happen, as they were last synced.",
    body: list(visit, {
      page: await listDefinitions(store, { ...pageQuery(visit), status: fields.status, owner: fields.owner }),
      filters: { status: DEFINITION_STATUSES, owner: owners },
      columns: {
        Definition: ({ id, name }) => [link(pathOf("definitions", id), name), name !== id && ui.note(id)],
        Status: ({ state, problem }) => html`<div class="row">${ui.badge(state)}${problem && ui.badge("broken")}</div>`,
        Trigger: ({ triggers }) => triggers.map(trigger),
        Owner: ({ owner }) => owner,
      },
      whenEmpty: ui.empty(
        "No definitions yet",
        "Write a first file into ./activity-definitions, and sync it:",
        "activity-core init\nactivity-core sync",
      ),
    }),
  };
}

function trigger(one: Trigger): Content {
  if (one.type === "manual") return html`<div>By hand</div>`;
  if (one.type !== "event") return html`<div>${describeTrigger(one)}</div>`;
  const { event_types, debounce, throttle, echoes } = one;
  return html`<div>${ui.codes(event_types)}
    ${echoes && ui.note("also for what other definitions write")}
    ${debounce && ui.note(`debounced for ${formatDuration(debounce.wait)}`)}
    ${throttle && ui.note(`at most ${throttle.limit} per ${formatDuration(throttle.per)}`)}</div>`;
}

export async function definitionPage(visit: Visit): Promise<View> {
  const { store, id } = visit;
  const definition = await showDefinition(store, id);
  const { status, paused_by, problem } = definition;
  const runs = await listRuns(store, { definition: id, limit: FEW });
  const waits = await listWaits(store, { definition: id, status: "waiting", limit: FEW });
  const history = await historyCards(visit, definition);
  const held = await findHeld(store, id);
  const heldTasks = link(
    withQuery("tasks", { definition: id, status: "held" }),
    `${held.more ? "Over " : ""}${ui.counted(held.ids.length, "held task")}`,
  );
  return {
    title: definition.name,
    status: ui.badge(definition.state),
    lead: definition.name !== id && id,
    buttons: [
      html`<a class="button" href="${withQuery("try", { definition: id })}">Edit and try</a>`,
      button(visit, pauseOffer(visit.caller, definition, "resume"), "Resume", { primary: true }),
      status === "active" && button(visit, pauseOffer(visit.caller, definition, "pause"), "Pause"),
    ],
    body: [
      problem && ui.callout("bad", ["Its file was refused, and the last good version is shown. ", ui.message(problem)]),
      paused_by && ui.callout("waiting", `Paused by ${paused_by}.`),
      held.ids.length > 0 &&
        ui.callout("waiting", html`<div class="row apart">${heldTasks}${heldButtons(visit, held, " all")}</div>`),
      html`<div class="columns"><div>
        ${definition.prose.trim() && ui.card("About", ui.padded(prose(definition.prose)))}
        ${history.funnel}${definition.rules.map(ruleCard)}${definition.instructions.map(instructionCard)}
      </div><div>
        ${startCard(visit, definition)}${history.chart}${details(definition)}
        ${nextOccurrences(definition)}
      </div></div>`,
      definition.rules.some((rule) => rule.wait) &&
        ui.card(
          "Latest open waits",
          waits.items.length > 0 ? waitsTable(visit, waits.items) : ui.padded("None is open."),
          link(withQuery("waits", { definition: id }), "All waits"),
        ),
      history.recent,
      ui.card(
        "Latest runs",
        runs.items.length > 0
          ? ui.table(runs.items, RUN_COLUMNS)
          : ui.empty("It has not run yet", [
              link(withQuery("try", { definition: id }), "Try it"),
              " to see what it would have done.",
            ]),
        [
          link(withQuery("runs", { definition: id }), "All runs"),
          link(withQuery("tasks", { definition: id }), "Tasks"),
        ],
      ),
    ],
  };
}

const APPROVAL = { none: "Never", instructions: "For what a model proposes", always: "Always" };

function details({ governance, ...definition }: StoredDefinition): Content {
  return ui.factsCard("Details", {
    Trigger: definition.triggers.map(trigger),
    Owner: definition.owner,
    File: `${definition.source}/${definition.file}`,
    Commit: definition.commit && ui.code(definition.commit),
    Params: ui.codes(Object.keys(definition.params)),
    Context: ui.codes(definition.context_sources.map(({ name }) => name)),
    Approval: APPROVAL[governance.approval],
    Approvers: governance.approvers.join(", "),
    "Writes to": ui.codes(governance.repos ?? []),
    "Task caps": `${governance.max_tasks_per_run} a run, ${governance.max_tasks_per_hour} an hour`,
  });
}

function ruleCard({ id, line, on, for_each, condition, wait, rollback, steps }: Rule): Content {
  return ui.card(
    ["Rule ", ui.code(id)],
    ui.padded([
      ui.facts({
        On: ui.codes(on ?? []),
        "For each": for_each && ui.code(for_each),
        When: condition ? ui.code(condition) : "Always",
        ...(wait && waitFacts(wait)),
        Rollback: rollback !== "none" && ui.words(rollback),
      }),
      steps.map(
        (step) =>
          html`<h3>${ui.code(step.action)}${step.phase !== "main" && ` (${ui.words(step.phase)})`}</h3>
            ${step.condition && ui.facts({ When: ui.code(step.condition) })}${ui.data(step.with)}`,
      ),
    ]),
    ui.note(`line ${line}`),
  );
}

function waitFacts(wait: RuleWait): Record<string, Content> {
  const cancelling = wait.cancel_on.map(
    ({ event_type, key, condition }) =>
      html`<div>${ui.code(event_type)}${key !== wait.key && [" with the key ", ui.code(key)]}${condition && [" if ", ui.code(condition)]}</div>`,
  );
  return {
    "Waits for": wait.for && ui.code(wait.for),
    "Waits until": wait.until && ui.code(wait.until),
    "Wait's key": wait.key && [
      ui.code(wait.key),
      ui.note(`A repeat ${wait.on_repeat === "keep" ? "joins" : "restarts"} the open wait.`),
    ],
    "Cancelled by": cancelling.length > 0 && cancelling,
    "Acts if still": wait.still && ui.code(wait.still),
  };
}

function instructionCard({ id, line, on, condition, prompt, model, allow }: Instruction): Content {
  return ui.factsCard(
    ["Instruction ", ui.code(id)],
    {
      On: ui.codes(on ?? []),
      When: condition ? ui.code(condition) : "Always",
      Prompt: ui.verbatim(prompt),
      Model: model,
      Repositories: ui.codes(allow.repos ?? []),
      Labels: ui.codes(allow.labels),
      Assignees: ui.codes(allow.assignees),
      "Most tasks": allow.max_tasks,
    },
    ui.note(`line ${line}`),
  );
}

function nextOccurrences(definition: ActivityDefinition & { one_off_cancelled: boolean }): Content {
  const calendar = timeTriggerOf(definition);
  if (!calendar) return null;
  if (definition.one_off_cancelled) {
    return ui.card(
      "Next occurrences",
      ui.padded(ui.message("None: the one-off was cancelled. Change its `at` to arm it again.")),
    );
  }
  const items = comingOccurrences(calendar, Date.now(), FEW).map(
    ({ at, nominal }) =>
      html`<li><div class="row apart">${describeTime(at, calendar.timezone)}${ui.note(ui.relativeTime(formatInstant(at)))}</div>
        ${at !== nominal && ui.note(`moved from ${describeTime(nominal, calendar.timezone)}`)}</li>`,
  );
  return ui.card(
    "Next occurrences",
    ui.padded([
      items.length > 0 ? html`<ol class="plain-list">${items}</ol>` : "None is left.",
      definition.status !== "active" && ui.note(`None will run while it is ${definition.status}.`),
    ]),
    ui.note(calendar.timezone),
  );
}
