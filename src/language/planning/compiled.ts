import type { ActivityDefinition } from "../definition.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import { memoize } from "../expressions/memoize.ts";
import type { Path } from "../expressions/scope.ts";
import { isJsonObject, type Json } from "../json.ts";
import { compileTemplate, type Template } from "../templates/template.ts";

/** A definition's expressions and templates by their text, each compiled when it is first needed. */
export interface Compiled {
  expression(source: string): Expression;
  template(text: string): Template;
}

const cache = new WeakMap<ActivityDefinition, Compiled>();

export function compiledFor(definition: ActivityDefinition): Compiled {
  let compiled = cache.get(definition);
  if (!compiled) {
    compiled = {
      expression: memoize(Number.POSITIVE_INFINITY, compileExpression),
      template: memoize(Number.POSITIVE_INFINITY, compileTemplate),
    };
    cache.set(definition, compiled);
  }
  return compiled;
}

/** What the templates anywhere in a value may read. */
export function pathsIn(value: Json, compiled: Compiled): Path[] {
  if (typeof value === "string") {
    return compiled.template(value).flatMap((part) => (typeof part === "string" ? [] : part.expression.paths));
  }
  const parts = Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : [];
  return parts.flatMap((part) => pathsIn(part, compiled));
}
