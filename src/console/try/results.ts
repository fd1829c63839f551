/** The cards that show what came of a draft. */
import type { Json } from "../../common/json.ts";
import { describeTime } from "../../language/calendar/describe.ts";
import { timeTriggerOf } from "../../language/calendar/occurrences.ts";
import type { ActivityDefinition } from "../../language/definition.ts";
import type { Problem } from "../../language/problem.ts";
import type { TestResult } from "../../language/testing/run-test.ts";
import type { Simulation } from "../../language/testing/simulate.ts";
import { writeYaml } from "../../language/write-yaml.ts";
import { comingOccurrences } from "../../operations/coming.ts";
import { type EventItem, placeOf } from "../../operations/events.ts";
import type { Draft, Finding, ForEvent, Tests } from "../../operations/try-draft.ts";
import { type Content, type Html, html } from "../view/html.ts";
import { eventLink, link } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import { firstOf, rehearsal } from "../view/rehearsal.ts";
import { backtestResult } from "./backtest.ts";
import type { Section } from "./runner.ts";

const TITLES = { problems: "Problems", tests: "Tests", event: "For one event", backtest: "Backtest" };
const MAX_MARKUP = 2 * 1024 * 1024;
const MAX_EXCERPT = 200;

/** A card's body, and what stands beside its title. */
type Drawn = [body: Content, aside?: Content];

export function sectionOf(finding: Finding, draft: Draft): Section {
  const card = ([body, aside]: Drawn): string =>
    html`<div id="${finding.part}">${ui.card(TITLES[finding.part], body, aside)}</div>`.markup;
  const markup = card(draw(finding, draft));
  const tooLarge = ui.padded("This is too much to show here. The command line prints all of it.");
  return { markup: markup.length > MAX_MARKUP ? card([tooLarge]) : markup, lines: faultyLines(finding) };
}

function draw(finding: Finding, draft: Draft): Drawn {
  if ("refusal" in finding) return [ui.padded(ui.callout("bad", ui.message(finding.refusal)))];
  switch (finding.part) {
    case "problems":
      return problemsResult(finding.problems, finding.definition, draft.text.split("\n"));
    case "tests":
      return testsResult(finding);
    case "event":
      return eventResult(finding);
    case "backtest":
      return backtestResult(finding.backtest);
  }
}

function faultyLines(finding: Finding): number[] {
  if (finding.part === "problems") return finding.problems.map(({ line }) => line);
  return finding.part === "tests" ? finding.results.filter(({ passed }) => !passed).map(({ line }) => line) : [];
}

function lineLink(line: number): Content {
  return link(`try#line-${line}`, `Line ${line}`);
}

function tag(tone: string, label: string): Html {
  return html`<span class="badge ${tone}">${label}</span>`;
}

function problemsResult(problems: Problem[], definition: ActivityDefinition | null, lines: string[]): Drawn {
  const errors = problems.filter(({ severity }) => severity === "error").length;
  const warnings = problems.length - errors;
  const calendar = definition && timeTriggerOf(definition);
  const coming = calendar && comingOccurrences(calendar, Date.now(), 3);
  const body = [
    firstOf(problems, "problem", ({ line, severity, message }) => {
      const text = lines[line - 1]?.trim() ?? "";
      return html`<div class="result">
        <div class="row">${lineLink(line)}${tag(severity === "error" ? "bad" : "waiting", ui.words(severity))}</div>
        <p>${ui.message(message)}</p>
        ${text && ui.verbatim(text.length > MAX_EXCERPT ? `${text.slice(0, MAX_EXCERPT)}…` : text)}</div>`;
    }),
    problems.length === 0 && html`<div>No problems.</div>`,
    !definition && ui.note("Its tests, an event and the backtest are tried once it has no error."),
    definition &&
      definition.status !== "active" &&
      ui.note(`Its status is ${definition.status}, so it would not run. Here it is tried as if it were active.`),
    coming &&
      coming.length > 0 &&
      ui.facts({ "Next due": coming.map(({ at }) => html`<div>${describeTime(at, calendar.timezone)}</div>`) }),
  ];
  return [
    ui.padded(body),
    [
      errors > 0 && tag("bad", ui.counted(errors, "error")),
      warnings > 0 && tag("waiting", ui.counted(warnings, "warning")),
    ],
  ];
}

function testsResult({ results, not_run }: Tests): Drawn {
  const failed = results.filter(({ passed }) => !passed);
  const passed = results.filter(({ passed }) => passed);
  const body = [
    results.length + not_run.length === 0 && ["It has no ", ui.code("test"), " fence."],
    firstOf([...failed, ...passed], "test", testResult),
    firstOf(
      not_run,
      "test",
      ({ name, line }) =>
        html`<div class="result"><div class="row">${tag("plain", "Not run")}${name}${lineLink(line)}</div>
          ${ui.note(ui.message("It reads a delivery file, which only `activity-core test` can do."))}</div>`,
    ),
  ];
  return [
    ui.padded(body),
    [
      passed.length > 0 && tag("good", `${passed.length} passed`),
      failed.length > 0 && tag("bad", `${failed.length} failed`),
    ],
  ];
}

function testResult({ name, line, passed, errors, differences, rules, notes }: TestResult): Content {
  const yaml = (value: Json): Content => ui.verbatim(writeYaml(value));
  const unmatched = rules
    .filter(({ outcome }) => outcome === "not_matched")
    .map(({ rule, reason }) => `Rule ${rule} did not match: ${reason}`);
  const details = (): Content => [
    errors.map((error) => html`<p>${ui.message(error)}</p>`),
    differences.map(({ path, expected, actual }) =>
      ui.facts({ At: ui.code(path), Expected: yaml(expected), Got: yaml(actual) }),
    ),
    [...unmatched, ...notes].map((text) => ui.note(ui.message(text))),
  ];
  return html`<div class="result">
    <div class="row">${passed ? tag("good", "Passed") : tag("bad", "Failed")}${name}${!passed && lineLink(line)}</div>
    ${!passed && details()}</div>`;
}

function eventResult({ event, simulation, others }: ForEvent): Drawn {
  if (!event) return [ui.padded("No event of its types is stored yet.")];
  const choices = others.map(
    (one) =>
      html`<li class="row apart"><span>${about(one)}</span>
        <button form="draft" name="other_event" value="${one.id}">Try this one</button></li>`,
  );
  const body = [
    html`<div>${about(event)}</div>`,
    event.status === "echo" &&
      ui.note(ui.message("It echoes one of our own writes, so live it starts only a trigger with `echoes: true`.")),
    simulation ? simulationResult(simulation) : html`<p>Its attributes have been pruned, so it cannot be tried.</p>`,
    simulation && html`<details><summary>Its attributes</summary>${ui.data(event.attributes)}</details>`,
    choices.length > 0 &&
      html`<details><summary>Other recent events</summary><ul class="plain-list">${choices}</ul></details>`,
  ];
  return [ui.padded(body)];
}

function about(event: EventItem): Content {
  return [
    eventLink(event.id, event.type),
    " ",
    placeOf(event),
    " ",
    ui.exact(event.subject ?? ""),
    ui.note(ui.exactTime(event.timestamp)),
  ];
}

function simulationResult({ event, rehearsal: planned, cancels }: Simulation): Content {
  if (planned.rules.length + cancels.length === 0) return html`<p>It has no trigger for ${ui.code(event.type)}.</p>`;
  return [
    firstOf(cancels, "rule", ({ rule, key, reason }) => {
      const effect =
        key === null ? ["no wait: ", ui.message(reason ?? "")] : ["the wait for ", ui.code(key), ", if one is open."];
      return html`<div class="result"><p>${ui.code(rule)} cancels ${effect}</p></div>`;
    }),
    rehearsal(planned),
  ];
}
