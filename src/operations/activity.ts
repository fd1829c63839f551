/** How much happened, by the hour or the day. */
import { DAY, HOUR } from "../common/duration.ts";
import { DAYS_OF_DEFINITION } from "../store/activity-counts.ts";
import type { Queries } from "../store/database.ts";

export interface Activity {
  per: "hour" | "day";
  /** Oldest first. The last is the hour, or the day in UTC, that is under way. `tasks` are the issues opened. */
  items: { at: string; events: number; runs: number; failed_runs: number; tasks: number }[];
}

/** Of the whole service. */
export async function activity(
  { db }: { db: Queries },
  { per, count = per === "hour" ? 24 : 30 }: { per: Activity["per"]; count?: number },
): Promise<Activity> {
  return readCounts(db, "", per, count);
}

/** Of one definition, in its last 30 days. An event belongs to no definition, so `events` is 0. */
export function activityOf({ db }: { db: Queries }, { lineage }: { lineage: string }): Promise<Activity> {
  return readCounts(db, lineage, "day", DAYS_OF_DEFINITION);
}

/** Triggers keep the counts, so the cost does not grow with what happened. */
async function readCounts(db: Queries, lineage: string, per: Activity["per"], count: number): Promise<Activity> {
  const length = per === "hour" ? HOUR : DAY;
  const first = (Math.floor(Date.now() / length) - count + 1) * length;
  const rows = await db.$queryRaw<(Omit<Activity["items"][number], "at"> & { at: Date })[]>`
    SELECT date_trunc(${per}, period, 'UTC') AS at, sum(events)::int AS events, sum(runs)::int AS runs,
      sum(failed_runs)::int AS failed_runs, sum(tasks)::int AS tasks
    FROM activity_counts WHERE lineage = ${lineage} AND period >= ${new Date(first)} GROUP BY 1`;
  const byTime = new Map(rows.map(({ at, ...counts }) => [at.getTime(), counts]));
  const items = Array.from({ length: count }, (_, index) => first + index * length).map((at) => ({
    at: new Date(at).toISOString(),
    ...(byTime.get(at) ?? { events: 0, runs: 0, failed_runs: 0, tasks: 0 }),
  }));
  return { per, items };
}
