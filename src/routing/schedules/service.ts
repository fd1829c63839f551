/** The background work that calendars need. */
import { MINUTE, SECOND } from "../../language/duration.ts";
import type { Logger } from "../../log.ts";
import { type Loop, startLoop } from "../../loop.ts";
import type { CatalogueStore } from "../../store/sync/revise.ts";
import { OVERDUE_AFTER, updateAlerts } from "./alerts.ts";
import { applySchedules, auditSchedules, type ScheduleParts, withDeadline } from "./reconcile.ts";
import { BEAT_MS, noteAlive } from "./uptime.ts";

/** For a worker: keeps Temporal's Schedules in step with the catalogue. */
export function startSchedules(parts: ScheduleParts, log: Logger): Pick<Loop, "stop"> {
  const { db, temporal } = parts;
  const beat = startLoop("Reaching Temporal", BEAT_MS, log, async () => {
    await withDeadline(temporal, () => temporal.workflowService.getSystemInfo({}));
    await noteAlive(db, Date.now());
  });
  const writer = startLoop("Writing Schedules", SECOND, log, () => applySchedules(parts));
  // Temporal forgets a time that passes before it has taken up a new Schedule, so at the start anything due is late.
  const started = Date.now();
  const audit = startLoop("Checking Schedules", MINUTE, log, () =>
    auditSchedules(parts, Math.max(started, Date.now() - OVERDUE_AFTER)),
  );
  return {
    async stop(): Promise<void> {
      await Promise.all([beat.stop(), writer.stop(), audit.stop()]);
    },
  };
}

/** For a router, so that it also notices when every worker is gone. */
export function startAlerts(store: CatalogueStore, log: Logger): Loop {
  // What was missed while the whole service was down is caught up in a moment, and is worth no alert.
  const settled = Date.now() + OVERDUE_AFTER;
  return startLoop("Watching for stopped definitions", 5 * SECOND, log, async () => {
    await updateAlerts(store, "failing", Date.now());
    if (Date.now() >= settled) await updateAlerts(store, "overdue", Date.now());
  });
}
