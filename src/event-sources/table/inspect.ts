/** Compares the user's database with what the event types ask for. It changes nothing. */
import { suggestion } from "../../common/nearest.ts";
import { literal, type SourceDatabase, textArray } from "./database.ts";
import { commentOn } from "./install.ts";
import { formatTableName, type TableName } from "./kind.ts";
import { type Layout, OWN_SCHEMA, type WatchedTable } from "./layout.ts";
import { functionBody } from "./trigger.ts";

interface TableState {
  /** Null when there is no such table. */
  columns: string[] | null;
  /** For a table that is missing, those with its name in another schema or letter case. */
  lookalikes: TableName[] | null;
  function: { body: string; comment: string | null } | null;
  hasTrigger: boolean;
  /** On the table, or on one of its partitions. */
  isDisabled: boolean;
}

interface Found {
  role: string;
  /** The schema that has the outbox. */
  schema: string | null;
  /** Where this role could put it. */
  creatable: string | null;
  functions: number;
  tables: TableState[];
}

export interface Inspection extends Pick<Found, "role" | "schema"> {
  /** Where an installation goes. */
  targetSchema: string;
  /** Where the event types and the application's tables disagree. `connect` cannot mend these. */
  mismatches: string[];
  /** What `connect` mends. */
  faults: string[];
  /** Installing would change nothing. */
  isCurrent: boolean;
}

function connectCommand({ source }: Layout): string {
  return `\`activity-core connect postgres ${source}\``;
}

export function notInstalled(layout: Layout): string {
  return `There is no outbox, so changes are not recorded. Run ${connectCommand(layout)}.`;
}

export async function inspect(database: SourceDatabase, layout: Layout): Promise<Inspection> {
  const schemas = textArray([OWN_SCHEMA, ...layout.tables.map(({ schema }) => schema)]);
  const wanted = JSON.stringify(
    layout.tables.map(({ schema, name, function: fn }, place) => ({ schema, name, fn, place })),
  );
  const [found] = (await database.query<Found>(`
    WITH home AS (
      SELECT nspname, relnamespace FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
      WHERE relname = ${literal(layout.outbox)} AND relkind = 'r' AND nspname = ANY(${schemas})
      ORDER BY array_position(${schemas}, nspname::text) LIMIT 1)
    SELECT current_user AS role, (SELECT nspname FROM home) AS schema,
      CASE WHEN to_regnamespace('${OWN_SCHEMA}') IS NULL AND has_database_privilege(current_database(), 'CREATE')
        THEN '${OWN_SCHEMA}'
        ELSE (SELECT nspname FROM pg_namespace WHERE nspname = ANY(${schemas}) AND has_schema_privilege(oid, 'CREATE')
              ORDER BY array_position(${schemas}, nspname::text) LIMIT 1) END AS creatable,
      (SELECT count(*)::int FROM pg_proc WHERE proname ~ ${literal(layout.functionPattern)}) AS functions,
      (SELECT coalesce(json_agg(json_build_object(
          'columns', (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = theirs.oid AND attnum > 0 AND NOT attisdropped),
          'lookalikes', CASE WHEN theirs.oid IS NULL THEN (
            SELECT json_agg(json_build_object('schema', nspname, 'name', relname))
            FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE lower(relname) = lower(wanted.name) AND relkind IN ('r', 'p')) END,
          'function', CASE WHEN ours.oid IS NOT NULL THEN
            json_build_object('body', prosrc, 'comment', obj_description(ours.oid, 'pg_proc')) END,
          'hasTrigger', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = theirs.oid AND tgfoid = ours.oid),
          'isDisabled', EXISTS (SELECT FROM pg_trigger WHERE tgfoid = ours.oid AND tgenabled NOT IN ('O', 'A'))
        ) ORDER BY place), '[]')
       FROM json_to_recordset(${literal(wanted)}) AS wanted(schema name, name name, fn name, place int)
       LEFT JOIN pg_class theirs ON relname = wanted.name AND relkind IN ('r', 'p')
         AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = wanted.schema)
       LEFT JOIN pg_proc ours ON proname = fn AND pronamespace = (SELECT relnamespace FROM home)) AS tables`)) as [
    Found,
  ];

  const { role, schema } = found;
  const pairs = layout.tables.map((table, index) => [table, found.tables[index] as TableState] as const);
  const faults = pairs.flatMap(([table, state]) => faultOf(table, state) ?? []);
  if (found.functions > pairs.filter(([, state]) => state.function).length) {
    faults.push("A table that no event type lists still has its trigger, and fills the outbox.");
  }
  const hasOurBodies = pairs.every(
    ([table, state]) => state.function?.body === functionBody(layout, schema ?? "", table),
  );
  return {
    role,
    schema,
    targetSchema: schema ?? found.creatable ?? OWN_SCHEMA,
    mismatches: pairs.flatMap(([table, state]) => mismatchesOf(table, state)),
    faults: schema ? faults.map((fault) => `${fault} Run ${connectCommand(layout)}.`) : [notInstalled(layout)],
    isCurrent: schema !== null && faults.length === 0 && hasOurBodies,
  };
}

function mismatchesOf({ label, columns: listed }: WatchedTable, { columns, lookalikes }: TableState): string[] {
  if (!columns) {
    const meant = lookalikes?.[0];
    return [`The database has no table ${label}${meant ? `; did you mean ${formatTableName(meant)}?` : "."}`];
  }
  return (listed ?? [])
    .filter((column) => !columns.includes(column))
    .map((column) => `${label} has no column "${column}", which "columns" lists${suggestion(column, columns) || "."}`);
}

function faultOf(table: WatchedTable, state: TableState): string | null {
  if (!state.columns) return null;
  if (!state.hasTrigger) return `${table.label} has no trigger, so its changes are not recorded.`;
  if (state.isDisabled) return `The trigger on ${table.label} is disabled, so its changes are not recorded.`;
  if (state.function?.comment === commentOn(table)) return null;
  return `The trigger on ${table.label} copies other columns than the event types list.`;
}
