// Generates the JSON Schemas of the API's replies from their types, for the OpenAPI document.
import { mkdirSync, writeFileSync } from "node:fs";
import { createGenerator } from "ts-json-schema-generator";

const { properties, definitions } = createGenerator({
  path: "src/api/replies.ts",
  tsconfig: "tsconfig.json",
  skipTypeCheck: true,
  topRef: false,
  // A later release may add keys.
  additionalProperties: true,
  encodeRefs: false,
}).createSchema("Replies");
// OpenAPI keeps shared schemas elsewhere, and allows no brackets in their names.
const text = JSON.stringify({ replies: properties, schemas: definitions }, null, 2)
  .replaceAll("#/definitions/", "#/components/schemas/")
  .replace(/(Page|Sample)<(\w+)>/g, "$2$1");

// The generator reads syntax. It misreads a key of an intersection or of a Prisma row, `typeof` a value, and a generic
// of an unnamed type.
const misread = [
  ...(text.match(/.*(: \{\}|"const": \d|<structure).*/g) ?? []),
  ...Object.keys(JSON.parse(text).schemas).filter((name) => !/^\w+$/.test(name)),
];
if (misread.length > 0) throw new Error(`Spell out these types of the API's replies:\n${misread.join("\n")}`);

mkdirSync("src/api/generated", { recursive: true });
writeFileSync("src/api/generated/replies.json", text);
