/** `connect postgres SOURCE`: installs the triggers and the outbox, and proves that a change arrives. */
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { UserError } from "../../common/errors.ts";
import { type Finding, failed, ok, warning } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import type { Database } from "../../store/database.ts";
import { installationId, isBeingRead } from "../../store/source-readers.ts";
import type { Connecting, Connection } from "../reader.ts";
import { identifier, literal, qualified, type SourceDatabase, withDatabase } from "./database.ts";
import { inspect } from "./inspect.ts";
import { installSql, removeSql } from "./install.ts";
import type { TableMapping } from "./kind.ts";
import { type Layout, layoutOf, OWN_SCHEMA, type WatchedTable } from "./layout.ts";
import { BATCH, Outbox, readerLabel } from "./outbox.ts";

const NO_RIGHT = "42501";
const LOCK_NOT_AVAILABLE = "55P03";

export function connect(request: Connecting<TableMapping>, settings: Settings): Connection {
  const { name, source, remove } = request;
  const layout = layoutOf(name, source?.mappings.map(({ mapping }) => mapping) ?? []);
  return {
    async script() {
      const sql = remove ? removeSql(layout) : await installScript(layout, settings);
      return `BEGIN;\n\n${sql}\n\nCOMMIT;`;
    },
    run: (db) =>
      withDatabase(name, settings, (database) =>
        remove ? uninstall(database, layout, db) : install(database, layout, db, request),
      ),
  };
}

/** It may be printed where the database cannot be reached, for somebody else to run. */
async function installScript(layout: Layout, settings: Settings): Promise<string> {
  const found = await withDatabase(layout.source, settings, (database) => inspect(database, layout)).catch(() => null);
  if (found?.mismatches[0]) throw new UserError(found.mismatches.join("\n"));
  return installSql(layout, found?.targetSchema ?? OWN_SCHEMA, found?.role ?? null);
}

/** Each try holds the application's writes up for half a second at most. */
async function change(database: SourceDatabase, sql: string, printing: string): Promise<void> {
  const isLocked = (error: unknown): boolean => Object(error).code === LOCK_NOT_AVAILABLE;
  await pRetry(() => database.query(sql), {
    retries: 10,
    factor: 1,
    shouldRetry: ({ error }) => isLocked(error),
  }).catch((error: Error & { code?: string }) => {
    if (isLocked(error))
      throw new UserError("Nothing was changed, since a long transaction is using the table. Try again later.");
    if (error.code !== NO_RIGHT) throw error;
    throw new UserError(
      `Nothing was changed: ${error.message}. \`${printing}\` gives the SQL, for a role with more rights to run.`,
    );
  });
}

/** Gives whether the outbox is claimed by another installation that has stopped, and refuses one that is running. */
async function isAbandoned(database: SourceDatabase, claimant: string | null, installation: string): Promise<boolean> {
  if (!claimant || claimant === installation) return false;
  const connections = await database.query(`
    SELECT FROM pg_stat_activity WHERE datname = current_database()
      AND strpos(application_name, ${literal(readerLabel(claimant))}) > 0
      AND coalesce(state_change > now() - interval '15 s', true)`);
  if (connections.length === 0) return true;
  throw new UserError(
    "Nothing was changed, since another installation of activity-core is reading this source. Give the source another name here, or stop that one first.",
    "conflict",
  );
}

async function install(
  database: SourceDatabase,
  layout: Layout,
  db: Database,
  { source, waitMs, signal }: Connecting<TableMapping>,
): Promise<Finding[]> {
  const { mismatches, schema, targetSchema, role, isCurrent } = await inspect(database, layout);
  if (mismatches.length > 0) return mismatches.map((mismatch) => failed(`${mismatch} Nothing was changed.`));
  const installation = await installationId(db);
  const outbox = new Outbox(database, layout, targetSchema);
  // An outbox that cannot be read is mended by installing it again.
  const before = schema ? await outbox.backlog().catch(() => null) : null;
  const takeOver = await isAbandoned(database, before?.claimant ?? null, installation);
  const isNeeded = !isCurrent || !before;
  if (isNeeded) await change(database, installSql(layout, targetSchema, role), "--print");
  await outbox.claim(installation, { takeOver });

  const findings = [
    ok(`The outbox ${targetSchema}.${layout.outbox} and the triggers ${isNeeded ? "are installed" : "were in place"}.`),
  ];
  if (takeOver)
    findings.push(warning("Another installation has read this outbox before. From now on its changes come here."));
  for (const table of layout.tables) findings.push(await proveTrigger(database, outbox, targetSchema, table));
  findings.push(...outbox.troubles(await outbox.backlog(), installation).map((text) => warning(text)));
  const isRead = async (): Promise<boolean> => source !== undefined && isBeingRead(db, source.id);
  return [...findings, await proveArrival(outbox, isRead, waitMs, signal)];
}

/** Fires the trigger's function on an empty, temporary copy of the table, so that no row or trigger of the user's is touched. */
async function proveTrigger(
  database: SourceDatabase,
  outbox: Outbox,
  schema: string,
  table: WatchedTable,
): Promise<Finding> {
  const copy = `pg_temp.${identifier(table.function)}`;
  const sql = `
    CREATE TEMPORARY TABLE ${copy} AS SELECT (NULL::${qualified(table.schema, table.name)}).*;
    CREATE TRIGGER probe AFTER DELETE ON ${copy} FOR EACH ROW EXECUTE FUNCTION ${qualified(schema, table.function)}();
    DELETE FROM ${copy};
    SELECT FROM ${outbox.table} WHERE changed_at >= now() AND new_row IS NULL AND table_name = ${literal(table.label)}`;
  const what = `${table.label}, with ${table.columns ? table.columns.join(", ") : "all columns"}`;
  try {
    const recorded = await database.rehearse(sql);
    return recorded.length > 0
      ? ok(`A test change of ${what}, reached the outbox.`)
      : failed(`A test change of ${what}, did not reach the outbox.`);
  } catch (error) {
    if (Object(error).code !== NO_RIGHT) throw error;
    return warning(`The trigger on ${what}, is in place, but could not be tried: ${Object(error).message}.`);
  }
}

/** `isRead` is asked throughout, since a service that was just killed still has its lease. */
async function proveArrival(
  outbox: Outbox,
  isRead: () => Promise<boolean>,
  waitMs: number,
  signal?: AbortSignal,
): Promise<Finding> {
  const probe = await outbox.probe();
  const end = performance.now() + waitMs;
  while (performance.now() < end && !signal?.aborted && (await isRead())) {
    await sleep(100);
    if (!(await probe.isThere())) return ok("The service took a test change from the outbox.");
  }
  await probe.withdraw();
  if (!(await isRead())) {
    return ok(
      "No service is reading this source yet. Changes wait in the outbox until one has synced its event types.",
    );
  }
  const { waiting } = await outbox.backlog();
  if (waiting > BATCH)
    return warning(`The service has not come to the test change yet: ${waiting} changes are waiting.`);
  return failed("The service did not take a test change from the outbox. `activity-core doctor` says why.");
}

async function uninstall(database: SourceDatabase, layout: Layout, db: Database): Promise<Finding[]> {
  const [found] = await database.query<{ schema: string }>(`
    SELECT nspname AS schema FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = ${literal(layout.outbox)} AND relkind = 'r' AND pg_has_role(relowner, 'USAGE')`);
  const backlog = found && (await new Outbox(database, layout, found.schema).backlog().catch(() => null));
  await isAbandoned(database, backlog?.claimant ?? null, await installationId(db));
  await change(database, removeSql(layout), "--remove --print");
  return [
    ok(
      found
        ? "The triggers and the outbox are removed."
        : `There was no outbox of ${layout.source}, and no trigger is left.`,
    ),
    ...(backlog?.waiting
      ? [warning(`Changes that were still in the outbox, and give no event: ${backlog.waiting}.`)]
      : []),
  ];
}
