/** The transitions that end a sleep before its time. */
import type { Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { lockingRuns } from "./runs.ts";
import type { WaitKind } from "./waits.ts";

/** `ids` is an SQL array. A run that waited for `ended` no longer says so. */
function wakingRuns(ids: Prisma.Sql, ended: WaitKind | null): Prisma.Sql {
  return Prisma.sql`
    UPDATE activity_runs
    SET dispatch_at = ${new Date()}, ready = true, finished_at = NULL, wait_kind = nullif(wait_kind, ${ended}::text),
        status = CASE WHEN finished_at IS NULL THEN status ELSE 'running' END
    WHERE id = ANY(ARRAY(${lockingRuns(ids)})) AND NOT pruned`;
}

/**
 * Has a dispatcher wake these runs, also finished ones. Call it in the transaction that gives them something to do,
 * or after it: a run that is going to sleep at that moment then sees the change or is woken again.
 */
export async function wakeRuns(queries: Queries, ids: string[], ended: WaitKind | null = null): Promise<void> {
  if (ids.length > 0) await queries.$executeRaw(wakingRuns(Prisma.sql`${ids}::text[]`, ended));
}

export function wakeRunsOf(queries: Queries, steps: { run_id: string }[]): Promise<void> {
  return wakeRuns(queries, [...new Set(steps.map((step) => step.run_id))]);
}

/**
 * Makes the steps due that wait for `kind` with one of these keys, or with any, and wakes their runs. `most` limits
 * them to the oldest, or with `newest` to the newest of those with the fewest attempts.
 */
export function wakeSteps(
  queries: Queries,
  kind: WaitKind,
  keys?: string[],
  most?: number,
  newest = false,
): Promise<number> {
  // One statement, so that no run is woken before its step is due, and runs are still locked before their steps.
  return queries.$executeRaw`
    WITH chosen AS (
      SELECT id, run_id FROM task_spawn_log
      WHERE status = 'pending' AND wait_kind = ${kind} AND (${!keys} OR wait_key = ANY(${keys ?? []}::text[]))
      ORDER BY ${Prisma.raw(newest ? "attempt, seq DESC" : "seq")} LIMIT ${most ?? null}
    ), woken AS (${wakingRuns(Prisma.sql`ARRAY(SELECT run_id FROM chosen)`, kind)} RETURNING id)
    UPDATE task_spawn_log SET not_before = NULL, waiting_since = NULL, wait_kind = NULL
    WHERE id IN (SELECT id FROM chosen) AND run_id IN (SELECT id FROM woken) AND status = 'pending'`;
}

/** For when Temporal may have lost their workflows. */
export async function wakeStartedRuns(queries: Queries): Promise<void> {
  const where = { finished_at: null, started_at: { not: null } };
  await queries.activityRun.updateMany({ where, data: { dispatch_at: new Date() } });
}
