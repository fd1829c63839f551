/** Whether Postgres can write. One whose disk is full still answers every read. */
import { NotReady } from "../common/errors.ts";
import { type Database, sqlStateOf } from "./database.ts";

const READ_ONLY = "Postgres is read-only, as a standby is, or a hosted one whose disk is full";
const CAUSES: Record<string, string> = { 53100: "the disk of Postgres is full", 25006: READ_ONLY };
/** Postgres's codes for a connection that it refuses or ends. */
const AWAY = /^(08|28|3D|533|57)/;
const TEMP_FILE_LIMIT = "53400";

/** What a failed write says about Postgres, unless it was simply away. */
export function notReadyIn(error: unknown): NotReady | undefined {
  const state = sqlStateOf(error);
  if (!state || AWAY.test(state)) return undefined;
  return new NotReady(CAUSES[state] ?? `Postgres refuses to write, with the error code ${state}`);
}

/** Changes nothing: the rows overflow `work_mem`, so Postgres puts them into a temporary file beside its tables. */
export async function requireWritable(db: Database): Promise<void> {
  const [found] = await db.$queryRaw<{ read_only: string }[]>`
    SELECT current_setting('transaction_read_only') AS read_only,
           (SELECT count(*) FROM generate_series(1, length(small) * 2500))
    FROM set_config('work_mem', '64kB', true) AS small`.catch((error: unknown) => {
    if (sqlStateOf(error) === TEMP_FILE_LIMIT) return [];
    throw notReadyIn(error) ?? error;
  });
  if (found?.read_only === "on") throw new NotReady(READ_ONLY);
}
