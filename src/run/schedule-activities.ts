import { wakeSchedule } from "../routing/schedules/wake.ts";
import type { CatalogueStore } from "../store/sync/revise.ts";
import type { ScheduleActivities } from "./workflows/schedule.ts";

/** A sleeping wake keeps later rings from starting, and meanwhile the clock or the calendar may change. */
const LONGEST_SLEEP_MS = 10_000;

/** `onQueued` tells the dispatcher that there are new runs. */
export function createScheduleActivities(store: CatalogueStore, onQueued: () => void): ScheduleActivities {
  return {
    async wakeSchedule(lineage, rungAt) {
      const { queued, nextAt } = await wakeSchedule(store, lineage, Date.now());
      if (queued > 0) onQueued();
      // Left over from a long catch-up, or not yet due here because Temporal's clock is ahead of ours.
      return nextAt !== null && nextAt <= rungAt ? Math.min(Math.max(0, nextAt - Date.now()), LONGEST_SLEEP_MS) : null;
    },
  };
}
