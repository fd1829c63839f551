import type { Logger } from "../../log.ts";
import { correctStoredTimes, findClockError } from "../../store/clock.ts";
import type { Database } from "../../store/database.ts";

/**
 * Gives a look for the times that a clock has left while it was ahead. The first look corrects them at once, and a later
 * one if they have not moved since the look before. While they move, another worker's clock is still wrong.
 */
export function watchClock(db: Database, log: Logger): () => Promise<void> {
  let before: { reached?: number } | undefined;
  return async () => {
    const reached = (await findClockError(db, Date.now()))?.reached.getTime();
    const settled = reached !== undefined && (!before || before.reached === reached);
    before = { reached };
    const error = settled && (await correctStoredTimes(db));
    if (error) log.warn(`A clock was ahead, as far as ${error.reached.toISOString()}. Stored times were moved back.`);
  };
}
