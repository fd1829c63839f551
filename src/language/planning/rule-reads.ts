/** All the expressions of a rule or an instruction, for questions about what it may read. */
import { isJsonObject, type Json } from "../../common/json.ts";
import { templateKeysOf } from "../../context/lookup.ts";
import type { ActivityDefinition, Instruction, Rule } from "../definition.ts";
import { pathsOf, type Template } from "../templates/template.ts";
import { type Compiled, compiledFor } from "./compiled.ts";
import { reaches } from "./evaluation.ts";

/** The keys whose text is an expression, and those whose text is or holds templates. */
const EXPRESSION_KEY = /^(for_each|condition|wait\.(still|cancel_on\.condition)|steps\.(condition|with\.while))$/;
const TEMPLATE_KEY = /^(prompt$|wait\.|steps\.with\.)/;

/** Each expression as a hole of a template. `list` is `for_each`, and `rest` is all else, with the sources' keys. */
export function templatesOf(
  part: Rule | Instruction,
  definition: ActivityDefinition,
): Record<"list" | "rest", Template> {
  const compiled = compiledFor(definition);
  const { for_each = null, context_sources = [], ...others } = part as Partial<Rule>;
  const keys = [...definition.context_sources, ...context_sources].flatMap((source) =>
    templateKeysOf(source.type).flatMap(({ key }) => source[key] ?? []),
  );
  const ofSources = keys.flatMap((text) => compiled.template(String(text)));
  return {
    list: holesIn(for_each, "for_each", compiled),
    rest: [...ofSources, ...holesIn(others as Json, "", compiled)],
  };
}

export function readsSource(template: Template, name: string): boolean {
  return pathsOf(template).some((path) => reaches(path, "context", name));
}

function holesIn(value: Json, path: string, compiled: Compiled): Template {
  if (Array.isArray(value)) return value.flatMap((part) => holesIn(part, path, compiled));
  if (isJsonObject(value)) {
    return Object.entries(value).flatMap(([key, part]) => holesIn(part, path ? `${path}.${key}` : key, compiled));
  }
  if (typeof value !== "string") return [];
  if (EXPRESSION_KEY.test(path)) return [{ source: value, offset: 0, expression: compiled.expression(value) }];
  return TEMPLATE_KEY.test(path) ? compiled.template(value) : [];
}
