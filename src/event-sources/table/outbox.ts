/** The outbox in the user's database. Its order is not that of the commits, so it keeps no cursor: it reads, stores, and then deletes. */
import { MAX_DELIVERY_BYTES } from "../../language/events/delivery.ts";
import { literal, qualified, type SourceDatabase, textArray } from "./database.ts";
import type { Layout } from "./layout.ts";

export interface Change {
  /** RFC 3339 in UTC, to the microsecond. With `txid` it names the change, also in an outbox that was restored. */
  at: string;
  /** The transaction that made it. */
  txid: string;
  /** Where it is stored, for the deletion. */
  ctid: string;
  table_name: string;
  old_row: string | null;
  new_row: string | null;
}

export interface Batch {
  changes: Change[];
  isFull: boolean;
}

export interface Backlog {
  /** Up to MAX_COUNTED. */
  waiting: number;
  oldestSeconds: number;
  /** Of those, the ones that no reader takes. */
  unlisted: number;
  tooLarge: number;
  /** The installation that reads it. */
  claimant: string | null;
}

export const BATCH = 500;
/** A batch ends with the change that takes it past this. */
const BATCH_BYTES = 4 * 1024 * 1024;
export const MAX_COUNTED = 100_000;
/** The `table_name` of the test change that `connect` sends. It gives no event. */
export const PROBE = "";

/** The codes with which a server refuses to tell the position in its log: not supported, not permitted, or not in that state. */
const NO_POSITION = /^(0A|42|55)/;

const AT = `to_char(changed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`;
const IN_ORDER = "ORDER BY lsn, changed_at, txid";
/** Postgres knows the length of a text without reading it. */
const BYTES = "coalesce(octet_length(old_row), 0)::bigint + coalesce(octet_length(new_row), 0)";
/** The statistics are mostly of an empty table, and would have Postgres read a whole backlog for each batch. */
const BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off";

export class Outbox {
  readonly table: string;
  private readonly claimTable: string;
  private readonly isListed: string;

  constructor(
    private readonly database: SourceDatabase,
    layout: Layout,
    schema: string,
  ) {
    this.table = qualified(schema, layout.outbox);
    this.claimTable = qualified(schema, layout.claim);
    this.isListed = `table_name = ANY(${textArray([PROBE, ...layout.tables.map(({ label }) => label)])})`;
  }

  /** A row's later change is made under the lock that its earlier one held, so it is later in the log and is seen no sooner. */
  async read(installation: string): Promise<Batch> {
    const changes = await this.database.query<Change & { through: string }>(`${BY_INDEX};
      SELECT ${AT} AS at, txid, ctid, table_name, old_row, new_row, through FROM (
        SELECT *, sum(bytes) OVER (${IN_ORDER}) AS through FROM (
          SELECT *, ctid, ${BYTES} AS bytes FROM ${this.table}
          WHERE ${this.isListed} AND ${BYTES} <= ${MAX_DELIVERY_BYTES}
            AND (SELECT installation FROM ${this.claimTable} WHERE one) = ${literal(installation)}
          ${IN_ORDER} LIMIT ${BATCH}) AS oldest) AS summed
      WHERE through - bytes < ${BATCH_BYTES} ${IN_ORDER}`);
    return { changes, isFull: changes.length === BATCH || Number(changes.at(-1)?.through) >= BATCH_BYTES };
  }

  /** A deletion that is lost in a crash, or that finds the table rewritten, only gives repeats. */
  async delete(changes: Change[]): Promise<void> {
    const column = (key: keyof Change): string => textArray(changes.map((change) => `${change[key]}`));
    await this.database.query(`${BY_INDEX}; SET LOCAL synchronous_commit = off;
      DELETE FROM ${this.table} WHERE ctid = ANY(${column("ctid")}::tid[])
        AND ((changed_at, txid) IN (SELECT * FROM unnest(${column("at")}::timestamptz[], ${column("txid")}::bigint[]))) IS TRUE`);
  }

  /** Changes that a dump has brought from another server can seem later than new ones. They then go first, by their times. */
  async putRestoredFirst(): Promise<void> {
    await this.database
      .query(`${BY_INDEX}; UPDATE ${this.table} SET lsn = '0/0'
        WHERE lsn > '0/0' AND (SELECT max(lsn) FROM ${this.table}) > (SELECT pg_current_wal_insert_lsn())`)
      .catch((error: unknown) => {
        if (!NO_POSITION.test(Object(error).code)) throw error;
      });
  }

  /** Adds a change that gives no event and goes before all others, and gives ways to look for it and to take it back. */
  async probe(): Promise<{ isThere(): Promise<boolean>; withdraw(): Promise<void> }> {
    const added = await this.database.query<Change>(
      `INSERT INTO ${this.table} (table_name) VALUES (${literal(PROBE)}) RETURNING ${AT} AS at, txid, ctid`,
    );
    const look = `SELECT FROM ${this.table} WHERE lsn = '0/0' AND changed_at = ${literal(added[0]?.at ?? "")} AND table_name = ${literal(PROBE)}`;
    return { isThere: async () => (await this.database.query(look)).length > 0, withdraw: () => this.delete(added) };
  }

  async backlog(): Promise<Backlog> {
    const [backlog] = await this.database.query<Backlog>(`${BY_INDEX};
      SELECT count(*)::int AS waiting, coalesce(extract(epoch FROM now() - min(changed_at)), 0)::int AS "oldestSeconds",
        count(*) FILTER (WHERE NOT ${this.isListed})::int AS unlisted,
        count(*) FILTER (WHERE ${BYTES} > ${MAX_DELIVERY_BYTES})::int AS "tooLarge",
        (SELECT installation FROM ${this.claimTable} WHERE one) AS claimant
      FROM (SELECT * FROM ${this.table} ${IN_ORDER} LIMIT ${MAX_COUNTED}) AS counted`);
    return backlog as Backlog;
  }

  /** Two installations that read one outbox would each get a part of its changes, so it belongs to the first. */
  async claim(installation: string, { takeOver = false } = {}): Promise<void> {
    await this.database.query(`INSERT INTO ${this.claimTable} (installation) VALUES (${literal(installation)})
      ON CONFLICT (one) ${takeOver ? "DO UPDATE SET installation = excluded.installation" : "DO NOTHING"}`);
  }

  /** What is wrong with the backlog, for people. */
  troubles({ unlisted, tooLarge, claimant }: Backlog, installation: string | null): string[] {
    return [
      claimant && installation && claimant !== installation
        ? "Another installation of activity-core reads this outbox. Give the source another name here, or stop that one and run `connect` again."
        : "",
      unlisted > 0
        ? `Changes of tables that no event type lists: ${unlisted}. They stay in ${this.table} until you list the tables or delete the changes.`
        : "",
      tooLarge > 0
        ? `Changes of over 25 MiB, which give no event: ${tooLarge}. They stay in ${this.table} until you delete them. List fewer columns.`
        : "",
    ].filter(Boolean);
  }
}

/** The `application_name` by which `connect` sees that an installation is reading. */
export function readerLabel(installation: string): string {
  return `activity-core/${installation.slice(0, 8)}`;
}
