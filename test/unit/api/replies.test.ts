import { createGenerator } from "ts-json-schema-generator";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/package-root.ts";

test("replies.json says what the operations' types say", { timeout: 120_000 }, async () => {
  const { properties, definitions } = createGenerator({
    path: packagePath("src/api/replies.ts"),
    tsconfig: packagePath("tsconfig.json"),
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
  // The generator reads syntax, and gets these wrong: a key of an intersection or of a Prisma row, `typeof` a value, and
  // a generic of an unnamed type. Spell such a type out.
  expect(text.match(/.*(: \{\}|"const": \d|<structure).*/g)).toBeNull();
  expect(Object.keys(JSON.parse(text).schemas).filter((name) => !/^\w+$/.test(name))).toEqual([]);
  await expect(`${text}\n`).toMatchFileSnapshot(packagePath("src/api/replies.json"));
});
