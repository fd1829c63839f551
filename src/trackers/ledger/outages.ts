/** What all workers share about a tracker: that it is down, or has told us to wait. */
import type { Queries } from "../../store/database.ts";
import type { TrackerState } from "../../store/generated/client.ts";
import { wakeRunsOf } from "../../store/runs.ts";
import { backoffMs, inMs } from "../../waits.ts";
import { LONGEST_WAIT_MS } from "../http/failures.ts";
import { TrackerError } from "../sink.ts";
import { StepWait } from "./attempt.ts";
import { WakeableWait } from "./wakeable-wait.ts";

const MAX_PAUSE_MS = 60_000;
const FORGET_PAUSE_MS = 2 * MAX_PAUSE_MS;
/** A rate limit that is met again within this time of its end is the same one going on. */
const SAME_LIMIT_MS = 10 * 60_000;

/**
 * What shares a pace and a rate limit: a tracker, or one owner's part of it, as `github/acme`. An outage stops all the
 * lanes of its tracker. `place` is a repository or an owner.
 */
export function laneOf(sink: { name: string; limitsEachOwner?: boolean }, place: string | null): string {
  return sink.limitsEachOwner && place ? `${sink.name}/${place.toLowerCase().split("/")[0]}` : sink.name;
}

function trackerOf(lane: string): string {
  return lane.replace(/\/.*/, "");
}

/**
 * Reads or writes unless the lane is paused, and starts or ends its pause by how that goes. Of the tracker's errors
 * only a permanent one comes out: the others become a StepWait.
 */
export async function usingTracker<Result>(
  queries: Queries,
  lane: string,
  work: () => Promise<Result>,
  { writes = false } = {},
): Promise<Result> {
  const states = await checkTracker(queries, lane);
  try {
    const result = await work();
    for (const { tracker, paused_until, limit_ends_at } of states) {
      if (paused_until) await resumeTracker(queries, tracker);
      // Reads go on working under a limit on writes, so they do not show that it is over.
      if (writes && limit_ends_at)
        await queries.trackerState.updateMany({ where: { tracker, limit_ends_at }, data: { limit_ends_at: null } });
    }
    return result;
  } catch (error) {
    if (!(error instanceof TrackerError) || error.kind === "permanent") throw error;
    const paused = error.rateLimit ? lane : trackerOf(lane);
    const reason = error.kind === "unavailable" ? await pauseTracker(queries, paused, error) : error.message;
    throw new StepWait(`${paused}: ${reason}`);
  }
}

export function isTrackerPaused(state: TrackerState | null): boolean {
  return Number(state?.paused_until) > Date.now();
}

/** Throws while the lane or its tracker is paused. Otherwise gives what is known of the two. */
export async function checkTracker(queries: Queries, lane: string): Promise<TrackerState[]> {
  const states = await queries.trackerState.findMany({ where: { tracker: { in: [trackerOf(lane), lane] } } });
  const paused = states.find(isTrackerPaused);
  if (!paused) return states;
  const where = { tracker: paused.tracker, paused_until: { not: null } };
  const isOver = async (): Promise<boolean> => (await queries.trackerState.count({ where })) === 0;
  throw new WakeableWait(`${paused.tracker}: ${paused.reason}`, isOver);
}

/** Gives the reason that it has noted. */
async function pauseTracker(queries: Queries, tracker: string, error: TrackerError): Promise<string> {
  const state = await queries.trackerState.findUnique({ where: { tracker } });
  const since = state?.paused_since ?? new Date();
  const asked = error.retryAt ?? inMs(backoffMs(since, MAX_PAUSE_MS));
  const limit = error.rateLimit === "at least" ? grownLimit(state, asked) : null;
  const until = limit && limit.limit_ends_at > asked ? limit.limit_ends_at : asked;
  const reason = error.rateLimit ? `${error.message} Next try at ${until.toISOString()}.` : error.message;
  await queries.$executeRaw`
    INSERT INTO tracker_states (tracker, paused_until, paused_since, reason)
    VALUES (${tracker}, ${until}, ${since}, ${reason})
    ON CONFLICT (tracker) DO UPDATE
    SET paused_until = greatest(tracker_states.paused_until, ${until}), paused_since = ${since}, reason = ${reason}`;
  if (limit) await queries.trackerState.update({ where: { tracker }, data: limit });
  return reason;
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

/** After a read or a step got through: ends the pause, and wakes everything that waited for the tracker. */
async function resumeTracker(queries: Queries, tracker: string): Promise<void> {
  const { count } = await queries.trackerState.updateMany({
    where: { tracker, paused_until: { lte: new Date() } },
    data: { paused_until: null, paused_since: null, reason: null },
  });
  if (count > 0) await wakeWaiting(queries, tracker, null);
}

/** Wakes one waiting step for each tracker whose pause is over. The others sleep on unless it gets through. */
export async function probeTrackers(queries: Queries): Promise<void> {
  const lapsed = await queries.trackerState.findMany({ where: { paused_until: { lte: new Date() } } });
  for (const { tracker, paused_until } of lapsed) {
    // Nobody has met the outage again for a while: what began the pause has been cancelled, or has failed for good.
    if (paused_until && paused_until < inMs(-FORGET_PAUSE_MS)) await resumeTracker(queries, tracker);
    else await wakeWaiting(queries, tracker, 1);
  }
}

/** At random, so that one step that can never succeed does not stand in for all. */
async function wakeWaiting(queries: Queries, tracker: string, limit: number | null): Promise<void> {
  const woken = await queries.$queryRaw<{ run_id: string }[]>`
    UPDATE task_spawn_log SET not_before = NULL WHERE id IN (
      SELECT id FROM task_spawn_log
      WHERE status = 'pending' AND not_before IS NOT NULL AND starts_with(waiting_for, ${`${tracker}: `})
      ORDER BY random() LIMIT ${limit} FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING run_id`;
  await wakeRunsOf(queries, woken);
}
