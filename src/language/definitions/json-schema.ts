/** JSON Schemas as zod schemas, so that params and action inputs are read, and worded, like the rest of a file. */
import * as z from "zod";
import { messageOf } from "../errors.ts";
import { fitsPattern } from "../expressions/written-patterns.ts";
import { canonicalJson, isJsonObject, type Json, type JsonSchema } from "../json.ts";
import { isTemplate } from "../templates/template.ts";
import { anyJson } from "./schema.ts";

/**
 * Covers types, bounds, choices and patterns. Other keywords accept everything here.
 * With `templates`, any part may be a `{{ }}` text, whose type is checked later.
 */
export function toZod(schema: Json | undefined, templates: boolean): z.ZodType {
  if (!isJsonObject(schema)) return anyJson;
  const exact = withChoices(schema) ?? ofType(schema, templates);
  // One template where a list is wanted becomes a list of one, which it then spreads into.
  const spreads = schema.type === "array" && Object(schema.items).type !== "array";
  return templates && !spreads ? z.union([z.custom(isTemplate), exact]) : exact;
}

function withChoices({ enum: choices }: JsonSchema): z.ZodType | null {
  if (!Array.isArray(choices)) return null;
  const plain = choices.filter((choice) => typeof choice !== "object");
  return plain.length > 0 && plain.length === choices.length ? z.literal(plain) : null;
}

function ofType(schema: JsonSchema, templates: boolean): z.ZodType {
  const bounds = (checks: Record<string, (limit: number) => z.core.$ZodCheck<never>>): z.core.$ZodCheck<unknown>[] =>
    Object.entries(checks).flatMap(([keyword, check]) => {
      const limit = schema[keyword];
      return typeof limit === "number" ? [check(limit) as z.core.$ZodCheck<unknown>] : [];
    });

  switch (schema.type) {
    case "string": {
      const { pattern } = schema;
      const bounded = z.string().check(...bounds({ minLength: z.minLength, maxLength: z.maxLength }));
      if (typeof pattern !== "string") return bounded;
      return bounded.superRefine((text, context) => {
        try {
          if (!fitsPattern(pattern, text)) context.addIssue(`must match ${pattern}`);
        } catch (error) {
          context.addIssue(messageOf(error));
        }
      });
    }
    case "integer":
    case "number": {
      const checks = { minimum: z.gte, maximum: z.lte, exclusiveMinimum: z.gt, exclusiveMaximum: z.lt };
      return (schema.type === "integer" ? z.int() : z.number()).check(
        ...bounds({ ...checks, multipleOf: z.multipleOf }),
      );
    }
    case "boolean":
      return z.boolean();
    case "array":
      return z
        .array(toZod(schema.items, templates))
        .check(...bounds({ minItems: templates ? () => z.minLength(0) : z.minLength, maxItems: z.maxLength }))
        .refine(
          (items) => !schema.uniqueItems || new Set(items.map(canonicalJson)).size === items.length,
          "must not hold the same item twice",
        );
    case "object":
      return toZodObject(schema, templates);
    default:
      return anyJson;
  }
}

export function toZodObject(schema: JsonSchema, templates: boolean): z.ZodObject {
  const { properties, required, additionalProperties: others } = schema;
  const shape = Object.fromEntries(
    Object.entries(isJsonObject(properties) ? properties : {}).map(([name, property]) => {
      const part = toZod(property, templates);
      return [name, Array.isArray(required) && required.includes(name) ? part : part.optional()];
    }),
  );
  return others === false ? z.strictObject(shape) : z.object(shape).catchall(toZod(others, templates));
}
