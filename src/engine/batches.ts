/** The transitions of a run into a batch, which is one workflow for many runs, and out of it. */
import type { Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { DEFINITIONS_PER_TURN, type DueRun, takenAt } from "./queue.ts";
import { wakeRuns } from "./wake.ts";

/**
 * Puts runs that were just taken into the batch, and fills it up to `size` with the next plain runs of their priority, in
 * equal shares for their definitions and those whose turn follows. None overtakes an earlier run of its definition.
 * Gives the ids of all, oldest first.
 */
export async function fillBatch(
  db: Queries,
  batchId: string,
  taken: DueRun[],
  size: number,
  excluded: string[] = [],
): Promise<string[]> {
  const now = new Date();
  const room = Math.max(size - taken.length, 0);
  const due = Prisma.sql`ready AND priority = ${taken[0]?.priority} AND dispatch_at <= ${now}`;
  const runs = await db.$queryRaw<{ id: string }[]>`
    WITH RECURSIVE later(lineage) AS (
      SELECT min(lineage) FROM activity_runs WHERE ${due} AND lineage >= ${taken[0]?.lineage}
      UNION ALL
      SELECT (SELECT min(lineage) FROM activity_runs WHERE ${due} AND lineage > later.lineage) FROM later WHERE lineage IS NOT NULL
    ), turns AS (
      SELECT lineage FROM later WHERE lineage IS NOT NULL AND lineage <> ALL(${excluded}::text[]) LIMIT ${DEFINITIONS_PER_TURN}
    ), next AS (
      SELECT id FROM turns, LATERAL (
        SELECT id, row_number() OVER by_age AS place, bool_and(batchable) OVER by_age AS follows FROM (
          SELECT id, seq, batchable FROM activity_runs WHERE ${due} AND lineage = turns.lineage ORDER BY seq LIMIT ${room}) first
        WINDOW by_age AS (ORDER BY seq)) due
      WHERE follows ORDER BY place, lineage LIMIT ${room}
    ), joined AS (
      UPDATE activity_runs
      SET batchable = true, batch_id = ${batchId}, ${takenAt(now)}
      WHERE id = ANY(ARRAY(
        SELECT id FROM activity_runs WHERE id = ANY(ARRAY(SELECT id FROM next)) AND dispatch_at <= ${now} AND batchable
        FOR NO KEY UPDATE SKIP LOCKED) || ARRAY(
        SELECT id FROM activity_runs WHERE id = ANY(${taken.map(({ id }) => id)}::text[]) AND NOT ready AND finished_at IS NULL
        FOR NO KEY UPDATE SKIP LOCKED))
      RETURNING id, seq
    )
    SELECT id FROM joined ORDER BY seq`;
  return runs.map(({ id }) => id);
}

/** Has a dispatcher give the run a workflow of its own, at once. */
export async function leaveBatch(queries: Queries, id: string, batch_id: string): Promise<void> {
  const data = { batchable: false, dispatch_at: new Date(), ready: true };
  await queries.activityRun.updateMany({ where: { id, batch_id, finished_at: null }, data });
}

/** A run that was woken during its pass has been given a workflow of its own, which has to learn that the run is over. */
export async function wakeLeavers(queries: Queries, finished: string[]): Promise<void> {
  const left = await queries.activityRun.findMany({
    where: { id: { in: finished }, batch_id: null },
    select: { id: true },
  });
  await wakeRuns(
    queries,
    left.map(({ id }) => id),
  );
}
