/** From a row as the trigger wrote it to what a mapping sees. */
import { type JsonObject, readJson } from "../../common/json.ts";
import { literal, type SourceDatabase } from "./database.ts";
import type { WatchedTable } from "./layout.ts";

/** By the tables' labels. It is asked for each batch, since the application may change its tables at any time. */
export async function decimalColumns(
  database: SourceDatabase,
  tables: WatchedTable[],
): Promise<Map<string, Set<string>>> {
  const ofTable = ({ label, schema, name }: WatchedTable): string => `
    SELECT ${literal(label)} AS label, array_agg(attname::text) AS columns
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE 'numeric'::regtype IN (atttypid, typbasetype) AND attrelid = (
      SELECT pg_class.oid FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
      WHERE nspname = ${literal(schema)} AND relname = ${literal(name)})`;
  const rows = await database.query<{ label: string; columns: string[] | null }>(
    tables.map(ofTable).join(" UNION ALL"),
  );
  return new Map(rows.map(({ label, columns }) => [label, new Set(columns)]));
}

const significantDigits = (number: string): string => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/** Whole numbers of up to 100 digits are kept by `readJson`. */
function wouldBeRounded(number: string): boolean {
  return !/^-?\d{1,100}$/.test(number) && significantDigits(number) !== significantDigits(String(Number(number)));
}

/** The value of a column in `decimals` is always text, and any other number is where it would lose digits. */
export function readRow(json: string, decimals: ReadonlySet<string>): JsonObject {
  let [quoted, copied, depth] = ["", 0, 0];
  let [inString, stringStart, stringEnd] = [false, 0, 0];
  for (const { 0: token, index } of json.matchAll(/\\.|["{}[\]]|-?\d[\d.eE+-]*/g)) {
    if (token === '"') {
      inString = !inString;
      if (inString) stringStart = index;
      else stringEnd = index + 1;
    } else if (inString) continue;
    else if (token === "{" || token === "[") depth += 1;
    else if (token === "}" || token === "]") depth -= 1;
    else if (wouldBeRounded(token) || (depth === 1 && decimals.has(JSON.parse(json.slice(stringStart, stringEnd))))) {
      quoted += `${json.slice(copied, index)}"${token}"`;
      copied = index + token.length;
    }
  }
  return readJson(quoted + json.slice(copied)) as JsonObject;
}

/**
 * The trigger copies the columns of all of a table's mappings, and each sees only its own. Null for an update that has
 * changed none of those.
 */
export function payloadOf(before: JsonObject | null, after: JsonObject | null, columns?: string[]): JsonObject | null {
  const [old, now] = [before, after].map((row) =>
    row && columns ? Object.fromEntries(Object.entries(row).filter(([column]) => columns.includes(column))) : row,
  );
  if (old && now && columns && JSON.stringify(old) === JSON.stringify(now)) return null;
  return { operation: old ? (now ? "update" : "delete") : "insert", old: old ?? null, new: now ?? null };
}
