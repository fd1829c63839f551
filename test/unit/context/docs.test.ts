import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { packagePath } from "../../../src/common/package-root.ts";
import { SOURCE_DESCRIPTORS } from "../../../src/context/lookup.ts";
import { describeType, typeOfSchema } from "../../../src/language/expressions/types.ts";

const PAGE = packagePath("docs/reference/context.md");
const HEADING = "## Reference\n";

const code = (text) => `\`${text}\``;
const table = (head, rows) => [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

function defaultOf(schema) {
  if (!schema.safeParse(undefined).success) return "required";
  const value = schema.def.defaultValue;
  return value === null || value.length === 0 ? "" : code(value);
}

function fieldsOf(value) {
  const schema: any = z.toJSONSchema(value, { unrepresentable: "any" });
  const fields = Object.entries<any>((schema.items ?? schema).properties ?? {});
  const rows = fields.map(([name, field]) => [code(name), describeType(typeOfSchema(field)), field.description ?? ""]);
  return rows.length > 0 ? [table([schema.items ? "Field of each item" : "Field", "Type", "Meaning"], rows)] : [];
}

function reference() {
  const sections = SOURCE_DESCRIPTORS.flatMap(({ type, description, keys, value }) => [
    `### ${code(type)}`,
    description,
    table(
      ["Key", "Default", "Meaning"],
      Object.entries(keys("UTC")).map(([name, key]) => [code(name), defaultOf(key.schema), key.description]),
    ),
    ...fieldsOf(value),
  ]);
  return ["Made from the descriptors in `src/context/sources/`.", ...sections].join("\n\n");
}

test("the reference of context sources is current (vitest --update writes it)", async () => {
  const page = readFileSync(PAGE, "utf8");
  await expect(`${page.slice(0, page.indexOf(HEADING))}${HEADING}\n${reference()}\n`).toMatchFileSnapshot(PAGE);
});
