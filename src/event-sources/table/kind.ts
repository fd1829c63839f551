/** Changes to the rows of a table in a user's own Postgres. See docs/reference/tables.md. */
import * as z from "zod";
import type { EventSourceKind, MappingWith } from "../kind.ts";

/** Postgres cuts a longer name short, after which it is no longer the name that was written. */
const MAX_NAME_BYTES = 63;
const PART = String.raw`("(?:[^"\0]|"")+"|[^".\0\s](?:[^".\0]*[^".\0\s])?)`;
const QUALIFIED = new RegExp(`^(?:${PART}\\.)?${PART}$`);

export interface TableName {
  schema: string;
  name: string;
}

/** Letter case always counts, so quotes are needed only around a part that has a dot or a quote. */
export function parseTableName(text: string): TableName | null {
  const [, schema = "public", name] = QUALIFIED.exec(text) ?? [];
  return name ? { schema: unquoted(schema), name: unquoted(name) } : null;
}

function unquoted(name: string): string {
  return /^".+"$/s.test(name) ? name.slice(1, -1).replaceAll('""', '"') : name;
}

/** The one spelling of a table's name, which `parseTableName` reads back. */
export function formatTableName({ schema, name }: TableName): string {
  return [schema, name].map((part) => (/[".]|^\s|\s$/.test(part) ? `"${part.replaceAll('"', '""')}"` : part)).join(".");
}

const fits = (name: string): boolean => Buffer.byteLength(name) <= MAX_NAME_BYTES && !name.includes("\0");
const TOO_LONG = `a name in Postgres has at most ${MAX_NAME_BYTES} bytes`;

const keys = {
  table: z
    .string()
    .trim()
    .max(300, { error: TOO_LONG, abort: true })
    .transform((text, context) => {
      const table = parseTableName(text);
      if (table && fits(table.schema) && fits(table.name)) return formatTableName(table);
      context.addIssue(
        table ? TOO_LONG : 'write schema.table, like public.customers, with "…" around a name that has a dot',
      );
      return z.NEVER;
    })
    .optional()
    .describe(
      "In place of webhooks, a Postgres table whose changes are read, as `schema.table` or a table of `public`.",
    ),
  columns: z
    .array(z.string().min(1).transform(unquoted).refine(fits, TOO_LONG))
    .min(1, "list at least one column, or leave the key out for all")
    .optional()
    .describe(
      "Only these columns leave the table, and an update that changes none of them gives no event. By default, all.",
    ),
};

export type TableMapping = MappingWith<typeof keys> & { table: string };

export const table: EventSourceKind<TableMapping> = {
  name: "table",
  keys,
  connectsAs: "postgres",
  readerName: ({ source }) => source,
  privateOrigin: (mapping) => `the table ${mapping.table}`,
  takes(mapping, headers) {
    const named = typeof headers.table === "string" ? parseTableName(headers.table) : null;
    return !named || formatTableName(named) === mapping.table;
  },
};
