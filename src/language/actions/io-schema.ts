/** An action's `input` and `output`. A misspelt keyword, which JSON Schema would let pass, is an error here. */
import * as z from "zod";
import { messageOf } from "../../common/errors.ts";
import type { Json, JsonObject, JsonSchema } from "../../common/json.ts";
import { fitting } from "../definitions/json-schema.ts";
import { unknownName } from "../definitions/messages.ts";
import { paramSchema } from "../definitions/params.ts";
import { anyJson, anyObject } from "../definitions/schema.ts";
import { mapValues } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { validateJson } from "../planning/schema.ts";

const ANNOTATIONS = "format contentMediaType examples deprecated readOnly writeOnly $schema $comment".split(" ");
/** Their values are taken as they are. Whether they can be used shows when the schema is compiled. */
const ADVANCED = (
  "const anyOf oneOf allOf not if then else $ref $defs $id $anchor definitions prefixItems contains minContains " +
  "maxContains minProperties maxProperties patternProperties propertyNames dependentRequired dependentSchemas " +
  "unevaluatedItems unevaluatedProperties"
).split(" ");

/** With one of these, an object's keys may be declared elsewhere than under its `properties`. */
const COMPOSING = ["allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas"];

const typeName = z.enum(["string", "integer", "number", "boolean", "array", "object", "null"]);
const keywordsSchema = paramSchema.extend({
  ...Object.fromEntries([...ANNOTATIONS, ...ADVANCED].map((keyword) => [keyword, anyJson.optional()])),
  type: z.union([z.array(typeName.nullable().transform(String)), typeName]).optional(),
  additionalProperties: z.union([anyObject, z.boolean()]).optional(),
});

export function readIoSchema(yaml: Yaml, key: "input" | "output", written: JsonObject): JsonSchema {
  const defaults: [Path, JsonSchema][] = [];

  function read(path: Path, value: Json): JsonSchema {
    const keywords = yaml.read(keywordsSchema, path, typeof value === "string" ? { type: value } : value);
    if (!keywords) return {};
    const { items, properties, additionalProperties: others, required = [] } = keywords;
    const schema = { ...keywords } as JsonSchema;
    const { type } = schema;
    if (type && schema.enum)
      schema.enum = yaml.read(fitting({ items: { type } }), [...path, "enum"], schema.enum) ?? schema.enum;
    if (type && "const" in schema) schema.const = yaml.read(fitting({ type }), [...path, "const"], schema.const);
    if ("default" in schema) defaults.push([[...path, "default"], schema]);
    if (items) schema.items = read([...path, "items"], items);
    if (properties)
      schema.properties = mapValues(properties, (part, name) => read([...path, "properties", name], part));
    if (typeof others === "object") schema.additionalProperties = read([...path, "additionalProperties"], others);
    for (const name of required.filter((one) => properties && !Object.hasOwn(properties, one))) {
      yaml.report([...path, "required"], unknownName("property", name, Object.keys(properties ?? {})));
    }
    return schema;
  }

  // An output that is not described may be an object or a list.
  if (key === "output" && Object.keys(written).length === 0) return {};
  const isList = key === "output" && (written.type === "array" || (!written.type && "items" in written));
  const schema: JsonSchema = { type: isList ? "array" : "object", ...read([key], written) };
  if (schema.type !== "object" && !isList) {
    const kinds = key === "output" ? "an object or an array" : "an object";
    yaml.report([key, "type"], `the ${key} is ${kinds}; list its parts under "properties"`);
  }
  const whole = key === "input" ? closed(schema) : schema;
  try {
    validateJson(whole, {});
  } catch (error) {
    yaml.report([key], `this is not a JSON Schema that can be used: ${messageOf(error)}`);
    return { type: "object" };
  }
  // A default that does not fit would fail every step that relies on it. A `$ref` has no meaning in a part alone.
  for (const [path, part] of defaults) {
    if (part.default === null || JSON.stringify(part).includes('"$ref"')) continue;
    part.default = yaml.read(fitting({ ...part }), path, part.default);
  }
  // A copy, since the validator that was compiled for `whole` has the defaults as they were before mending.
  return { ...whole };
}

/** Closed unless it says otherwise, so that `check` finds a misspelt key in a step's `with`. */
function closed(schema: JsonSchema): JsonSchema {
  const takesAnyKey =
    !schema.properties && ["propertyNames", "minProperties", "maxProperties"].some((key) => key in schema);
  if (takesAnyKey || "unevaluatedProperties" in schema) return schema;
  if (COMPOSING.some((keyword) => keyword in schema)) return { unevaluatedProperties: false, ...schema };
  return { properties: {}, additionalProperties: false, ...schema };
}
