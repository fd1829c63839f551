/** The params of a manual or nested run: read by their declared types, and checked with every problem at once. */

import { messageOf } from "../../common/errors.ts";
import { intOf, isJsonObject, type Json, type JsonObject, type JsonSchema, readJson } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { suggestion } from "../../common/nearest.ts";
import type { ActivityDefinition } from "../definition.ts";
import { unknownName } from "../definitions/messages.ts";
import { cleanJson, show } from "../events/values.ts";
import { DECIMAL, WHOLE } from "../expressions/functions/numbers.ts";
import { Scope } from "../expressions/scope.ts";
import { own, TIMESTAMP } from "../expressions/types.ts";
import { readBoolean } from "../files/text.ts";
import { compiledFor } from "../planning/compiled.ts";
import { valuesOf } from "../planning/evaluation.ts";
import { validateJson } from "../planning/schema.ts";
import { paramsType } from "../planning/scope-types.ts";
import { fillText } from "../templates/fill.ts";

const MAX_DEPTH = 32;
const MAX_CHARACTERS = 1024 * 1024;

interface CheckedParams {
  /** With the defaults filled in. Of no use when there are errors. */
  params: JsonObject;
  errors: string[];
  warnings: string[];
}

const schemaOf = memoizeWeakly(
  ({ params }: ActivityDefinition): JsonSchema => ({ type: "object", properties: params }),
);

export function checkParams(definition: ActivityDefinition, given: JsonObject, now: string): CheckedParams {
  const declared = definition.params;
  const unknown = Object.keys(given).filter((name) => !own(declared, name));
  const present = Object.keys(declared).filter((name) => own(given, name) !== undefined);
  const read = Object.fromEntries(present.map((name) => [name, readAs(declared[name] ?? {}, given[name] ?? null)]));
  const excess = whyTooLarge(read);
  if (excess) return { params: {}, errors: [excess], warnings: [] };

  const params = cleanJson(read);
  const errors = [
    ...unknown.map((name) => unknownName("param", name.slice(0, 80), Object.keys(declared))),
    ...validateJson(schemaOf(definition), params).map((problem) => withValue(problem, params, declared)),
    ...Object.entries(declared)
      .filter(([name]) => own(params, name) === undefined)
      .map(([name, { description }]) => `${name} is required${description ? `: ${description}` : ""}`),
  ];
  // The checks are written for values of the declared types.
  return { params, ...(errors.length > 0 ? { errors, warnings: [] } : runChecks(definition, params, now)) };
}

/** Text as the type that is wanted. What cannot be read so stays text, and the schema then refuses it. */
export function readAs({ type, items }: JsonSchema, value: Json): Json {
  if (typeof value !== "string") return value;
  const text = value.trim();
  if (type === "boolean") return readBoolean(text) ?? value;
  if (type === "integer" && WHOLE.test(text)) return intOf(BigInt(text));
  if (type === "integer" || type === "number") {
    return DECIMAL.test(text) && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : value;
  }
  if ((type === "array" && text.startsWith("[")) || (type === "object" && text.startsWith("{"))) return parsed(text);
  if (type !== "array") return value;
  const parts = text.split(",").flatMap((part) => part.trim() || []);
  return parts.map((part) => readAs(isJsonObject(items) ? items : {}, part));
}

function parsed(text: string): Json {
  try {
    return readJson(text);
  } catch {
    return text;
  }
}

export function whyTooLarge(params: JsonObject): string | null {
  let level: Json[] = [params];
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) return `the params are nested more than ${MAX_DEPTH} levels deep`;
    level = level.flatMap((value) => (typeof value === "object" && value ? Object.values(value) : []));
  }
  return JSON.stringify(params).length > MAX_CHARACTERS ? "the params are larger than 1 MiB" : null;
}

/** Adds what was given to a problem that is about a whole param, and the choice that was probably meant. */
function withValue(problem: string, params: JsonObject, declared: ActivityDefinition["params"]): string {
  const [name = ""] = problem.split(" ");
  const value = own(params, name);
  if (value === undefined || isJsonObject(value) || Array.isArray(value)) return problem;
  const choices = own(declared, name)?.enum;
  const cure = Array.isArray(choices) && typeof value === "string" ? suggestion(value, choices.map(String)) : "";
  return `${problem} (it is ${show(value)})${cure}`;
}

function runChecks(definition: ActivityDefinition, params: JsonObject, now: string): Omit<CheckedParams, "params"> {
  const compiled = compiledFor(definition);
  const scope = new Scope(valuesOf({ definition, cause: { kind: "manual", now, params } }, []), {
    types: { params: paramsType(definition.params), now: TIMESTAMP },
    calendar: definition,
  });
  const found = { error: [] as string[], warning: [] as string[] };
  for (const { condition, message, severity } of definition.param_checks) {
    try {
      if (compiled.expression(condition).test(scope)) continue;
      found[severity].push(fillText(compiled.template(message), scope));
    } catch (error) {
      found[severity].push(`the check ${condition.trim()} could not be made: ${messageOf(error)}`);
    }
  }
  return { errors: found.error, warnings: found.warning };
}
