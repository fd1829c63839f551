/** What a table source has in the user's database, and what that is called. Installed names must never change. */
import { groupBy } from "../../common/group-by.ts";
import { digest } from "../../common/json.ts";
import type { ReadSource } from "../registry.ts";
import { parseTableName, type TableMapping, type TableName } from "./kind.ts";

/** Where our objects go, unless the role may create only in the schema of its tables. */
export const OWN_SCHEMA = "activity_core";

export interface WatchedTable extends TableName {
  /** As the mappings spell it. It is also the outbox's `table_name`. */
  label: string;
  /** All that its mappings list. Null: every column. */
  columns: string[] | null;
  function: string;
  trigger: string;
}

export interface Layout {
  source: string;
  outbox: string;
  /** A table of one row, with the id of the installation that reads the outbox. */
  claim: string;
  /** Matches the names of the source's trigger functions, whichever tables they were made for. */
  functionPattern: string;
  tables: WatchedTable[];
}

export function layoutOf(source: string, mappings: TableMapping[]): Layout {
  const isPlain = /^\w{1,24}$/.test(source);
  const prefix = `activity_core_${isPlain ? source : `${source.slice(0, 17).replace(/\W/g, "_")}_${digest(source).slice(0, 6)}`}`;
  const tables = [...groupBy(mappings, ({ table }) => table)].map(([label, ofTable]): WatchedTable => {
    const listed = ofTable.flatMap(({ columns }) => columns ?? []);
    const name = `${prefix}_capture_${digest(label).slice(0, 8)}`;
    return {
      ...(parseTableName(label) as TableName),
      label,
      columns: ofTable.every(({ columns }) => columns) ? [...new Set(listed)].sort() : null,
      function: name,
      // Triggers fire in the order of their names. One that came before ours could change the row again, and be recorded first.
      trigger: `_${name}`,
    };
  });
  return {
    source,
    outbox: `${prefix}_outbox`,
    claim: `${prefix}_reader`,
    functionPattern: `^${prefix}_capture_[0-9a-f]{8}$`,
    tables: tables.sort((a, b) => (a.label < b.label ? -1 : 1)),
  };
}

export function layoutOfSource({ mappings }: ReadSource<TableMapping>): Layout {
  return layoutOf(
    mappings[0].mapping.source,
    mappings.map(({ mapping }) => mapping),
  );
}
