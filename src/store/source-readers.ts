/** Which process reads each table source or poll, and how that goes. Leases go by Postgres's clock. */
import type { Queries } from "./database.ts";
import type { SourceReader } from "./generated/client.ts";

export type Health = Pick<SourceReader, "error" | "failing_since" | "backlog" | "read_until">;

export const RENEW_MS = 2000;
/** How long the sources of a process that was killed stay unread. */
const LEASE_SECONDS = 5;
/** A source that has had no reader for this long is reported. */
const UNREAD_SECONDS = 30;

/**
 * Takes the leases that are free, renews the owner's and records their health, all in one statement. Gives the stored
 * health of the sources that the owner has now. A lease that ends too far ahead was set by a wrong clock.
 */
export async function renewLeases(
  db: Queries,
  owner: string,
  sources: { id: string; health?: Health }[],
): Promise<Map<string, Health>> {
  const wanted = JSON.stringify(sources.map(({ id, health }) => ({ id, reports: Boolean(health), ...health })));
  const leases = await db.$queryRaw<(Health & { id: string })[]>`
    WITH wanted AS (
      SELECT *, now() + ${LEASE_SECONDS}::int * interval '1 s' AS until
      FROM json_to_recordset(${wanted}::json) AS given(
        id text, reports boolean, error text, failing_since timestamptz, backlog integer, read_until timestamptz)
    ), added AS (
      INSERT INTO source_readers (id, owner, lease_until) SELECT id, ${owner}, until FROM wanted ORDER BY id
      ON CONFLICT DO NOTHING RETURNING *
    ), renewed AS (
      UPDATE source_readers stored SET owner = ${owner}, lease_until = until,
        error = CASE WHEN reports THEN wanted.error ELSE stored.error END,
        failing_since = CASE WHEN reports THEN wanted.failing_since ELSE stored.failing_since END,
        backlog = coalesce(wanted.backlog, stored.backlog),
        read_until = coalesce(wanted.read_until, stored.read_until)
      FROM wanted
      WHERE stored.id = wanted.id AND (owner = ${owner} OR lease_until NOT BETWEEN now() AND until + interval '1 min')
      RETURNING stored.*)
    SELECT id, error, failing_since, backlog, read_until FROM (TABLE added UNION ALL TABLE renewed) AS leases`;
  return new Map(leases.map(({ id, ...health }) => [id, health]));
}

export async function releaseLeases(db: Queries, owner: string): Promise<void> {
  await db.$executeRaw`UPDATE source_readers SET owner = '', lease_until = now() WHERE owner = ${owner}`;
}

export async function forgetOtherSources(db: Queries, ids: string[]): Promise<void> {
  await db.sourceReader.deleteMany({ where: { id: { notIn: ids } } });
  await db.poll.updateMany({ where: { id: { notIn: ids }, reply: { not: null } }, data: { reply: null } });
}

export async function isBeingRead(db: Queries, id: string): Promise<boolean> {
  const leases = await db.$queryRaw<unknown[]>`SELECT 1 FROM source_readers WHERE id = ${id} AND lease_until > now()`;
  return leases.length > 0;
}

/** Tells this installation from others that use the same outside systems. A restore keeps it. */
export async function installationId(db: Queries): Promise<string> {
  return (await db.installation.findFirstOrThrow()).id;
}

export interface FailingSource {
  /** Such as `table crm`. */
  id: string;
  since: string;
  reason: string;
}

export async function failingSources(db: Queries): Promise<FailingSource[]> {
  const rows = await db.$queryRaw<{ id: string; since: Date; reason: string }[]>`
    SELECT id, CASE WHEN unread THEN lease_until ELSE failing_since END AS since,
      CASE WHEN unread THEN 'No process with the ingest role is reading it.' ELSE error END AS reason
    FROM source_readers, LATERAL (SELECT lease_until < now() - ${UNREAD_SECONDS}::int * interval '1 s' AS unread) AS lease
    WHERE unread OR error IS NOT NULL ORDER BY id`;
  return rows.map((row) => ({ ...row, since: row.since.toISOString() }));
}
