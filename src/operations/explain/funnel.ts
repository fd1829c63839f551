/** Counts where a definition's causes stopped: before its rules, or at which clause of each. */

import { append } from "../../common/group-by.ts";
import type { ActivityDefinition, Instruction, Rule } from "../../language/definition.ts";
import { Expression } from "../../language/expressions/expression.ts";
import { operandsOf } from "../../language/expressions/syntax.ts";
import type { RuleOutcome } from "../../language/plan.ts";
import { compiledFor } from "../../language/planning/compiled.ts";
import { whyNotOn } from "../../language/planning/evaluation.ts";
import { AFTER_WAIT, clauseText, isForFalseClause, NO_ITEMS, NO_STEP } from "../../language/planning/why-false.ts";
import type { Outcome } from "./outcome.ts";
import type { SampledCause } from "./sample.ts";

export interface Stage {
  label: string;
  /** The label is an expression: a part of a condition, between two `&&`. */
  is_clause: boolean;
  /** How many causes got past it. */
  passed: number;
  /** How many stopped here. Of several false clauses, the first counts. */
  stopped: number;
  /** The latest that stopped here. `explain` takes its id. */
  example: { id: string; reason: string } | null;
}

export interface RuleFunnel {
  rule: string;
  /** False for a rule as it was before a change to its conditions, with the causes that met it then. */
  current: boolean;
  stages: Stage[];
}

export interface Funnel {
  /** All that reached the definition, and then each filter that stopped something before its rules. */
  trigger: Stage[];
  rules: RuleFunnel[];
}

/** A stage before anything is counted. */
interface Gate {
  label: string;
  isClause?: boolean;
  /** It is shown also when it has stopped nothing. */
  always?: boolean;
  /** Why the cause stops here, if it does. */
  stops?(cause: SampledCause): string | null | undefined | false;
}

type Part = Rule | Instruction;

function skippedAs(label: string, ...outcomes: Outcome[]): Gate {
  return { label, stops: ({ skipped }) => skipped && outcomes.includes(skipped.outcome) && skipped.reason };
}

const TRIGGER_GATES: Gate[] = [
  { label: "Seen", always: true },
  skippedAs("It had been synced", "not_synced_yet"),
  skippedAs("Its trigger had the event's type", "no_trigger"),
  skippedAs("It was active", "paused", "draft", "deprecated", "archived", "inactive"),
  skippedAs("Not an echo of our own write", "echo"),
  skippedAs("Not a repeat of a state", "ignored"),
  { label: "Last of its burst", stops: ({ joinedBurst }) => joinedBurst && "A later event joined its burst." },
  {
    label: "Not pruned",
    stops: ({ skipped, runs, definition }) =>
      (skipped?.outcome === "pruned" || runs[0]?.pruned || !definition) && "Its details have been pruned.",
  },
  {
    label: "Its rules have been evaluated",
    stops: ({ runs }) => runs.length > 0 && !runs.some((run) => run.planned_at) && "Its run has not evaluated them.",
  },
];

export function funnelOf(definition: ActivityDefinition, causes: SampledCause[]): Funnel {
  const { stages: trigger, passed } = sift(causes, TRIGGER_GATES);
  const versions = new Map<string, { of: ActivityDefinition; part: Part }>();
  const met = new Map<string, SampledCause[]>();
  for (const [of, cause] of [[definition], ...passed.map((one) => [one.definition, one] as const)] as const) {
    if (!of) continue;
    for (const part of [...of.rules, ...of.instructions]) {
      const key = signatureOf(part);
      if (!versions.has(key)) versions.set(key, { of, part });
      if (cause) append(met, key, cause);
    }
  }
  const rules = [...versions].map(([key, { of, part }]) => ({
    rule: part.id,
    current: of === definition,
    stages: sift(met.get(key) ?? [], ruleGates(of, part)).stages,
  }));
  return { trigger, rules };
}

/** Versions of a rule that agree in this have the same stages. */
function signatureOf(part: Part): string {
  const more = "steps" in part ? [part.for_each, Boolean(part.wait), part.wait?.still] : [];
  return JSON.stringify([part.id, part.on, part.condition, ...more]);
}

function sift(causes: SampledCause[], gates: Gate[]): { stages: Stage[]; passed: SampledCause[] } {
  const stages: Stage[] = [];
  let passed = causes;
  for (const { label, isClause = false, always = isClause, stops } of gates) {
    const before = passed.length;
    let example: Stage["example"] = null;
    passed = passed.filter((cause) => {
      const reason = stops?.(cause);
      if (reason) example ??= { id: cause.id, reason };
      return !reason;
    });
    const stopped = before - passed.length;
    if (always || stopped > 0) stages.push({ label, is_clause: isClause, passed: passed.length, stopped, example });
  }
  return { stages, passed };
}

/** Of several tries, as by a replay or for each item that waited, one that matched counts, or else the latest. */
function outcomeOf({ runs, skipped }: SampledCause, rule: string, afterWait: boolean): RuleOutcome | undefined {
  const tries = runs.filter((run) => Boolean(run.ends_wait) === afterWait).map((run) => run.outcomes);
  const outcomes = [...tries.flat(), ...(afterWait ? [] : (skipped?.rules ?? []))].filter((one) => one.rule === rule);
  return outcomes.findLast(({ outcome }) => outcome === "matched") ?? outcomes.at(-1);
}

/** A rule's outcomes are those that runs have stored, so the false clause is told by the sentence that names it. */
function ruleGates(definition: ActivityDefinition, part: Part): Gate[] {
  const gate = (label: string, kind: RuleOutcome["outcome"], fits = (_: string) => true, afterWait = false): Gate => ({
    label,
    stops(cause) {
      const found = outcomeOf(cause, part.id, afterWait);
      return found?.outcome === kind && found.reason !== null && fits(found.reason) && found.reason;
    },
  });
  const clauseGate = (clause: Expression, afterWait = false): Gate => {
    const text = clauseText(clause);
    const fits = (reason: string): boolean => isForFalseClause(reason, text);
    return { ...gate(text, "not_matched", fits, afterWait), isClause: true };
  };
  const stepGate = (afterWait: boolean): Gate =>
    gate("A step's condition held", "matched", (reason) => reason.startsWith(NO_STEP), afterWait);
  const clausesOf = (source: string | null): Expression[] =>
    source === null
      ? []
      : operandsOf(compiledFor(definition).expression(source).node, "&&").map((node) => new Expression(node));

  const clauses = clausesOf(part.condition);
  const conditions = clauses.map((clause) => clauseGate(clause));
  const rule = "steps" in part ? part : null;
  if (rule?.for_each) {
    const first = clauses.findIndex(({ paths }) => paths.some(([variable]) => variable === "item"));
    conditions.splice(
      first < 0 ? clauses.length : first,
      0,
      gate("for_each had items", "not_matched", (reason) => reason.startsWith(NO_ITEMS)),
    );
  }
  const gates: Gate[] = [
    { label: "Reached the rule", always: true },
    {
      label: "It runs on such a cause",
      stops: (cause) => whyNotOn(cause.definition ?? definition, part.on, cause.type),
    },
    gate("The policy let it see the event", "not_matched", (reason) => reason.startsWith("the policy ")),
    gate("It could be evaluated", "rule_eval_error"),
    ...conditions,
    stepGate(false),
    {
      label: "Matched",
      always: true,
      stops(cause) {
        const found = outcomeOf(cause, part.id, false);
        return found?.outcome !== "matched" && (found?.reason ?? "Its run did not evaluate this rule.");
      },
    },
  ];
  if (!rule?.wait) return gates;
  return [
    ...gates,
    {
      label: "Its wait ran out",
      always: true,
      stops: (cause) => !outcomeOf(cause, part.id, true) && "Its wait is open, or has ended in another way.",
    },
    gate("It could be evaluated after the wait", "rule_eval_error", undefined, true),
    ...clausesOf(rule.wait.still).map((clause) => clauseGate(clause, true)),
    gate("It still held", "not_matched", (reason) => reason.startsWith(AFTER_WAIT), true),
    stepGate(true),
  ];
}
