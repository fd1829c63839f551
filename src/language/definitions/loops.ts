/** Foresees definitions that would start each other again and again through the echoes of their writes. */
import { actionNamed } from "../../actions/registry.ts";
import { append, groupBy } from "../../common/group-by.ts";
import type { JsonObject } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { FORGE_NAMES, kindOf } from "../../trackers/registry.ts";
import type { ActivityDefinition, Rule, Step } from "../definition.ts";
import { Scope } from "../expressions/scope.ts";
import { compiledFor } from "../planning/compiled.ts";
import { NOT_KNOWN, whyNotOn } from "../planning/evaluation.ts";
import { takesEvent } from "../planning/matcher.ts";
import { causesOf } from "../planning/scope-types.ts";
import { isFalse } from "../planning/why-false.ts";
import { holdsTemplate, isLiteral } from "../templates/template.ts";
import type { DefinitionFile } from "./parse.ts";

interface PlacedRule {
  file: DefinitionFile;
  definition: ActivityDefinition;
  rule: Rule;
}

/** A step starts this rule. `by` is the type of its echo, or the action that runs the rule's definition. */
interface Link {
  to: PlacedRule;
  by: string;
}

/** One warning for each loop, at a rule that takes an echo. Loops through a rule that has been named are left out. */
export function checkLoops(files: DefinitionFile[]): void {
  const rules = files.flatMap((file) => {
    const { definition } = file;
    return definition?.status === "active" ? definition.rules.map((rule) => ({ file, definition, rule })) : [];
  });
  const watchers = rules.filter(({ definition }) => definition.triggers.some((trigger) => "echoes" in trigger));
  if (watchers.length === 0) return;
  const linksOf = linkFinder(rules, watchers);
  const named = new Set<PlacedRule>();
  for (const start of watchers) {
    const loop = named.has(start) ? null : shortestLoop(start, linksOf);
    if (!loop) continue;
    for (const { to } of loop) named.add(to);
    const path = loop.map(({ to, by }) => ` → ${by} → ${to.definition.id}`).join("");
    const message =
      `this rule may start a loop: ${start.definition.id}${path}. It would go on until its runs are nested too deeply; ` +
      'end it with a condition, such as on the repository or a label, or remove an "echoes: true"';
    start.file.problems.push({ file: start.file.path, line: start.rule.line, severity: "warning", message });
  }
}

function linkFinder(rules: PlacedRule[], watchers: PlacedRule[]): (from: PlacedRule) => Link[] {
  const byType = new Map<string, PlacedRule[]>();
  for (const watcher of watchers) {
    for (const type of causesOf(watcher.definition, watcher.rule.on)) append(byType, type, watcher);
  }

  const byId = groupBy(rules, ({ definition }): unknown => definition.id);

  function linksOfStep(from: PlacedRule, step: Step): Link[] {
    const { startsDefinition, echoes } = actionNamed(step.action);
    if (startsDefinition) {
      const called = byId.get(step.with[startsDefinition]) ?? [];
      const started = called.filter(({ definition, rule }) => whyNotOn(definition, rule.on, "manual") === null);
      return started.map((to) => ({ to, by: step.action }));
    }
    const names = echoes?.(step.with).filter((name) => name !== false) ?? [];
    const types = forgesOf(from, step).flatMap((forge) => names.map((name) => `${forge}.${name}`));
    return types.flatMap((type) =>
      (byType.get(type) ?? [])
        .filter((to) => !rulesOut(to, step) && takesEvent(to.definition, { type, written_by: from.definition.id }))
        .map((to) => ({ to, by: type })),
    );
  }

  return memoizeWeakly((from: PlacedRule) => from.rule.steps.flatMap((step) => linksOfStep(from, step)));
}

/** The kinds of forge that a step may write to. Without `tracker` that is its event's, if it always has one. */
function forgesOf({ definition, rule }: PlacedRule, { with: { tracker } }: Step): string[] {
  if (isLiteral(tracker) && kindOf(tracker)) return [tracker];
  const origins = causesOf(definition, rule.on).map((cause) =>
    FORGE_NAMES.find((name) => cause.startsWith(`${name}.`)),
  );
  return !tracker && origins.every((name) => name !== undefined) ? [...new Set(origins)] : [...FORGE_NAMES];
}

/** A step has several echoes, and an editor asks again after each edit, when nearly all rules and steps are the same. */
const verdictsOn = memoizeWeakly((_: Step) => new WeakMap<Rule, boolean>());

function rulesOut(to: PlacedRule, step: Step): boolean {
  const verdicts = verdictsOn(step);
  if (!verdicts.has(to.rule)) verdicts.set(to.rule, isFalseForEcho(to, step));
  return verdicts.get(to.rule) === true;
}

/** Whether what the step's file says of the issue is enough to show that the rule's condition is false for its echo. */
function isFalseForEcho({ definition, rule }: PlacedRule, step: Step): boolean {
  if (rule.condition === null) return false;
  const { repo, title, labels = [], assignees = [] } = step.with;
  const written = {
    repo_full_name: repo,
    ...(actionNamed(step.action).opensIssue && { issue_title: title, labels, assignees }),
  };
  const known = Object.entries(written).filter(([, value]) => value !== undefined && !holdsTemplate(value));
  const event = Object.fromEntries(known) as JsonObject;
  const scope = new Scope(
    { event },
    {
      guard([variable, attribute]) {
        if (variable !== "event" || !Object.hasOwn(event, attribute ?? "")) throw NOT_KNOWN;
      },
    },
  );
  return isFalse(compiledFor(definition).expression(rule.condition), scope);
}

/** A breadth-first search for the way back to `start`. Runs that only call each other are not this kind of loop. */
function shortestLoop(start: PlacedRule, linksOf: (from: PlacedRule) => Link[]): Link[] | null {
  const ways = new Map<PlacedRule, Link[]>([[start, []]]);
  for (const [from, way] of ways) {
    for (const link of linksOf(from)) {
      if (link.to === start && causesOf(start.definition).includes(link.by)) return [...way, link];
      if (!ways.has(link.to)) ways.set(link.to, [...way, link]);
    }
  }
  return null;
}
