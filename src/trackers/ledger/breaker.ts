/**
 * Circuit breakers that all workers share, each a row of `tracker_states`. While one is paused, steps sleep behind it.
 * When the pause lapses, one of them is woken as a probe: its failure renews the pause, and its success wakes the rest.
 */
import { backoffMs, inMs } from "../../common/backoff.ts";
import { MINUTE, SECOND } from "../../common/duration.ts";
import { WAITS_AFTER_TROUBLE } from "../../engine/waits.ts";
import { wakeSteps } from "../../engine/wake.ts";
import type { Queries } from "../../store/database.ts";
import type { Prisma, TrackerState } from "../../store/generated/client.ts";
import { LONGEST_WAIT_MS } from "../http/failures.ts";
import type { TrackerError } from "../sink.ts";

const MAX_PAUSE_MS = 30 * SECOND;
/** A pause that no probe has renewed for so long is over: what began it has been cancelled, or has failed for good. */
const FORGET_PAUSE_MS = 2 * MINUTE;
/** A rate limit that is met again within this time of its end is the same one going on. */
const SAME_LIMIT_MS = 10 * MINUTE;

export function isTrackerPaused(state: TrackerState | null | undefined): boolean {
  return Number(state?.paused_until) > Date.now();
}

/** Begins or renews a pause. */
export async function pause(queries: Queries, key: string, error: TrackerError, more = ""): Promise<TrackerState> {
  const state = await queries.trackerState.findUnique({ where: { tracker: key } });
  const since = state?.paused_since ?? new Date();
  // The oldest step may be one that can never succeed, so each time that it fails, a new one is tried a moment later.
  const probeFailed = Boolean(state?.paused_until) && !isTrackerPaused(state) && !error.retryAt;
  const newest = probeFailed !== Boolean(state?.probe_newest);
  const asked = error.retryAt ?? inMs(newest ? SECOND : 2 * backoffMs(since, MAX_PAUSE_MS / 2));
  const limit = error.rateLimit === "at least" ? grownLimit(state, asked) : null;
  const until = limit && limit.limit_ends_at > asked ? limit.limit_ends_at : asked;
  const reason = error.message + (error.rateLimit ? ` Next try at ${until.toISOString()}.` : more);
  const askedFor = Boolean(error.retryAt || error.rateLimit);
  const [paused] = await queries.$queryRaw<[TrackerState]>`
    INSERT INTO tracker_states (tracker, paused_until, paused_since, reason, asked_for)
    VALUES (${key}, ${until}, ${since}, ${reason}, ${askedFor})
    ON CONFLICT (tracker) DO UPDATE
    SET paused_until = greatest(tracker_states.paused_until, ${until}), paused_since = ${since}, reason = ${reason},
      probe_newest = ${newest}, asked_for = ${askedFor || (isTrackerPaused(state) && state?.asked_for)}
    RETURNING *`;
  if (limit) await queries.trackerState.update({ where: { tracker: key }, data: limit });
  return paused;
}

/** Twice the last wait if the limit goes on. Requests that were under way together are refused as one. */
function grownLimit(state: TrackerState | null, asked: Date): { limit_wait_ms: number; limit_ends_at: Date } {
  const lastMs = state?.limit_wait_ms ?? 0;
  const lastEnd = state?.limit_ends_at;
  if (lastEnd && lastEnd > new Date()) return { limit_wait_ms: lastMs, limit_ends_at: lastEnd };
  const goesOn = Date.now() - Number(lastEnd ?? 0) < SAME_LIMIT_MS;
  const limit_wait_ms = Math.min(Math.max(asked.getTime() - Date.now(), goesOn ? 2 * lastMs : 0), LONGEST_WAIT_MS);
  return { limit_wait_ms, limit_ends_at: inMs(limit_wait_ms) };
}

/** Ends these pauses, forgets their failures, and wakes the steps behind them. */
export async function resume(queries: Queries, where: Prisma.TrackerStateWhereInput): Promise<void> {
  const data = { paused_until: null, paused_since: null, reason: null, failed: [], probe_newest: false };
  const keys = (await queries.trackerState.updateManyAndReturn({ where, data })).map(({ tracker }) => tracker);
  if (keys.length > 0) await wakeSteps(queries, "tracker", keys);
}

/** Wakes a probe for each pause that has lapsed. Gives the end of the pause that ends first. */
export async function probeTrackers(queries: Queries): Promise<Date | null | undefined> {
  const states = await pauses(queries);
  for (const { tracker, paused_until, probe_newest } of states.filter((state) => !isTrackerPaused(state))) {
    if (Date.now() - Number(paused_until) > FORGET_PAUSE_MS) await resume(queries, { tracker, paused_until });
    else await wakeSteps(queries, "tracker", [tracker], 1, probe_newest);
  }
  return states[0]?.paused_until;
}

/** All that have begun and are not known to be over, the one that ends first at the front. */
export function pauses(queries: Queries): Promise<TrackerState[]> {
  return queries.trackerState.findMany({ where: { paused_until: { not: null } }, orderBy: { paused_until: "asc" } });
}

/** Lets the pauses lapse at the trackers that this run's steps wait for, so that they can try at once. A rate limit stays. */
export async function cutPausesShort(queries: Queries, runId: string): Promise<void> {
  const now = new Date();
  await queries.$executeRaw`
    UPDATE tracker_states SET paused_until = ${now}, probe_newest = false
    WHERE paused_until > ${now} AND NOT asked_for AND substring(tracker FROM '^[^:/]+') IN (
      SELECT step.tracker FROM task_spawn_log step WHERE run_id = ${runId} AND status = 'pending'
        AND wait_kind = ANY(${WAITS_AFTER_TROUBLE}::text[]))`;
}
