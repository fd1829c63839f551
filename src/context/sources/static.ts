import { anyJson } from "../../language/definitions/schema.ts";
import { checkUntyped } from "../../language/definitions/untyped.ts";
import { typeOfJson } from "../../language/expressions/types.ts";
import { defineSource } from "../descriptor.ts";
import { key } from "../keys.ts";

export const staticSource = defineSource({
  type: "static",
  description: "A value that is written in the definition.",
  keys: () => ({ value: key(anyJson, "Any YAML") }),
  value: anyJson,
  typeOf: ({ value }) => typeOfJson(value),
  check: (source, { yaml }, path) => checkUntyped(yaml, path, source),
  reads: () => null,
  compute: ({ value }) => value,
});
