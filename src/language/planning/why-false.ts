import { shorten } from "../expressions/error.ts";
import { Expression, showValue } from "../expressions/expression.ts";
import { type Path, type Scope, showPath } from "../expressions/scope.ts";
import { operandsOf, sourceOf } from "../expressions/syntax.ts";
import { toJson } from "../expressions/values.ts";

const MAX_VALUES = 5;

/** How the reasons of a rule's outcome begin. Runs store them, and `explain` counts them by these words. */
export const AFTER_WAIT = "after the wait, ";
export const NO_STEP = "no step applies: ";
export const NO_ITEMS = "for_each has no items: ";
const BEFORE_CLAUSE = /^(after the wait, |none of the \d+ items matches\. For the first, )/;

/** Whether the values at hand are enough to show that the condition is false. */
export function isFalse(condition: Expression, scope: Scope): boolean {
  try {
    return condition.evaluate(scope) === false;
  } catch {
    return false;
  }
}

/** For a false condition: its first false part, and the values that this part read. */
export function whyFalse(condition: Expression, scope: Scope): string {
  const parts = operandsOf(condition.node, "&&");
  const part =
    parts.length === 1
      ? condition
      : (parts.map((node) => new Expression(node)).find((candidate) => isFalse(candidate, scope)) ?? condition);
  const text = clauseText(part);
  const paths = new Map(part.paths.map((path) => [showPath(path), path]));
  paths.delete(text);
  const values = [...paths].slice(0, MAX_VALUES).flatMap(([name, path]) => describe(shorten(name, 80), path, scope));
  return `${text} is false${values.length > 0 ? `: ${values.join(", ")}` : ""}`;
}

export function clauseText(clause: Expression): string {
  return shorten(sourceOf(clause.node), 300);
}

/** Whether a rule's reason names the clause with this text as the false one. */
export function isForFalseClause(reason: string, text: string): boolean {
  return reason.replace(BEFORE_CLAUSE, "").startsWith(`${text} is false`);
}

function describe(name: string, path: Path, scope: Scope): string[] {
  try {
    return [`${name} is ${showValue(toJson(scope.read(path, "value")))}`];
  } catch {
    // Either the value is absent, or the condition was false without it and it was never loaded.
    return path[0] === "event" ? [`${name} is not there`] : [];
  }
}
