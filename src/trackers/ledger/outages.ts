/** What all workers share about a tracker: that it is down or has told us to wait, and when the next write may go. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Queries } from "../../store/database.ts";
import type { TrackerState } from "../../store/generated/client.ts";
import { wakeRunsOf } from "../../store/runs.ts";
import { backoffMs, inMs } from "../../waits.ts";
import { type IssueSink, TrackerError } from "../sink.ts";
import { StepWait } from "./attempt.ts";

const MAX_PAUSE_MS = 60_000;
const FORGET_PAUSE_MS = 2 * MAX_PAUSE_MS;
/** A write whose turn is further away than this gives up its worker meanwhile. */
const MAX_PACING_MS = 3000;

/**
 * Reads or writes unless the tracker is paused, and starts or ends its pause by how that goes. Of the tracker's
 * errors only a permanent one comes out: the others become a StepWait.
 */
export async function usingTracker<Result>(
  queries: Queries,
  tracker: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const { probing } = await checkTracker(queries, tracker);
  try {
    const result = await work();
    if (probing) await resumeTracker(queries, tracker);
    return result;
  } catch (error) {
    if (!(error instanceof TrackerError) || error.kind === "permanent") throw error;
    if (error.kind === "unavailable") await pauseTracker(queries, tracker, error);
    throw waitForTracker(tracker, error.message);
  }
}

function waitForTracker(tracker: string, reason: string | null): StepWait {
  return new StepWait(`${tracker}: ${reason}`);
}

export function isTrackerPaused(state: TrackerState | null): boolean {
  return Number(state?.paused_until) > Date.now();
}

/** Throws while the tracker is paused. Otherwise says whether the next call is the first since a pause. */
export async function checkTracker(queries: Queries, tracker: string): Promise<{ probing: boolean }> {
  const state = await queries.trackerState.findUnique({ where: { tracker } });
  if (state && isTrackerPaused(state)) throw waitForTracker(tracker, state.reason);
  return { probing: Boolean(state?.paused_until) };
}

async function pauseTracker(queries: Queries, tracker: string, error: TrackerError): Promise<void> {
  const state = await queries.trackerState.findUnique({ where: { tracker } });
  const since = state?.paused_since ?? new Date();
  const until = error.retryAt ?? inMs(backoffMs(since, MAX_PAUSE_MS));
  await queries.$executeRaw`
    INSERT INTO tracker_states (tracker, paused_until, paused_since, reason)
    VALUES (${tracker}, ${until}, ${since}, ${error.message})
    ON CONFLICT (tracker) DO UPDATE
    SET paused_until = greatest(tracker_states.paused_until, ${until}), paused_since = ${since}, reason = ${error.message}`;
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

/** Waits for this worker's turn to make something, where the tracker wants a gap between such writes. */
export async function takeWriteTurn(queries: Queries, sink: IssueSink): Promise<void> {
  if (sink.writeGapMs === 0) return;
  const [turn] = await queries.$queryRaw<{ next_write_at: Date }[]>`
    INSERT INTO tracker_states (tracker, next_write_at) VALUES (${sink.name}, ${inMs(sink.writeGapMs)})
    ON CONFLICT (tracker) DO UPDATE
    SET next_write_at = greatest(tracker_states.next_write_at + ${sink.writeGapMs} * interval '1 ms', excluded.next_write_at)
    WHERE coalesce(tracker_states.next_write_at < ${inMs(MAX_PACING_MS)}, true)
    RETURNING next_write_at`;
  if (!turn) throw new StepWait(`its turn to write to ${sink.name}`);
  await sleep(Math.max(turn.next_write_at.getTime() - sink.writeGapMs - Date.now(), 0));
}
