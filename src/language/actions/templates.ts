/** The `{{ }}` texts in an action's file: what they see, for the checker and for a run alike. */

import { isJsonObject, type Json } from "../../common/json.ts";
import type { ValueType } from "../event.ts";
import { type Scope, showPath } from "../expressions/scope.ts";
import { INT, mapValues, objectOf, STRING, typeOfSchema } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { checkTemplate } from "../templates/check.ts";
import { fillText } from "../templates/fill.ts";
import { compileTemplate, isTemplate, soleHole } from "../templates/template.ts";
import type { OperatorAction } from "./operator-action.ts";

export type Types = Record<string, ValueType>;
type Declared = Pick<OperatorAction, "input" | "output" | "secrets" | "variables">;

function texts(names: string[]): ValueType {
  return objectOf(Object.fromEntries(names.map((name) => [name, STRING])));
}

export function runnerTypes({ input, secrets, variables }: Declared): Types {
  return { input: typeOfSchema(input), secrets: texts(secrets), variables: texts(variables) };
}

/** An undo's input is stored, so it sees no secret. */
export function undoTypes({ input, output }: Declared): Types {
  return { input: typeOfSchema(input), output: typeOfSchema(output), code: INT };
}

/** Reports the mistakes in every template in `value`, and says whether there were none. */
export function checkTemplates(yaml: Yaml, path: Path, value: Json | undefined, variables: Types): boolean {
  if (isTemplate(value)) {
    const absent = { secrets: "a secret cannot be used here, where others could see it" };
    yaml.expect(path, { template: value, scope: () => ({ variables }) });
    const { problems } = checkTemplate(value, { variables, absent });
    for (const { offset, message } of problems) yaml.report(path, message, { offset });
    return problems.length === 0;
  }
  if (typeof value !== "object" || value === null) return true;
  const parts = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return parts.map(([key, part]) => checkTemplates(yaml, [...path, key], part, variables)).every(Boolean);
}

/** A text that is one `{{ }}` keeps its value's type, and is null when it only names something that is absent. */
export function fillValue(value: Json, scope: Scope): Json {
  if (Array.isArray(value)) return value.map((part) => fillValue(part, scope));
  if (isJsonObject(value)) return mapValues(value, (part) => fillValue(part, scope));
  if (!isTemplate(value)) return value;
  const template = compileTemplate(value);
  const hole = soleHole(template);
  if (!hole) return fillText(template, scope);
  const [path] = hole.expression.paths;
  const absent = path && showPath(path) === hole.source.trim() && !scope.read(path, "has");
  return absent ? null : hole.expression.json(scope);
}
