/** Connections to the user's own database. They may go through the application's pooler, so they leave no setting behind. */
import pg from "pg";
import { UserError } from "../../common/errors.ts";
import type { Settings } from "../../config/settings.ts";
import { createGuestPool } from "../../store/postgres/pool.ts";
import { cureOfRefusal } from "../../store/postgres/refusals.ts";
import { createRedactor } from "../../telemetry/redact.ts";
import { reasonOrCode } from "../reader.ts";

export const { escapeIdentifier: identifier, escapeLiteral: literal } = pg;

export function qualified(schema: string, name: string): string {
  return `${identifier(schema)}.${identifier(name)}`;
}

export function textArray(texts: string[]): string {
  return `ARRAY[${texts.map(literal).join(", ")}]::text[]`;
}

export const URL_PREFIX = "SOURCE_DATABASE_URL_";

export function urlVariable(source: string): string {
  return `${URL_PREFIX}${source.toUpperCase().replaceAll("-", "_")}`;
}

export interface SourceDatabase {
  /** Runs the statements as one transaction, in one round trip, and gives the rows of the last. */
  query<Row>(sql: string): Promise<Row[]>;
  /** The same on one snapshot, and rolled back, so that of all writes it sees only its own. */
  rehearse<Row>(sql: string): Promise<Row[]>;
  close(): Promise<void>;
}

const TRANSACTION_SETTINGS = [
  "SET LOCAL search_path = pg_catalog, pg_temp",
  "SET LOCAL statement_timeout = '60s'",
  "SET LOCAL jit = off",
].join("; ");

/** `label` goes into the connection's `application_name`. */
export function openDatabase(source: string, { variables }: Settings, label: string): SourceDatabase {
  const variable = urlVariable(source);
  const url = variables[variable]?.trim();
  if (!url) throw new UserError(`${variable} is not set. Give it the URL of the database that has the tables.`);
  const pool = createGuestPool(url, variable, label);
  /** `last` is the place of the statement whose rows are wanted, from the end. */
  async function run<Row>(sql: string, last: number): Promise<Row[]> {
    const results = (await pool.query(sql)) as unknown as pg.QueryResult[];
    return (results.at(last)?.rows ?? []) as Row[];
  }
  return {
    // Where the database's default is serializable, our reads could make the application's transactions fail.
    query: (sql) => run(`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ${TRANSACTION_SETTINGS}; ${sql}`, -1),
    rehearse: (sql) => run(`BEGIN ISOLATION LEVEL REPEATABLE READ; ${TRANSACTION_SETTINGS}; ${sql}; ROLLBACK`, -2),
    close: () => pool.end(),
  };
}

/** For a command. A failure says which database it is from, and never shows its password. */
export async function withDatabase<Result>(
  source: string,
  settings: Settings,
  use: (database: SourceDatabase) => Promise<Result>,
): Promise<Result> {
  const database = openDatabase(source, settings, "activity-core");
  try {
    return await use(database);
  } catch (cause) {
    if (cause instanceof UserError) throw cause;
    const reason = createRedactor(settings.variables)(reasonOrCode(cause));
    const cure = cureOfRefusal(reason, Object(cause).code) ?? "";
    throw new UserError(`The database of ${urlVariable(source)} cannot be used: ${reason}. ${cure}`.trim());
  } finally {
    await database.close();
  }
}
