/** How much happened, by the hour or the day. */
import { DAY, HOUR } from "../common/duration.ts";
import type { Queries } from "../store/database.ts";

export interface Activity {
  per: "hour" | "day";
  /** Oldest first. The last is the hour, or the day in UTC, that is under way. `tasks` are the issues opened. */
  items: { at: string; events: number; runs: number; failed_runs: number; tasks: number }[];
}

/** Its cost grows with what happened in these periods, and not with what came before. */
export async function activity(
  { db }: { db: Queries },
  { per, count = per === "hour" ? 24 : 30 }: { per: Activity["per"]; count?: number },
): Promise<Activity> {
  const length = per === "hour" ? HOUR : DAY;
  const last = Math.floor(Date.now() / length) * length;
  const rows = await db.$queryRaw<(Omit<Activity["items"][number], "at"> & { at: Date })[]>`
    SELECT at,
      (SELECT count(*)::int FROM events WHERE received_at >= at AND received_at < until) AS events,
      (SELECT count(*)::int FROM activity_runs WHERE created_at >= at AND created_at < until) AS runs,
      (SELECT count(*)::int FROM activity_runs
       WHERE status = 'failed' AND finished_at >= at AND finished_at < until) AS failed_runs,
      (SELECT count(*)::int FROM task_spawn_log
       WHERE issue_state IS NOT NULL AND finished_at >= at AND finished_at < until) AS tasks
    FROM generate_series(${new Date(last - (count - 1) * length)}::timestamptz, ${new Date(last)}, ${`1 ${per}`}::interval) AS at,
      LATERAL (SELECT at + ${`1 ${per}`}::interval AS until) AS period
    ORDER BY at`;
  return { per, items: rows.map((row) => ({ ...row, at: row.at.toISOString() })) };
}
