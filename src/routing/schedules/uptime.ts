/**
 * Tells a missed occurrence from one that is merely late. Lateness alone cannot: when a thousand schedules are due
 * at nine, Temporal wakes the last of them half a minute later, and none was missed.
 */
import { MINUTE, SECOND } from "../../language/duration.ts";
import { noteClockGap } from "../../store/clock.ts";
import type { Queries } from "../../store/database.ts";

export const BEAT_MS = 2 * SECOND;
/** A longer silence between two beats is downtime. */
const LONGEST_SILENCE = 3 * BEAT_MS;
/** Later than this, an occurrence was missed even though the service was up. */
const LONGEST_DELAY = 10 * MINUTE;

/** A worker calls this each time that it has reached Temporal. */
export async function noteAlive(queries: Queries, now: number): Promise<void> {
  await noteClockGap(queries, now);
  await queries.$executeRaw`
    INSERT INTO schedule_uptime AS old (id, up_since, seen_at) VALUES (true, ${new Date(now)}, ${new Date(now)})
    ON CONFLICT (id) DO UPDATE
    SET seen_at = greatest(old.seen_at, excluded.seen_at),
        up_since = CASE WHEN old.seen_at < ${new Date(now - LONGEST_SILENCE)} THEN excluded.up_since ELSE old.up_since END`;
}

/** Occurrences up to this instant that have not fired were missed. */
export async function missedUntil(queries: Queries, now: number): Promise<number> {
  const uptime = await queries.scheduleUptime.findFirst();
  // A wake can come just before the first beat after downtime.
  if (!uptime || uptime.seen_at.getTime() < now - LONGEST_SILENCE) return now - SECOND;
  return Math.min(now, Math.max(uptime.up_since.getTime(), now - LONGEST_DELAY));
}
