import type { ValidateFunction } from "ajv";
import { ExpressionError } from "../expressions/error.ts";
import { checkPattern, fitsPattern, limitingPatterns } from "../expressions/written-patterns.ts";
import type { Json, JsonSchema } from "../json.ts";
import { lazy } from "../lazy.ts";
import { memoizeWeakly } from "../memoize.ts";

const ajv = lazy<typeof import("ajv/dist/2020.js")>("ajv/dist/2020.js");

/** A `pattern` meets text from events, so it too runs on RE2. */
const regExp = Object.assign(
  (pattern: string) => {
    checkPattern(pattern);
    return { test: (text: string) => fitsPattern(pattern, text), toString: () => pattern };
  },
  { code: "re2js" },
);

const validatorOf = memoizeWeakly((schema: JsonSchema): ValidateFunction => {
  const options = { strict: false, allErrors: true, useDefaults: true, validateFormats: false, meta: false };
  return new (ajv().Ajv2020)({ ...options, validateSchema: false, code: { regExp } }).compile(schema);
});

/** Fills in the schema's defaults, and lists what is wrong with the value. Throws when the schema itself is wrong. */
export function validateJson(schema: JsonSchema, value: Json): string[] {
  const validate = validatorOf(schema);
  try {
    if (limitingPatterns(() => validate(value))) return [];
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    return [error.message];
  }
  return (validate.errors ?? []).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues?.join(", ");
    return `${instancePath.slice(1).replaceAll("/", ".") || "it"} ${message}${detail ? `: ${detail}` : ""}`;
  });
}
