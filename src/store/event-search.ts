/** Finds stored events by their type, repository and issue, through the indexes on those. */
import { OWN_PUBLISHER } from "../language/event.ts";
import type { Queries } from "./database.ts";
import { type Event, Prisma } from "./generated/client.ts";

export interface EventFilter {
  types?: string[];
  /** In any letter case. */
  repo?: string;
  /** Only with `repo`, as is `tracker`. */
  number?: number;
  tracker?: string;
  /** Only those that were stored before the event with this `seq`. */
  before?: bigint;
}

const BACKFILL_BATCH = 1000;

/** As `forgeOf` gives it. */
const TRACKER = Prisma.sql`CASE WHEN publisher = ${OWN_PUBLISHER} THEN attributes->>'tracker'
  ELSE coalesce(forge, split_part(publisher, '/', 1)) END`;

/** Newest first. Just after an upgrade, the earlier events have no index yet and are read one by one. */
export async function findEvents(db: Queries, filter: EventFilter, limit: number): Promise<Event[]> {
  const stored = { from: Prisma.sql`events`, place: Prisma.sql`events` };
  if (filter.repo === undefined) return select(db, stored, filter, limit);
  const { until } = await db.eventBackfill.findFirstOrThrow();
  if (until === 0n) return select(db, stored, filter, limit);

  const later = (await select(db, stored, filter, limit)).filter(({ seq }) => seq > until);
  if (later.length === limit) return later;
  const computed = { from: Prisma.sql`events, event_place(attributes) AS place`, place: Prisma.sql`place` };
  const before = filter.before !== undefined && filter.before <= until ? filter.before : until + 1n;
  return [...later, ...(await select(db, computed, { ...filter, before }, limit - later.length))];
}

function select(
  db: Queries,
  { from, place }: { from: Prisma.Sql; place: Prisma.Sql },
  { types, repo, number, tracker, before }: EventFilter,
  limit: number,
): Promise<Event[]> {
  const conditions = [
    Prisma.sql`true`,
    repo !== undefined && Prisma.sql`${place}.repo IS NOT NULL AND lower(${place}.repo) = lower(${repo})`,
    number !== undefined && Prisma.sql`${place}.number = ${number}::bigint`,
    tracker !== undefined && Prisma.sql`${TRACKER} = ${tracker}`,
    before !== undefined && Prisma.sql`seq < ${before}`,
  ].filter((condition) => condition !== false);
  // Type by type, because an index gives the events of one type in order, and not those of several.
  const ofEachType = (types ? [...new Set(types)].map((type) => [Prisma.sql`type = ${type}`]) : [[]]).map(
    (ofType) => Prisma.sql`(
      SELECT events.* FROM ${from} WHERE ${Prisma.join([...conditions, ...ofType], " AND ")}
      ORDER BY seq DESC LIMIT ${limit})`,
  );
  return db.$queryRaw<Event[]>`
    SELECT * FROM (${Prisma.join(ofEachType, " UNION ALL ")}) found ORDER BY seq DESC LIMIT ${limit}`;
}

/** Gives one batch of the events from before the upgrade their repository and number. True while there are more. */
export async function backfillEvents(db: Queries): Promise<boolean> {
  const [left] = await db.$queryRaw<{ until: bigint }[]>`
    WITH turn AS (SELECT until FROM event_backfill WHERE until > 0 FOR UPDATE SKIP LOCKED),
    batch AS (SELECT seq FROM events WHERE seq <= (SELECT until FROM turn) ORDER BY seq DESC LIMIT ${BACKFILL_BATCH}),
    filled AS (
      UPDATE events SET (repo, number) = (SELECT repo, number FROM event_place(attributes))
      WHERE seq = ANY(ARRAY(SELECT seq FROM batch)) AND attributes IS NOT NULL)
    UPDATE event_backfill SET until = coalesce((SELECT min(seq) - 1 FROM batch), 0)
    WHERE EXISTS (SELECT FROM turn) RETURNING until`;
  return left !== undefined && left.until > 0n;
}
