/** The SQL that installs a table source, and the SQL that removes it. Each is one transaction, and can be run again. */
import { identifier, literal, qualified, textArray } from "./database.ts";
import { type Layout, OWN_SCHEMA, type WatchedTable } from "./layout.ts";
import { FUNCTION_SETTINGS, functionBody } from "./trigger.ts";

/** The application's writes queue up behind a statement that waits for a table's lock. This is also too short for a deadlock. */
const SETTINGS = "SET LOCAL lock_timeout = '500ms';\nSET LOCAL client_min_messages = warning;";

/** With a tag that no name in the text can end. */
function dollarQuoted(text: string): string {
  let tag = "$sql$";
  while (text.includes(tag)) tag = `$_${tag.slice(1)}`;
  return `${tag}${text}${tag}`;
}

function block(statements: string): string {
  return `DO ${dollarQuoted(`\nDECLARE\n  found_one record;\nBEGIN\n${statements}\nEND\n`)};`;
}

/** Its triggers go with a function, even where the role does not own their table. */
function dropFunctions({ functionPattern }: Layout, kept: string[]): string {
  return `  FOR found_one IN SELECT oid::regprocedure AS name FROM pg_proc
    WHERE proname ~ ${literal(functionPattern)} AND proname <> ALL(${textArray(kept)})
  LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', found_one.name);
  END LOOP;`;
}

/** `role` is the one that the service logs in as, where that is known. */
export function installSql(layout: Layout, schema: string, role: string | null): string {
  const outbox = qualified(schema, layout.outbox);
  const claim = qualified(schema, layout.claim);
  const reader = role && identifier(role);
  return [
    SETTINGS,
    block(`  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = ${literal(schema)}) THEN
    CREATE SCHEMA ${identifier(schema)};
  END IF;
  IF to_regclass(${literal(outbox)}) IS NULL OR to_regclass(${literal(claim)}) IS NULL THEN
    -- It has no sequence, which would change what lastval() gives the application after an insert.
    -- Cutting a vacuumed table short takes a lock that the application's writes would wait for.
    CREATE TABLE IF NOT EXISTS ${outbox} (
      lsn        pg_lsn NOT NULL DEFAULT '0/0',
      changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
      txid       bigint NOT NULL DEFAULT txid_current(),
      table_name text NOT NULL,
      old_row    text,
      new_row    text,
      PRIMARY KEY (lsn, changed_at, txid)
    ) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);
    CREATE TABLE IF NOT EXISTS ${claim} (one boolean PRIMARY KEY DEFAULT true CHECK (one), installation text NOT NULL);
    -- Default privileges must not show the rows to other roles.
    FOR found_one IN SELECT DISTINCT oid::regclass AS name, grantee FROM pg_class, aclexplode(relacl)
      WHERE oid IN (${literal(outbox)}::regclass, ${literal(claim)}::regclass) AND grantee <> relowner
    LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %s', found_one.name,
        CASE found_one.grantee WHEN 0 THEN 'PUBLIC' ELSE found_one.grantee::regrole::text END);
    END LOOP;
  END IF;
  -- The triggers of tables that are no longer listed.
${dropFunctions(
  layout,
  layout.tables.map((table) => table.function),
)}`),
    ...layout.tables.flatMap((table) => triggerSql(layout, schema, table, reader)),
    reader
      ? `GRANT USAGE ON SCHEMA ${identifier(schema)} TO ${reader};\nGRANT SELECT, INSERT, UPDATE, DELETE ON ${outbox}, ${claim} TO ${reader};`
      : "-- If the service logs in as another role, set its URL and print this again, for the grants.",
  ].join("\n\n");
}

function triggerSql(layout: Layout, schema: string, table: WatchedTable, reader: string | null): string[] {
  const name = `${qualified(schema, table.function)}()`;
  const target = qualified(table.schema, table.name);
  const ours = `FROM pg_trigger WHERE tgfoid = to_regprocedure(${literal(name)})`;
  const onTarget = `tgrelid = ${literal(target)}::regclass`;
  return [
    block(`  -- A trigger that is disabled, or that stayed on a table which has another name by now, is made anew.
  IF EXISTS (SELECT ${ours} AND tgenabled NOT IN ('O', 'A'))
    OR NOT EXISTS (SELECT ${ours} AND ${onTarget})
  THEN
    DROP FUNCTION IF EXISTS ${name} CASCADE;
  END IF;`),
    `CREATE OR REPLACE FUNCTION ${name} RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
${FUNCTION_SETTINGS.map((setting) => `SET ${setting}`).join("\n")}
AS ${dollarQuoted(functionBody(layout, schema, table))};
COMMENT ON FUNCTION ${name} IS ${literal(commentOn(table))};
REVOKE ALL ON FUNCTION ${name} FROM PUBLIC;${reader ? `\nGRANT EXECUTE ON FUNCTION ${name} TO ${reader};` : ""}`,
    block(`  -- A write needs no right to the function, but adding a partition does.
  EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', ${literal(name)},
    (SELECT relowner::regrole FROM pg_class WHERE oid = ${literal(target)}::regclass));
  IF NOT EXISTS (SELECT ${ours}) THEN
    CREATE TRIGGER ${identifier(table.trigger)} AFTER INSERT OR UPDATE OR DELETE ON ${target}
      FOR EACH ROW EXECUTE FUNCTION ${name};
  END IF;`),
  ];
}

/** By this comment we know which columns an installed function copies. */
export function commentOn({ label, columns }: WatchedTable): string {
  return `activity-core: changes of ${label}, with ${columns ? JSON.stringify(columns) : "all columns"}`;
}

/** It finds the objects by their names, so it needs no event type. */
export function removeSql(layout: Layout): string {
  return `${SETTINGS}\n\n${block(`${dropFunctions(layout, [])}
  FOR found_one IN SELECT oid::regclass AS name FROM pg_class
    WHERE relkind = 'r' AND relname = ANY(${textArray([layout.outbox, layout.claim])})
  LOOP
    EXECUTE format('DROP TABLE %s', found_one.name);
  END LOOP;
  BEGIN
    DROP SCHEMA IF EXISTS ${OWN_SCHEMA};
  EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
    -- Another source uses it, or it was made for us by somebody else.
  END;`)}`;
}
