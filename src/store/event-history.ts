/** Reads a stretch of stored events in batches, so that memory does not grow with their number. */
import type { Queries } from "./database.ts";
import { type Event, Prisma } from "./generated/client.ts";

const BATCH = 500;
/** As `timeOf` gives it. */
const HAPPENED = Prisma.sql`least(timestamp, received_at)`;

/** The latest `count` events of these types, newest first. It goes type by type, as the index does. */
function latestOf(types: string[], count: number, columns: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`
    SELECT event.* FROM unnest(${[...new Set(types)]}::text[]) AS wanted(type), LATERAL (
      SELECT ${columns} FROM events WHERE (type, seq) > (wanted.type, 0) AND type <= wanted.type
      ORDER BY type DESC, seq DESC LIMIT ${count}) event
    ORDER BY seq DESC LIMIT ${count}`;
}

export function latestEvents(queries: Queries, types: string[], count: number): Promise<Event[]> {
  return queries.$queryRaw<Event[]>(latestOf(types, count, Prisma.sql`*`));
}

/** The newest event of these types that is not among their latest `count`. Null when there are no more than that. */
export async function beforeLatest(queries: Queries, types: string[], count: number): Promise<Event | null> {
  const [event] = await queries.$queryRaw<Event[]>`
    SELECT * FROM events WHERE seq = (
      SELECT seq FROM (${latestOf(types, count + 1, Prisma.sql`seq`)}) latest ORDER BY seq DESC OFFSET ${count})`;
  return event ?? null;
}

/** The events of these types whose own time is `since` or later, and that were stored after the `seq` in `storedAfter`. */
export async function eventHistory(queries: Queries, types: string[], since: Date, storedAfter = 0n) {
  const wanted = Prisma.sql`type = ANY(${types}::text[]) AND timestamp >= ${since} AND seq > ${storedAfter}`;
  const [{ total, first, last }] = await queries.$queryRaw<[{ total: number; first: bigint | null; last: bigint }]>`
    SELECT count(*)::int AS total, min(seq) AS first, max(seq) AS last FROM events WHERE ${wanted}`;

  /** In the order in which they were stored. What arrives meanwhile is not among them. */
  async function* batches(): AsyncGenerator<Event[]> {
    for (let from = first; from !== null; ) {
      // Type by type, because the index gives the events of one type in order, and not those of several.
      const rows = await queries.$queryRaw<Event[]>`
        SELECT event.* FROM unnest(${[...new Set(types)]}::text[]) AS wanted(type), LATERAL (
          SELECT * FROM events
          WHERE type = wanted.type AND seq BETWEEN ${from} AND ${last} AND timestamp >= ${since}
          ORDER BY seq LIMIT ${BATCH}) event
        ORDER BY seq LIMIT ${BATCH}`;
      yield rows;
      const end = rows[BATCH - 1];
      from = end ? end.seq + 1n : null;
    }
  }

  /** No index has this order. So it is sorted once, to learn between which stored events each batch lies. */
  async function* batchesByTime(): AsyncGenerator<Event[]> {
    const stretches = await queries.$queryRaw<{ low: bigint; high: bigint }[]>`
      SELECT min(seq) AS low, max(seq) AS high
      FROM (SELECT seq, (row_number() OVER (ORDER BY ${HAPPENED}, seq) - 1) / ${BATCH}::int AS batch
            FROM events WHERE ${wanted} AND seq <= ${last}::bigint) numbered
      GROUP BY batch ORDER BY batch`;
    let after = Prisma.sql`true`;
    for (const { low, high } of stretches) {
      const rows: Event[] = await queries.$queryRaw`
        SELECT * FROM events WHERE ${wanted} AND seq BETWEEN ${low} AND ${high} AND ${after}
        ORDER BY ${HAPPENED}, seq LIMIT ${BATCH}`;
      yield rows;
      const end = rows.at(-1);
      if (end) after = Prisma.sql`(${HAPPENED}, seq) > (SELECT ${HAPPENED}, seq FROM events WHERE seq = ${end.seq})`;
    }
  }
  return { total, batches, batchesByTime };
}
