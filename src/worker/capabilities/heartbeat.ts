/** A worker's one heartbeat: it stays on the list of live workers, and records that calendars are being served. */
import { type Loop, startLoop, stopTogether } from "../../common/loop.ts";
import { CLOCK_TOLERANCE, correctStoredTimes, findClockError } from "../../engine/upkeep/clock.ts";
import { reportAlive, type WorkerRow } from "../../engine/workers.ts";
import { BEAT_MS, noteAlive } from "../../routing/schedules/uptime.ts";
import type { RunServices } from "../services.ts";

/** The worker is on the list when this resolves. */
export async function startHeartbeat({ db, worker, log }: RunServices, row: () => WorkerRow) {
  let reachedTemporal = false;
  let timesAreAhead = false;

  async function beat(): Promise<void> {
    if (reachedTemporal) {
      reachedTemporal = false;
      timesAreAhead = (await noteAlive(db, Date.now(), row())) > Date.now() + CLOCK_TOLERANCE;
    } else await reportAlive(db, row());
    worker.noteReported();
  }

  await beat();
  // Each reply from Temporal brings on a beat. This longer interval counts only while there are none.
  const beating = startLoop("Reporting as a live worker", 1.5 * BEAT_MS, log, beat);

  /** For a worker that takes runs. The first beat is stored when this resolves: commands go by it. */
  async function recordUptime(reachTemporal: () => Promise<unknown>): Promise<Pick<Loop, "stop">> {
    await noteAlive(db, Date.now());
    const checkClock = watchClock({ db, log });
    await checkClock();
    return stopTogether(
      // Longer than a beat, so that a worker whose clock is still wrong moves the times between two checks.
      startLoop("Watching the clock", 1.5 * BEAT_MS, log, async () => void (timesAreAhead && (await checkClock()))),
      startLoop("Reaching Temporal", BEAT_MS, log, async () => {
        await reachTemporal();
        reachedTemporal = true;
        beating.nudge();
      }),
    );
  }
  return { ...beating, recordUptime };
}

/**
 * Gives a check for the times that a clock has left while it was ahead. The first check corrects them at once, and a
 * later one if they have not moved since the check before. While they move, another worker's clock is still wrong.
 */
export function watchClock({ db, log }: Pick<RunServices, "db" | "log">): () => Promise<void> {
  let before: { reached?: number } | undefined;
  return async () => {
    const reached = (await findClockError(db, Date.now()))?.reached.getTime();
    const isSteady = reached !== undefined && (!before || before.reached === reached);
    before = { reached };
    const error = isSteady && (await correctStoredTimes(db));
    if (error) log.warn(`A clock was ahead, as far as ${error.reached.toISOString()}. Stored times were moved back.`);
  };
}
