/**
 * Tells a missed occurrence from one that is merely late. Lateness alone cannot: when a thousand schedules are due
 * at nine, Temporal wakes the last of them half a minute later, and none was missed.
 */
import { MINUTE, SECOND } from "../../common/duration.ts";
import { noteClockGap } from "../../engine/upkeep/clock.ts";
import { reportingAlive, type WorkerRow } from "../../engine/workers.ts";
import type { Queries } from "../../store/database.ts";
import { Prisma } from "../../store/generated/client.ts";

export const BEAT_MS = 2 * SECOND;
/** A longer silence between two beats is downtime. */
const LONGEST_SILENCE = 3 * BEAT_MS;
/** Later than this, an occurrence was missed even though the service was up. */
const LONGEST_DELAY = 10 * MINUTE;

/**
 * A worker calls this each time that it has reached Temporal. Gives the latest of the times that a wrong clock would
 * have left in the future. An ordinary beat is one statement, which costs one transaction and holds no lock for long.
 */
export async function noteAlive(queries: Queries, now: number, worker?: WorkerRow): Promise<number> {
  const silentSince = new Date(now - LONGEST_SILENCE);
  const [uptime] = await queries.$queryRaw<{ latest: Date }[]>`
    ${worker ? Prisma.sql`WITH report AS (${reportingAlive(worker)})` : Prisma.empty}
    UPDATE schedule_uptime SET seen_at = greatest(seen_at, ${new Date(now)}) WHERE seen_at >= ${silentSince}
    RETURNING greatest(seen_at, (SELECT max(cursor) FROM schedules), (SELECT max(created_at) FROM activity_runs)) AS latest`;
  if (uptime) return uptime.latest.getTime();
  await noteClockGap(queries, now);
  await queries.$executeRaw`
    INSERT INTO schedule_uptime AS old (id, up_since, seen_at) VALUES (true, ${new Date(now)}, ${new Date(now)})
    ON CONFLICT (id) DO UPDATE SET up_since = excluded.up_since, seen_at = excluded.seen_at
    WHERE old.seen_at < ${silentSince}`;
  return now;
}

/** Occurrences up to this instant that have not fired were missed. */
export async function missedUntil(queries: Queries, now: number): Promise<number> {
  const uptime = await queries.scheduleUptime.findFirst();
  // A wake can come just before the first beat after downtime.
  if (!uptime || uptime.seen_at.getTime() < now - LONGEST_SILENCE) return now - SECOND;
  return Math.min(now, Math.max(uptime.up_since.getTime(), now - LONGEST_DELAY));
}
