/**
 * Holds what a file says to a JSON Schema, with the validator of a run. Its errors become zod's issues, so that params
 * and action inputs are mended, and worded, like the rest of a file.
 */
import type { ErrorObject } from "ajv";
import * as z from "zod";
import type { Json, JsonSchema } from "../../common/json.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Path } from "../files/yaml.ts";
import { requirementOf, schemaErrors } from "../planning/schema.ts";
import { holdsTemplate, isTemplate } from "../templates/template.ts";

/** The JSON Schema behind each result of `fitting`, for an editor. */
export const fittedSchemas = new WeakMap<object, JsonSchema>();

/** With `templates`, any part may be a `{{ }}` text. What depends on its value is left to the run. */
export function fitting<Value extends Json = Json>(schema: JsonSchema, templates = false): z.ZodType<Value> {
  const fitted = z.custom<Value>().check(({ value, issues }) => {
    const add = (issue: object): number => issues.push({ input: value, ...issue } as z.core.$ZodRawIssue);
    try {
      // On a copy, because defaults are filled in when a step runs and are no part of the file.
      const errors = schemaErrors(schema, structuredClone(value));
      for (const issue of issuesOf(errors, templates, value)) add(issue);
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      add({ code: "custom", message: error.message });
    }
  });
  fittedSchemas.set(fitted, schema);
  return fitted;
}

/** These report the errors of their subschemas first, and then one of their own. */
const COMBINING = /^(anyOf|oneOf|if|contains|propertyNames)$/;
/** These judge a list or an object by the values inside it. */
const BY_CONTENT = /^(oneOf|if|not|const|enum|uniqueItems|minItems|contains)$/;

function issuesOf(errors: ErrorObject[], templates: boolean, whole: Json): object[] {
  const remaining = [...errors];
  const issues: object[] = [];
  for (let error = remaining.pop(); error; error = remaining.pop()) {
    const causes: ErrorObject[] = [];
    while (COMBINING.test(error.keyword) && isCause(remaining.at(-1), error)) causes.unshift(...remaining.splice(-1));
    if (templates && dependsOnTemplate(error, causes)) continue;
    issues.unshift(...(error.keyword === "if" ? issuesOf(causes, templates, whole) : [issueOf(error, causes, whole)]));
  }
  return issues;
}

function isCause(error: ErrorObject | undefined, combining: ErrorObject): boolean {
  if (!error || !`${error.instancePath}/`.startsWith(`${combining.instancePath}/`)) return false;
  const branch = combining.schemaPath.replace(/if$/, combining.params.failingKeyword);
  // Behind a `$ref`, the path is that of its target.
  return error.schemaPath.startsWith(`${branch}/`) || /^#\/(\$defs|definitions)\//.test(error.schemaPath);
}

function dependsOnTemplate(error: ErrorObject, causes: ErrorObject[] = []): boolean {
  const { keyword, data, parentSchema, params } = error;
  // One template where a list is wanted is mended to a list of one, which it then spreads into.
  if (isTemplate(data))
    return !(keyword === "type" && params.type === "array" && parentSchema?.items?.type !== "array");
  const fitsNone = keyword === "anyOf" || (keyword === "oneOf" && !params.passingSchemas);
  if (fitsNone) return causes.some((cause) => isTemplate(cause.data) || dependsOnTemplate(cause));
  return BY_CONTENT.test(keyword) && holdsTemplate(data);
}

function pathOf({ instancePath }: ErrorObject, whole: Json): Path {
  let holder: unknown = whole;
  return instancePath
    .split("/")
    .slice(1)
    .map((part) => {
      const key = Array.isArray(holder) ? Number(part) : part.replaceAll("~1", "/").replaceAll("~0", "~");
      holder = Object(holder)[key];
      return key;
    });
}

const BOUND = /^(?:exclusiveM|m)(in|ax)(imum|Length|Items)$/;
const ORIGINS: Record<string, string> = { imum: "number", Length: "string", Items: "array" };

function issueOf(error: ErrorObject, causes: ErrorObject[], whole: Json): object {
  const { keyword, params, parentSchema } = error;
  const path = pathOf(error, whole);
  const types = [params.type].flat().filter((type) => type !== "null");
  const [, side, measure = ""] = BOUND.exec(keyword) ?? [];
  const choices: unknown[] = keyword === "const" ? [params.allowedValue] : (params.allowedValues ?? []);

  if (keyword === "required") return { code: "invalid_type", path: [...path, params.missingProperty] };
  if (/^(additional|unevaluated)Properties$/.test(keyword)) {
    const keys = [params.additionalProperty ?? params.unevaluatedProperty];
    return { code: "unrecognized_keys", path, keys, accepted: Object.keys(parentSchema?.properties ?? {}) };
  }
  if (keyword === "type" && types.length === 1) {
    return { code: "invalid_type", path, expected: types[0] === "integer" ? "int" : types[0] };
  }
  if (choices.length > 0 && choices.every((choice) => typeof choice !== "object")) {
    return { code: "invalid_value", path, values: choices };
  }
  if (side) {
    const bound = { path, origin: ORIGINS[measure], inclusive: !keyword.startsWith("exclusive") };
    return { ...bound, code: side === "in" ? "too_small" : "too_big", minimum: params.limit, maximum: params.limit };
  }
  return { code: "custom", path, message: explain(error, causes) };
}

function explain(error: ErrorObject, causes: ErrorObject[]): string {
  if (error.keyword === "pattern") return `must match ${error.params.pattern}`;
  if (error.keyword === "uniqueItems") return "must not hold the same item twice";
  if (causes.length === 0 || error.params.passingSchemas) return requirementOf(error);
  const inner = (cause: ErrorObject): string => cause.instancePath.slice(error.instancePath.length + 1);
  const reasons = new Set(causes.map((cause) => `${inner(cause) || "it"} ${requirementOf(cause)}`));
  return `${error.keyword.endsWith("Of") ? "fits none of its forms" : error.message}: ${[...reasons].slice(0, 5).join("; ")}`;
}
