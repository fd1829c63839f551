/** The background work that calendars need. */
import { MINUTE, SECOND } from "../../common/duration.ts";
import { type Loop, startLoop, stopTogether } from "../../common/loop.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import type { Logger } from "../../telemetry/log.ts";
import { OVERDUE_AFTER, updateAlerts } from "./alerts.ts";
import { applySchedules, auditSchedules, type ScheduleParts } from "./reconcile.ts";

/** For a worker that has reached Temporal: keeps its Schedules in step with the catalogue. */
export function startSchedules(parts: ScheduleParts, log: Logger): Pick<Loop, "stop"> {
  const changes = parts.db.changesTo("schedules");
  const writer = startLoop("Writing Schedules", SECOND, log, () => applySchedules(parts), changes);
  // Temporal forgets a time that passes before it has taken up a new Schedule, so at the start anything due is late.
  const started = performance.now();
  const audit = startLoop("Checking Schedules", MINUTE, log, () =>
    auditSchedules(parts, Date.now() - Math.min(performance.now() - started, OVERDUE_AFTER)),
  );
  return stopTogether(writer, audit);
}

/** For a router, so that it also notices when every worker is gone. */
export function startAlerts(store: CatalogueStore, log: Logger): Loop {
  // What was missed while the whole service was down is caught up in a moment, and is worth no alert.
  const alertsFrom = performance.now() + OVERDUE_AFTER;
  return startLoop("Watching for stopped definitions", 5 * SECOND, log, () =>
    updateAlerts(store, performance.now() < alertsFrom ? ["failing"] : ["failing", "overdue"], Date.now()),
  );
}
