import { describeTime, describeTrigger } from "../../language/calendar/describe.ts";
import { formatInstant } from "../../language/calendar/instant.ts";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { ActivityDefinition, Instruction, Rule, Trigger } from "../../language/definition.ts";
import { formatDuration } from "../../language/duration.ts";
import { comingOccurrences } from "../../operations/coming.ts";
import { DEFINITION_STATUSES, listDefinitions, showDefinition } from "../../operations/definitions.ts";
import { listRuns } from "../../operations/runs.ts";
import { listTasks } from "../../operations/tasks.ts";
import { button } from "../view/buttons.ts";
import { type Content, html } from "../view/html.ts";
import { link, pathOf, withQuery } from "../view/links.ts";
import { list, pageQuery } from "../view/list.ts";
import {
  badge,
  callout,
  card,
  code,
  codes,
  data,
  empty,
  facts,
  message,
  note,
  padded,
  relativeTime,
  table,
  verbatim,
  words,
} from "../view/parts.ts";
import { prose } from "../view/prose.ts";
import type { View, Visit } from "../visit.ts";
import { RUN_COLUMNS } from "./runs.ts";
import { heldButtons } from "./tasks.ts";

/** How many runs and occurrences a definition's page shows. */
const FEW = 5;

export async function definitionsPage(visit: Visit): Promise<View> {
  const { store, fields } = visit;
  const { definitions } = await store.catalogues.latest();
  const owners = [...definitions.values()].flatMap(({ owner }) => owner ?? []).sort();
  return {
    title: "Definitions",
    section: "Definitions",
    lead: "The Markdown files that say what should happen, as they were last synced.",
    body: list(visit, {
      page: await listDefinitions(store, { ...pageQuery(visit), status: fields.status, owner: fields.owner }),
      filters: { status: DEFINITION_STATUSES, owner: owners },
      columns: {
        Definition: ({ id, name }) => [link(pathOf("definitions", id), name), name !== id && note(id)],
        Status: ({ status, problem }) => html`<div class="row">${badge(status)}${problem && badge("broken")}</div>`,
        Trigger: ({ triggers }) => triggers.map(trigger),
        Owner: ({ owner }) => html`<span class="short">${owner}</span>`,
      },
      whenEmpty: empty(
        "No definitions yet",
        "Write a first file into ./activity-definitions, and sync it:",
        "activity-core init\nactivity-core sync-activity-definitions",
      ),
    }),
  };
}

function trigger(one: Trigger): Content {
  if (one.type === "manual") return html`<div>By hand</div>`;
  if (one.type !== "event") return html`<div>${describeTrigger(one)}</div>`;
  const { event_types, debounce, throttle } = one;
  return html`<div>${codes(event_types)}
    ${debounce && note(`debounced for ${formatDuration(debounce.wait)}`)}
    ${throttle && note(`at most ${throttle.limit} per ${formatDuration(throttle.per)}`)}</div>`;
}

export async function definitionPage(visit: Visit): Promise<View> {
  const { store, id } = visit;
  const definition = await showDefinition(store, id);
  const { status, paused_by, problem, governance } = definition;
  const runs = await listRuns(store, { definition: id, limit: FEW });
  const held = await listTasks(store, { definition: id, status: "held", limit: 1 });
  const heldTasks = link(withQuery("tasks", { definition: id, status: "held" }), "Some of its tasks are held.");
  return {
    title: definition.name,
    section: "Definitions",
    status: badge(status),
    lead: definition.name !== id && id,
    buttons: paused_by
      ? button(visit, "resume", id, "Resume", { primary: true })
      : status === "active" && button(visit, "pause", id, "Pause"),
    body: [
      problem && callout("bad", ["Its file was refused, and the last good version is shown. ", message(problem)]),
      paused_by && callout("waiting", `Paused by ${paused_by}.`),
      held.items.length > 0 &&
        callout("waiting", html`<div class="row apart">${heldTasks}${heldButtons(visit, id, " all")}</div>`),
      html`<div class="columns"><div>
        ${definition.prose.trim() && card("About", padded(prose(definition.prose)))}
        ${definition.rules.map(ruleCard)}${definition.instructions.map(instructionCard)}
      </div><div>
        ${card(
          "Details",
          padded(
            facts({
              Trigger: definition.triggers.map(trigger),
              Owner: definition.owner,
              File: `${definition.source}/${definition.file}`,
              Commit: definition.commit && code(definition.commit),
              Params: codes(Object.keys(definition.params)),
              Context: codes(definition.context_sources.map(({ name }) => name)),
              Approval: { none: "Never", instructions: "For what a model proposes", always: "Always" }[
                governance.approval
              ],
              Approvers: governance.approvers.join(", "),
              "Writes to": codes(governance.repos ?? []),
              "Task caps": `${governance.max_tasks_per_run} a run, ${governance.max_tasks_per_hour} an hour`,
            }),
          ),
        )}
        ${nextOccurrences(definition)}
      </div></div>`,
      card(
        "Latest runs",
        runs.items.length > 0
          ? table(runs.items, RUN_COLUMNS)
          : empty("It has not run yet", "To see what it would have done:", `activity-core backtest FILE --since 30d`),
        [
          link(withQuery("runs", { definition: id }), "All runs"),
          link(withQuery("tasks", { definition: id }), "Tasks"),
        ],
      ),
    ],
  };
}

function ruleCard({ id, line, on, for_each, condition, rollback, steps }: Rule): Content {
  return card(
    ["Rule ", code(id)],
    padded([
      facts({
        On: codes(on ?? []),
        "For each": for_each && code(for_each),
        When: condition ? code(condition) : "Always",
        Rollback: rollback !== "none" && words(rollback),
      }),
      steps.map(
        (step) =>
          html`<h3>${code(step.action)}${step.phase !== "main" && ` (${words(step.phase)})`}</h3>
            ${step.condition && facts({ When: code(step.condition) })}${data(step.with)}`,
      ),
    ]),
    note(`line ${line}`),
  );
}

function instructionCard({ id, line, on, condition, prompt, model, allow }: Instruction): Content {
  return card(
    ["Instruction ", code(id)],
    padded(
      facts({
        On: codes(on ?? []),
        When: condition ? code(condition) : "Always",
        Prompt: verbatim(prompt),
        Model: model,
        Repositories: codes(allow.repos ?? []),
        Labels: codes(allow.labels),
        Assignees: codes(allow.assignees),
        "Most tasks": allow.max_tasks,
      }),
    ),
    note(`line ${line}`),
  );
}

function nextOccurrences(definition: ActivityDefinition): Content {
  const calendar = timeTriggerOf(definition);
  if (!calendar) return null;
  const items = comingOccurrences(calendar, Date.now(), FEW).map(
    ({ at, nominal }) =>
      html`<li><div class="row apart">${describeTime(at, calendar.timezone)}${note(relativeTime(formatInstant(at)))}</div>
        ${at !== nominal && note(`moved from ${describeTime(nominal, calendar.timezone)}`)}</li>`,
  );
  return card(
    "Next occurrences",
    padded([
      items.length > 0 ? html`<ol class="plain-list">${items}</ol>` : "None is left.",
      definition.status !== "active" && note(`None will run while it is ${definition.status}.`),
    ]),
    note(calendar.timezone),
  );
}
