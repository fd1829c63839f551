import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "./database.ts";

const PROBE_MS = 500;
/** A shorter absence, such as a connection that is cut, is no reason to give up work that is half done. */
const BLIP_MS = 3000;

/**
 * Gives the way to wait for each of a process's drains, which rejects once Postgres stays away. Nothing can be recorded
 * then, so runs would only fail and be tried again until the drain's time is up.
 */
export function whilePostgresAnswers(db: Database): (drain: Promise<unknown>) => Promise<void> {
  let awaySince: number | undefined;

  async function probe(): Promise<void> {
    try {
      await db.$queryRaw`SELECT 1`;
      awaySince = undefined;
    } catch (error) {
      awaySince ??= Date.now();
      if (Date.now() - awaySince >= BLIP_MS) throw error;
    }
  }

  return async (drain) => {
    const drained = drain.then(() => true);
    while (!(await Promise.race([drained, sleep(PROBE_MS, false)]))) await Promise.race([drained, probe()]);
  };
}
