import { setTimeout as sleep } from "node:timers/promises";
import { inMs } from "../../common/backoff.ts";
import { HOUR, MINUTE } from "../../common/duration.ts";
import { SourceUnavailable } from "../../context/errors.ts";
import type { Run } from "../../engine/runs.ts";
import { StepWait } from "../../engine/step-errors.ts";
import type { PlanInputs } from "../../language/plan.ts";
import { usingTracker } from "../../trackers/ledger/outages.ts";
import type { RunServices } from "../services.ts";
import { storeReader } from "./store-reader.ts";

/** A source that is no tracker is asked again for so long after the run's first try. */
const RETRY_SOURCE_MS = 10 * MINUTE;
const MAX_RETRY_AFTER_MS = HOUR;
const EARLIER_PLANS_MS = 10_000;

/** The planner's way to the outside in a live run. Its reads share each forge's pause with the writes. */
export interface LiveInputs extends PlanInputs {
  /** After a failure that may pass: the earliest time at which to evaluate the rules that erred again. */
  retryFrom(): Date | null;
}

export function liveInputs(services: RunServices, run: Run): LiveInputs {
  const { settings, forges, db } = services;
  const retryTimes: number[] = [];
  const reader = storeReader(services, settings, forges, (forge, repo, read) =>
    usingTracker(db, forge, repo, read).catch((error: unknown) => {
      if (!(error instanceof StepWait)) throw error;
      // The end of a pause wakes only steps, so a run that waits for a paused tracker keeps asking.
      retryTimes.push(error.wait.kind === "tracker" ? 0 : Number(error.until ?? 0));
      throw new Error(error.message);
    }),
  );
  return {
    ...reader,
    keys: {
      ...reader.keys,
      open: (definition) =>
        earlierPlans(services, run)
          .then(() => reader.keys.open(definition))
          .catch((error: unknown) => {
            retryTimes.push(0);
            throw error;
          }),
    },
    fetchContext: (...request) =>
      reader.fetchContext(...request).catch((error: unknown) => {
        const hasTime = !run.planned_at || Date.now() - run.planned_at.getTime() < RETRY_SOURCE_MS;
        if (error instanceof SourceUnavailable && hasTime)
          retryTimes.push(Date.now() + Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS));
        throw error;
      }),
    retryFrom: () => (retryTimes.length > 0 ? new Date(Math.max(...retryTimes)) : null),
  };
}

/** Waits a while for the earlier runs that are being planned, as in a backfill, since they may open keys. */
async function earlierPlans({ db }: RunServices, { lineage, cause_order }: Run): Promise<void> {
  const where = { lineage, cause_order: { lt: cause_order }, planned_at: null, finished_at: null };
  while (await db.activityRun.count({ where: { ...where, started_at: { gt: inMs(-EARLIER_PLANS_MS) } } }))
    await sleep(50);
}
