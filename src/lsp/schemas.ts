/** The keys and the values that a schema takes at a place. */
import * as z from "zod";
import { isJsonObject, type Json, type JsonSchema } from "../common/json.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import { fittedSchemas } from "../language/definitions/json-schema.ts";
import { own, typeOfSchema } from "../language/expressions/types.ts";
import type { Path } from "../language/files/yaml.ts";
import { type Suggestion, showType } from "./suggestion.ts";

const asJsonSchema: (schema: z.core.$ZodType) => JsonSchema = memoizeWeakly(
  (schema: z.core.$ZodType) =>
    z.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      override({ zodSchema, jsonSchema }) {
        const { def } = zodSchema._zod;
        // What goes into a pipe is often unknown, as with `filled`, and its second part says more.
        const behind = def.type === "pipe" ? asJsonSchema(def.out) : fittedSchemas.get(zodSchema);
        Object.assign(jsonSchema, behind, jsonSchema.description && { description: jsonSchema.description });
      },
    }) as JsonSchema,
);

/** `value` is what the file has where the schema applies, and `path` leads from there to the cursor's value or mapping. */
export function suggestFromSchema(schema: z.ZodType, value: unknown, path: Path, isKey: boolean): Suggestion[] {
  let forms = formsOf(asJsonSchema(schema));
  for (const part of path) {
    forms = formsThatFit(forms, value).flatMap((form) => formsOf(partOf(form, part)));
    value = Object(value)[part];
  }
  return isKey ? keysOf(formsThatFit(forms, value)) : forms.flatMap(valuesOf);
}

/** A schema with its alternatives. A list is also one of its items, since that may be written alone. */
function formsOf(schema: Json | undefined, outer?: Json): JsonSchema[] {
  if (!isJsonObject(schema)) return [];
  const description = schema.description ?? outer ?? "";
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, schema.items].flat();
  return [{ ...schema, description }, ...inner.flatMap((one) => formsOf(one, description))];
}

function propertiesOf({ properties }: JsonSchema): Record<string, JsonSchema> {
  return (properties ?? {}) as Record<string, JsonSchema>;
}

function partOf(form: JsonSchema, part: string | number): Json | undefined {
  return typeof part === "number" ? form.items : (own(propertiesOf(form), part) ?? form.additionalProperties);
}

/** Where a key such as `type` chooses among the forms, the chosen one. All, as long as it chooses none. */
function formsThatFit(forms: JsonSchema[], value: unknown): JsonSchema[] {
  const isChosen = (form: JsonSchema): boolean =>
    Object.entries(propertiesOf(form)).some(([key, part]) => part.const && part.const === Object(value)[key]);
  return forms.some(isChosen) ? forms.filter(isChosen) : forms;
}

function keysOf(forms: JsonSchema[]): Suggestion[] {
  const isChoosing = (form: JsonSchema): boolean => Object.values(propertiesOf(form)).some((part) => part.const);
  const undecided = forms.filter(isChoosing);
  return forms.flatMap((form) =>
    Object.entries(propertiesOf(form))
      .filter(([key]) => undecided.every((other) => key in propertiesOf(other)))
      .map(([label, part]): Suggestion => {
        // The description of a key that chooses is that of one choice.
        const choices = part.const ? undecided.map((other) => propertiesOf(other)[label]?.const) : [];
        if (choices.length > 1) return { label, kind: "key", type: choices.join(" | ") };
        const description = [part.description, defaultOf(part)].filter(Boolean).join("\n\n");
        return { label, kind: "key", type: typeOf(part), description };
      }),
  );
}

function choicesOf(form: JsonSchema): string[] {
  const choices = form.type === "boolean" ? [true, false] : [form.enum ?? form.const].flat();
  return choices.filter((choice) => choice !== undefined && typeof choice !== "object").map(String);
}

function valuesOf(form: JsonSchema): Suggestion[] {
  return choicesOf(form).map((label) => ({ label, kind: "value", description: String(form.description) }));
}

/** Undefined where the schema leaves that to a later check. */
function typeOf(schema: JsonSchema): string | undefined {
  if (Array.isArray(schema.enum)) return choicesOf(schema).join(" | ");
  const options = [schema.anyOf, schema.oneOf].flat().filter(isJsonObject);
  if (options.length > 0)
    return [...new Set(options.flatMap((option) => typeOf(option) ?? []))].join(" | ") || undefined;
  const type = typeOfSchema({ ...schema, type: [schema.type].flat()[0] ?? null });
  return type.kind === "dyn" ? undefined : showType(type).replace("<dyn>", "");
}

function defaultOf({ default: value }: JsonSchema): string {
  return value === undefined || typeof value === "object" ? "" : `Default: \`${value}\``;
}
