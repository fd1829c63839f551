/** How commands print. Text from events is shown as text: it cannot move the cursor or change colours. */

import { writeJson } from "../common/json.ts";
import type { Page } from "../operations/paging.ts";

export interface JsonOption {
  json?: boolean;
}

/** Replaces control characters other than tab and line feed, and the marks that reorder text. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}

export function say(text: string): void {
  console.log(printable(text));
}

/** For what is said beside a result. It goes to standard error, so that the result can be piped. */
export function note(text: string): void {
  console.error(printable(text));
}

/** Prints `data` as JSON under `--json`, else what `describe` makes of it. */
export function print<T>(options: JsonOption, data: T, describe: (data: T) => string): void {
  if (options.json) console.log(writeJson(data, 2));
  else say(describe(data));
}

const MAX_CELL = 200;

/** Rows in aligned columns under a header. */
export function table(header: string[], rows: (string | number | null | undefined)[][]): string {
  const lines = [header.map((name) => name.toUpperCase()), ...rows].map((row) =>
    row.map((cell) => {
      const text = String(cell ?? "-").replace(/[\t\n\r]\s*/g, " ");
      return text.length > MAX_CELL ? `${text.slice(0, MAX_CELL - 1)}…` : text;
    }),
  );
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column]?.length ?? 0)));
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** By each column's name, what it shows of an item. */
export type TableColumns<Item> = Record<string, (item: Item) => string | number | null | undefined>;

export function tableOf<Item>(items: Item[], columns: TableColumns<Item>): string {
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  return table(Object.keys(columns), rows);
}

/** Prints a page of a list as a table, or `empty` when it has no items. */
export function printPage<Item>(
  options: JsonOption,
  page: Page<Item>,
  empty: string,
  columns: TableColumns<Item>,
): void {
  print(options, page, ({ items, next }) => {
    if (items.length === 0) return empty;
    return tableOf(items, columns) + wayToNextPage(next);
  });
}

export function wayToNextPage(next: string | null): string {
  return next ? `\n\nThere are more: add --cursor ${next}` : "";
}

/** An instant to the second, for a table. */
export function when(instant: string | null): string | null {
  return instant && `${instant.slice(0, 19)}Z`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
