// The types of context source, from their descriptors.
import * as z from "zod";
import { SOURCE_DESCRIPTORS } from "../../src/context/lookup.ts";
import { typeOfSchema } from "../../src/language/expressions/types.ts";
import { keyRow } from "./keys.js";
import { code, inWords, paragraphs, table, typeName } from "./markdown.js";

function describe({ type, description, keys, value }) {
  const schema = z.toJSONSchema(value, { unrepresentable: "any" });
  return {
    type,
    description,
    isList: Boolean(schema.items),
    keys: Object.entries(keys("UTC")).map(([name, key]) => keyRow(name, key.schema, key.description)),
    fields: Object.entries((schema.items ?? schema).properties ?? {}).map(([name, field]) => [
      code(name),
      code(typeName(typeOfSchema(field))),
      field.description ?? "",
    ]),
  };
}

/** Where an earlier source has nothing but rows that this one has too, the text refers to that one. */
function fieldsOf({ fields, isList }, earlier) {
  if (fields.length === 0) return [];
  const isAmong = (rows) => (row) => rows.some((other) => `${other}` === `${row}`);
  const [base] = earlier
    .filter((other) => other.fields.length > 0 && other.fields.every(isAmong(fields)))
    .sort((a, b) => b.fields.length - a.fields.length);
  const own = fields.filter((row) => !isAmong(base?.fields ?? [])(row));
  const subject = isList ? "Each item" : "It";
  return [
    base && `${subject} has the fields of ${code(base.type)}${own.length > 0 ? ", and these:" : "."}`,
    own.length > 0 && table([isList ? "Field of each item" : "Field", "Type", "Meaning"], own),
  ];
}

function reference() {
  const sources = SOURCE_DESCRIPTORS.map(describe);
  const uses = (row) => sources.filter(({ keys }) => keys.some((other) => `${other}` === `${row}`)).length;
  const isShared = (row) => uses(row) > 2;
  const shared = new Map(sources.flatMap(({ keys }) => keys.filter(isShared).map((row) => [row[0], row])));
  const sections = sources.flatMap((source, index) => {
    const common = source.keys.filter(isShared).map(([name]) => name.slice(1, -1));
    const own = source.keys.filter((row) => !isShared(row));
    return [
      `### ${code(source.type)}`,
      source.description + (common.length > 0 ? `\nIt takes ${inWords(common)}.` : ""),
      own.length > 0 && table(["Key", "Default", "Meaning"], own),
      ...fieldsOf(source, sources.slice(0, index)),
    ];
  });
  return paragraphs([table(["Key of several types", "Default", "Meaning"], [...shared.values()]), ...sections]);
}

export const contextRegions = { "context sources": reference };
