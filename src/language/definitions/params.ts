/** The typed inputs of a manual or nested run. */
import * as z from "zod";
import type { Json, JsonObject, JsonSchema } from "../../common/json.ts";
import { checkPattern } from "../expressions/written-patterns.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { fitting } from "./json-schema.ts";
import { anyJson, anyObject, NAME, NAME_RULE, readBy } from "./schema.ts";

const count = z.int().min(0).optional();
const bound = z.number().optional();
const pattern = readBy((text) => {
  checkPattern(text);
  return text;
});

export const paramSchema = z.strictObject({
  type: z
    .enum(["string", "integer", "number", "boolean", "array", "object"])
    .optional()
    .describe("The type of its value."),
  title: z.string().optional().describe("Its name for people."),
  description: z.string().optional().describe("What it is for."),
  default: anyJson
    .optional()
    .describe("Its value when none is given. A param without one is required, and needs a `manual` trigger."),
  enum: z.array(anyJson).min(1).optional().describe("The allowed values."),
  minimum: bound.describe("The lowest number."),
  maximum: bound.describe("The highest number."),
  exclusiveMinimum: bound.describe("A number must be above this."),
  exclusiveMaximum: bound.describe("A number must be below this."),
  multipleOf: z.number().positive().optional().describe("A number must be a multiple of this."),
  minLength: count.describe("The fewest characters of a string."),
  maxLength: count.describe("The most characters of a string."),
  pattern: pattern.optional().describe("An RE2 pattern that a string must match."),
  items: anyObject.optional().describe("The schema of an array's items."),
  minItems: count.describe("The fewest items of an array."),
  maxItems: count.describe("The most items of an array."),
  uniqueItems: z.boolean().optional().describe("Whether an array's items must all differ."),
  properties: anyObject.optional().describe("The schema of each property of an object."),
  required: z.array(z.string()).optional().describe("The properties that an object must have."),
  additionalProperties: z.boolean().optional().describe("Whether an object may have other properties."),
});

const TYPES_OF_KEYWORDS: [RegExp, string[]][] = [
  [/imum$|^multipleOf$/, ["integer", "number"]],
  [/Length$|^pattern$/, ["string"]],
  [/items$/i, ["array"]],
  [/properties$|^required$/i, ["object"]],
];

/** A param that is wrong stays in the result with no type, so that what reads it is not reported as well. */
export function readParams(yaml: Yaml, written: JsonObject): Record<string, JsonSchema> {
  return Object.fromEntries(
    Object.entries(written).map(([name, value]) => {
      if (!NAME.test(name)) yaml.report(["params", name], `"${name}": ${NAME_RULE}`);
      return [name, readSchema(yaml, ["params", name], value) ?? { default: null }];
    }),
  );
}

function readSchema(yaml: Yaml, path: Path, value: Json): JsonSchema | null {
  const written = yaml.read(paramSchema, path, value);
  if (!written) return null;
  const { enum: choices, default: fallback, items, properties, ...rest } = written;
  const type = written.type ?? (choices?.every((choice) => typeof choice === "string") ? "string" : undefined);
  if (!type) {
    yaml.report(path, '"type" is required; it is one of string, integer, number, boolean, array, object');
    return null;
  }
  for (const keyword of Object.keys(written)) {
    const types = TYPES_OF_KEYWORDS.find(([keywords]) => keywords.test(keyword))?.[1];
    if (types && !types.includes(type)) {
      yaml.report([...path, keyword], `"${keyword}" is for a param of type ${types.join(" or ")}, not ${type}`);
    }
  }

  const schema = { ...rest, type } as JsonSchema;
  if (items) schema.items = readSchema(yaml, [...path, "items"], items) ?? {};
  if (properties) {
    schema.properties = Object.fromEntries(
      Object.entries(properties).map(([name, part]) => [
        name,
        readSchema(yaml, [...path, "properties", name], part) ?? {},
      ]),
    );
  }
  if (choices) schema.enum = yaml.read(fitting({ type: "array", items: schema }), [...path, "enum"], choices) as Json;
  if (fallback !== undefined)
    schema.default = yaml.read(fitting({ ...schema }), [...path, "default"], fallback) as Json;
  return schema;
}

/** The schema of a whole set of params. One without a `default` is required. */
export function paramsSchema(params: Record<string, JsonSchema>): z.ZodType<JsonObject> {
  return fitting({ type: "object", properties: params, required: Object.keys(params), additionalProperties: false });
}
