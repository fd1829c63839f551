/** The one validator of JSON Schemas, for `check` and for a run alike. */
import { Ajv2020, type ErrorObject, type ValidateFunction } from "ajv/dist/2020.js";
import { isLargeInt, type Json, type JsonSchema, writeJson } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { show } from "../events/values.ts";
import { ExpressionError } from "../expressions/error.ts";
import { checkPattern, fitsPattern, limitingPatterns } from "../expressions/written-patterns.ts";

/** A `pattern` meets text from events, so it too runs on RE2. */
const regExp = Object.assign(
  (pattern: string) => {
    checkPattern(pattern);
    return { test: (text: string) => fitsPattern(pattern, text), toString: () => pattern };
  },
  { code: "re2js" },
);

/** Ajv knows only JavaScript's numbers, so it compares large ones rounded. A default is not compared, but copied. */
function roundedSchema(schema: JsonSchema): JsonSchema {
  return JSON.parse(
    JSON.stringify(schema, (key, part) => (key !== "default" && isLargeInt(part) ? Number(part.$int) : part)),
  );
}

const validatorOf = memoizeWeakly((schema: JsonSchema): ValidateFunction => {
  const options = { strict: false, allErrors: true, useDefaults: true, validateFormats: false, meta: false };
  const code = { regExp, optimize: false };
  return new Ajv2020({ ...options, validateSchema: false, verbose: true, code }).compile(roundedSchema(schema));
});

/**
 * Fills in the schema's defaults, and gives Ajv's errors. Throws an ExpressionError when the patterns take too much
 * work, and another error when the schema itself is wrong.
 */
export function schemaErrors(schema: JsonSchema, value: Json): ErrorObject[] {
  const validate = validatorOf(schema);
  return limitingPatterns(() => {
    if (validate(value)) return [];
    if (validate.errors?.some(({ data }) => isLargeInt(data))) validate(JSON.parse(writeJson(value)));
    return validate.errors ?? [];
  });
}

/** Fills in the schema's defaults, and lists what is wrong with the value. Throws when the schema itself is wrong. */
export function validateJson(schema: JsonSchema, value: Json): string[] {
  validatorOf(schema);
  try {
    return schemaErrors(schema, value).map(
      (error) => `${error.instancePath.slice(1).replaceAll("/", ".") || "it"} ${requirementOf(error)}`,
    );
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    return [error.message];
  }
}

/** What the value fails to be, as the rest of a sentence that starts with its name. */
export function requirementOf({ keyword, message, params }: ErrorObject): string {
  if (keyword === "minLength" && params.limit === 1) return "is empty";
  if (keyword === "const") return `must be ${show(params.allowedValue)}`;
  if (keyword === "enum") return `must be one of ${params.allowedValues.map(choiceOf).join(", ")}`;
  const detail = params.additionalProperty ?? params.unevaluatedProperty;
  return `${message}${detail ? `: ${detail}` : ""}`;
}

function choiceOf(value: Json): string {
  return typeof value === "string" ? value : writeJson(value);
}
