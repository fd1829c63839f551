/** Waiting for a run, for as long as waiting can help. */

import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../common/errors.ts";
import { waitsForPerson } from "../engine/nested-runs.ts";
import { waitingFor } from "../engine/waits.ts";
import { liveWorkers } from "../engine/workers.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { followRun, type RunDetail } from "./runs.ts";

/** Workers report every two seconds, and a busy one may be late. */
const SILENCE_MS = 20_000;
/** Time for a worker that is just starting to report. */
const FIRST_REPORT_MS = 3000;
const CHECK_EVERY_MS = 1000;

async function hasWorker({ db }: CatalogueStore): Promise<boolean> {
  const uptime = await db.scheduleUptime.findFirst();
  if (!uptime) return false;
  const silence = Date.now() - uptime.seen_at.getTime();
  // A report from the future says only that some clock is wrong, or was.
  return silence < -SILENCE_MS ? (await liveWorkers(db)).length > 0 : silence < SILENCE_MS;
}

/** Call it before queuing a run. Otherwise a user who then starts a worker and asks again would get two runs. */
export async function requireWorker(store: CatalogueStore): Promise<void> {
  const giveUpAt = Date.now() + FIRST_REPORT_MS;
  while (!(await hasWorker(store))) {
    if (Date.now() > giveUpAt) {
      const cure = "Run `activity-core start`, or add --async to leave the run for the next worker.";
      throw new UserError(`No worker is running, so nothing was started. ${cure}`);
    }
    await sleep(CHECK_EVERY_MS / 4);
  }
}

interface AwaitedRun {
  run: RunDetail;
  /** Why it was given up, when the run has not ended. */
  stalled: "person" | "worker" | null;
}

/** `onWait` is called with each new thing that the run waits for. */
export async function awaitRun(store: CatalogueStore, id: string, onWait: (what: string) => void): Promise<AwaitedRun> {
  let stalled: AwaitedRun["stalled"] = null;
  let told: string | null = null;
  let checkAt = Date.now() + CHECK_EVERY_MS;
  const run = await followRun(store, id, async (now) => {
    if (Date.now() < checkAt) return true;
    checkAt = Date.now() + CHECK_EVERY_MS;
    const what = waitingFor(now);
    if (await waitsForPerson(store.db, id)) stalled = "person";
    else if (!(await hasWorker(store))) stalled = "worker";
    else if (what && what !== told) onWait(what);
    told = what;
    return stalled === null;
  });
  return { run, stalled: run.finished_at ? null : stalled };
}
