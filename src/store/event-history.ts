/** Reads a stretch of stored events in batches, so that memory does not grow with their number. */
import type { Queries } from "./database.ts";
import type { Event } from "./generated/client.ts";

const BATCH = 500;

export interface EventHistory {
  total: number;
  /** In the order in which they were stored. What arrives meanwhile is not among them. */
  batches(): AsyncGenerator<Event[]>;
}

/** The events of these types whose own time is `since` or later. */
export async function eventHistory(queries: Queries, types: string[], since: Date): Promise<EventHistory> {
  const [span] = await queries.$queryRaw<{ total: number; first: bigint | null; last: bigint | null }[]>`
    SELECT count(*)::int AS total, min(seq) AS first, max(seq) AS last FROM events
    WHERE type = ANY(${types}::text[]) AND timestamp >= ${since}`;
  const { total = 0, first = null, last = null } = span ?? {};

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
  return { total, batches };
}
