/** An action's `input` and `output`. A misspelt keyword, which JSON Schema would let pass, is an error here. */
import * as z from "zod";
import { unknownName } from "../definitions/messages.ts";
import { paramSchema } from "../definitions/params.ts";
import { anyJson, anyObject } from "../definitions/schema.ts";
import { messageOf } from "../errors.ts";
import { mapValues } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import type { Json, JsonObject, JsonSchema } from "../json.ts";
import { validateJson } from "../planning/schema.ts";

const ANNOTATIONS = "format contentMediaType examples deprecated readOnly writeOnly $schema $comment".split(" ");
/** Only the validator can judge these. It is slow to load, so it is asked only when one is used. */
const ADVANCED = (
  "const anyOf oneOf allOf not if then else $ref $defs $id $anchor definitions prefixItems contains minContains " +
  "maxContains minProperties maxProperties patternProperties propertyNames dependentRequired dependentSchemas " +
  "unevaluatedItems unevaluatedProperties"
).split(" ");

const typeName = z.enum(["string", "integer", "number", "boolean", "array", "object", "null"]);
const keywordsSchema = paramSchema.extend({
  ...Object.fromEntries([...ANNOTATIONS, ...ADVANCED].map((keyword) => [keyword, anyJson.optional()])),
  type: z.union([z.array(typeName.nullable().transform(String)), typeName]).optional(),
  additionalProperties: z.union([anyObject, z.boolean()]).optional(),
});

export function readIoSchema(yaml: Yaml, key: "input" | "output", written: JsonObject): JsonSchema {
  let advanced = false;

  function read(path: Path, value: Json): JsonSchema {
    const keywords = yaml.read(keywordsSchema, path, typeof value === "string" ? { type: value } : value);
    if (!keywords) return {};
    const { items, properties, additionalProperties: others, required = [] } = keywords;
    const schema = { ...keywords } as JsonSchema;
    advanced ||= ADVANCED.some((keyword) => keyword in schema);
    if (items) schema.items = read([...path, "items"], items);
    if (properties)
      schema.properties = mapValues(properties, (part, name) => read([...path, "properties", name], part));
    if (typeof others === "object") schema.additionalProperties = read([...path, "additionalProperties"], others);
    for (const name of required.filter((one) => properties && !Object.hasOwn(properties, one))) {
      yaml.report([...path, "required"], unknownName("property", name, Object.keys(properties ?? {})));
    }
    return schema;
  }

  const schema: JsonSchema = { type: "object", ...read([key], written) };
  if (schema.type !== "object")
    yaml.report([key, "type"], `the ${key} is an object; list its parts under "properties"`);
  if (advanced) {
    try {
      validateJson(schema, {});
    } catch (error) {
      yaml.report([key], `this is not a JSON Schema that can be used: ${messageOf(error)}`);
      return { type: "object" };
    }
  }
  // Closed unless it says otherwise, so that `check` finds a misspelt key in a step's `with`.
  return key === "input" && !advanced ? { properties: {}, additionalProperties: false, ...schema } : schema;
}
