import { isJsonObject, type Json } from "../../common/json.ts";
import { memoize, memoizeWeakly } from "../../common/memoize.ts";
import type { ActivityDefinition } from "../definition.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import type { Path } from "../expressions/scope.ts";
import { compileTemplate, pathsOf, type Template } from "../templates/template.ts";

/** A definition's expressions and templates by their text, each compiled when it is first needed. */
export interface Compiled {
  expression(source: string): Expression;
  template(text: string): Template;
}

export const compiledFor = memoizeWeakly<ActivityDefinition, Compiled>(() => ({
  expression: memoize(Number.POSITIVE_INFINITY, compileExpression),
  template: memoize(Number.POSITIVE_INFINITY, compileTemplate),
}));

export function conditionOf({ condition }: { condition: string | null }, compiled: Compiled): Expression | null {
  return condition === null ? null : compiled.expression(condition);
}

/** What the templates anywhere in a value may read. */
export function pathsIn(value: Json, compiled: Compiled): Path[] {
  if (typeof value === "string") return pathsOf(compiled.template(value));
  const parts = Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : [];
  return parts.flatMap((part) => pathsIn(part, compiled));
}
