import { Gauge, type Registry } from "prom-client";
import type { Queries } from "../../store/database.ts";
import { OVERDUE_AFTER } from "./alerts.ts";

/** Read from Postgres at each scrape, so they are right while no worker or router runs. */
export function addScheduleMetrics(registry: Registry, db: Queries): void {
  const gauge = (name: string, help: string, count: () => Promise<number>): Gauge =>
    new Gauge({
      name,
      help,
      registers: [registry],
      async collect(): Promise<void> {
        // A scrape must still give the other figures while Postgres is away.
        this.set(await count().catch(() => Number.NaN));
      },
    });
  gauge("activity_schedules_overdue", "Schedules with an occurrence that has waited for more than a minute", () =>
    db.schedule.count({ where: { next_at: { lt: new Date(Date.now() - OVERDUE_AFTER) } } }),
  );
  gauge("activity_definitions_failing", "Active definitions whose last three runs failed", () =>
    db.alert.count({ where: { kind: "failing" } }),
  );
}
