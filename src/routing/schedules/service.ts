/** The background work that calendars need. */
import { MINUTE, SECOND } from "../../language/duration.ts";
import type { Logger } from "../../log.ts";
import { type Loop, startLoop } from "../../loop.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { OVERDUE_AFTER, updateAlerts } from "./alerts.ts";
import { watchClock } from "./clock-watch.ts";
import { applySchedules, auditSchedules, type ScheduleParts, withDeadline } from "./reconcile.ts";
import { BEAT_MS, noteAlive } from "./uptime.ts";

/**
 * For a worker that has reached Temporal: keeps its Schedules in step with the catalogue. The first beat is stored by
 * the time that this resolves, since commands tell by the beats that a worker runs.
 */
export async function startSchedules(parts: ScheduleParts, log: Logger): Promise<Pick<Loop, "stop">> {
  const { db, temporal } = parts;
  await noteAlive(db, Date.now());
  const lookAtClock = watchClock(db, log);
  await lookAtClock();
  // Each other worker beats between two looks.
  const clock = startLoop("Watching the clock", 1.5 * BEAT_MS, log, lookAtClock);
  const beat = startLoop("Reaching Temporal", BEAT_MS, log, async () => {
    await withDeadline(temporal, () => temporal.workflowService.getSystemInfo({}));
    await noteAlive(db, Date.now());
  });
  const writer = startLoop("Writing Schedules", SECOND, log, () => applySchedules(parts));
  // Temporal forgets a time that passes before it has taken up a new Schedule, so at the start anything due is late.
  const started = performance.now();
  const audit = startLoop("Checking Schedules", MINUTE, log, () =>
    auditSchedules(parts, Date.now() - Math.min(performance.now() - started, OVERDUE_AFTER)),
  );
  return {
    async stop(): Promise<void> {
      await Promise.all([clock.stop(), beat.stop(), writer.stop(), audit.stop()]);
    },
  };
}

/** For a router, so that it also notices when every worker is gone. */
export function startAlerts(store: CatalogueStore, log: Logger): Loop {
  // What was missed while the whole service was down is caught up in a moment, and is worth no alert.
  const settled = performance.now() + OVERDUE_AFTER;
  return startLoop("Watching for stopped definitions", 5 * SECOND, log, async () => {
    await updateAlerts(store, "failing", Date.now());
    if (performance.now() >= settled) await updateAlerts(store, "overdue", Date.now());
  });
}
