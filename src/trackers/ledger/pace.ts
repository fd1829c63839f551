/** Keeps all workers together within the pace that a tracker asks for. */
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs, inMs } from "../../common/backoff.ts";
import { HOUR, MINUTE, SECOND } from "../../common/duration.ts";
import type { Attempt } from "../../engine/attempt.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { Queries } from "../../store/database.ts";
import type { IssueSink } from "../sink.ts";
import { laneOf, usingTracker } from "./outages.ts";

/** A write whose turn is further away than this gives up its worker meanwhile. */
const MAX_PACING_MS = 3000;
/** The tracker counts a request a little later than we do. */
const WINDOW_MS = HOUR + MINUTE;

/** Other writes have taken the turns that are near. */
class NoTurn extends StepWait {}

/** Does a step's work at its tracker, unless that is paused or has a long line of writes. */
export async function writingTo<Result>(
  attempt: Attempt,
  sink: IssueSink,
  work: () => Promise<Result>,
): Promise<Result> {
  const { db } = attempt.ledger;
  const lane = laneOf(sink, attempt.step.repo);
  try {
    // Before the step reads anything: hundreds of them may be waiting, and reads are limited too.
    const next_write_at = { gte: inMs(MAX_PACING_MS) };
    if (sink.writeGapMs > 0 && (await db.trackerState.count({ where: { tracker: lane, next_write_at } })) > 0) {
      throw new NoTurn({ kind: "pace", key: lane });
    }
    return await usingTracker(db, sink, attempt.step, work);
  } catch (error) {
    if (!(error instanceof NoTurn)) throw error;
    // Steps that all came back at one moment would leave the turns in between unused.
    const spreadMs = backoffMs(attempt.step.waiting_since ?? new Date(), MINUTE);
    const from = Math.max(error.until?.getTime() ?? 0, Date.now());
    throw new StepWait(error.wait, new Date(from + Math.max(SECOND, Math.random() * spreadMs)));
  }
}

/** Waits for the turn of one request that writes. A `creation` makes an issue or a comment. */
export async function takeWriteTurn(
  queries: Queries,
  sink: IssueSink,
  repo: string,
  kind: "creation" | "change",
): Promise<void> {
  const { writeGapMs: gapMs, creationsPerHour: most = 0 } = sink;
  if (gapMs === 0) return;
  const lane = laneOf(sink, repo);
  const now = new Date();
  // A creation with a later time than this was noted while our clock was wrong.
  const furthest = inMs(MINUTE);
  const counted = kind === "creation" && most > 0 ? [now] : [];
  const [turn] = await queries.$queryRaw<{ next_write_at: Date }[]>`
    INSERT INTO tracker_states AS state (tracker, next_write_at, creations)
    VALUES (${lane}, ${inMs(gapMs)}, ${counted}::timestamptz[])
    ON CONFLICT (tracker) DO UPDATE
    SET next_write_at = greatest(state.next_write_at + ${gapMs} * interval '1 ms', excluded.next_write_at),
      creations = ARRAY(SELECT at FROM unnest(state.creations) AS at WHERE at > ${inMs(-WINDOW_MS)} AND at < ${furthest})
        || excluded.creations
    WHERE coalesce(state.next_write_at < ${inMs(MAX_PACING_MS)}, true)
      AND (${counted.length === 0} OR cardinality(state.creations) < ${most}
        OR state.creations[1] <= ${inMs(-WINDOW_MS)} OR state.creations[1] >= ${furthest})
    RETURNING next_write_at`;
  if (turn) return sleep(Math.max(turn.next_write_at.getTime() - gapMs - Date.now(), 0));

  const { creations } = await queries.trackerState.findUniqueOrThrow({ where: { tracker: lane } });
  const freeAt = new Date(Number(creations[0]) + WINDOW_MS);
  const isHourFull = counted.length > 0 && creations.length >= most && freeAt > now;
  if (!isHourFull) throw new NoTurn({ kind: "pace", key: lane });
  throw new NoTurn({ kind: "pace", key: lane, detail: `${most} new issues and comments an hour` }, freeAt);
}
