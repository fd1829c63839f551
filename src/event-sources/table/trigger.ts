/** The function that copies a table's changes into the outbox. It runs inside the application's writes, and fails none. */
import { identifier, literal, qualified, textArray } from "./database.ts";
import type { Layout, WatchedTable } from "./layout.ts";

/** They decide how values are spelled, which must not depend on who wrote the row. */
export const FUNCTION_SETTINGS = [
  "search_path = pg_catalog, pg_temp",
  "TimeZone = 'UTC'",
  "DateStyle = 'ISO'",
  "IntervalStyle = 'iso_8601'",
  "extra_float_digits = 1",
  "bytea_output = 'hex'",
];

type Side = "OLD" | "NEW";

/** A function of Postgres takes at most 100 arguments. */
const PAIRS_PER_CALL = 50;

/**
 * Reads only the listed columns, so that a large value in another costs nothing. Each transaction prepares the
 * expression anew, so it calls few functions.
 */
function listedColumns(side: Side, columns: string[]): string {
  const pairs = columns.slice(0, PAIRS_PER_CALL).map((column) => `${literal(column)}, ${side}.${identifier(column)}`);
  const object = `json_build_object(${pairs.join(", ")})::text`;
  const rest = columns.slice(PAIRS_PER_CALL);
  return rest.length === 0 ? object : `left(${object}, -1) || ',' || substr(${listedColumns(side, rest)}, 2)`;
}

function remainingColumns(side: Side, columns: string[]): string {
  return `(SELECT coalesce(json_object_agg(key, value)::text, '{}') FROM json_each(to_json(${side}))
      WHERE key = ANY(${textArray(columns)}))`;
}

function readRows(asJson: (side: Side) => string): string {
  return `before := CASE WHEN TG_OP <> 'INSERT' THEN ${asJson("OLD")} END;
    after := CASE WHEN TG_OP <> 'DELETE' THEN ${asJson("NEW")} END;`;
}

/**
 * The trigger names no column, because Postgres would then refuse to drop it or change its type. It sends no NOTIFY:
 * that makes the database's commits take turns, and fails a PREPARE TRANSACTION.
 */
export function functionBody({ outbox }: Layout, schema: string, { label, columns }: WatchedTable): string {
  const target = qualified(schema, outbox);
  // The setting in which a transaction keeps the time of its latest change.
  const latest = literal(`activity_core.${outbox}`);
  const insert = `INSERT INTO ${target} (lsn, changed_at, table_name, old_row, new_row) VALUES (place, stamp, ${literal(label)}, before, after);
    previous := set_config(${latest}, stamp::text, true);`;
  const giveUp = `EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'activity-core has not recorded a change of %: %', ${literal(label)}, SQLERRM;
    RETURN NULL;
  END;`;
  const wholeRow = (side: Side): string => `to_json(${side})::text`;
  return `
DECLARE
  before text;
  after text;
  previous text := current_setting(${latest}, true);
  stamp timestamptz := clock_timestamp();
  place pg_lsn;
BEGIN
  BEGIN
    -- The position in the write-ahead log orders the changes, whatever the clock does.
    place := pg_current_wal_insert_lsn();
    ${readRows(columns ? (side) => listedColumns(side, columns) : wholeRow)}
  EXCEPTION WHEN OTHERS THEN BEGIN
    -- Amazon Aurora has refused to give the position, or a listed column is gone or has a new type.
    place := coalesce(place, '0/0');
    ${readRows(columns ? (side) => remainingColumns(side, columns) : wholeRow)}
  ${giveUp} END;
  IF before = after THEN RETURN NULL; END IF;

  IF previous <> '' THEN
    -- Within a transaction the times never repeat, even if the clock is set back.
    stamp := greatest(stamp, previous::timestamptz + interval '1 microsecond');
    -- A guarded insert is a subtransaction, and many of those slow the whole database down. After the first, this
    -- transaction has a lock on the outbox, so nobody else can drop or alter it.
    IF to_regclass(${literal(target)}) IS NOT NULL THEN
      ${insert}
      RETURN NULL;
    END IF;
  END IF;
  BEGIN
    ${insert}
  ${giveUp}
  RETURN NULL;
END
`;
}
