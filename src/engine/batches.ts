/** The transitions of a run into a batch, which is one workflow for many runs, and out of it. */
import type { Queries } from "../store/database.ts";
import { type DueRun, takenAt } from "./queue.ts";
import { wakeRuns } from "./wake.ts";

/**
 * Puts runs that were just taken into the batch, and fills it up to `size` with the next runs of their definitions, in
 * equal shares. None is taken out of its turn. Gives the ids of all, oldest first.
 */
export async function fillBatch(db: Queries, batchId: string, taken: DueRun[], size: number): Promise<string[]> {
  const now = new Date();
  const lineages = [...new Set(taken.map(({ lineage }) => lineage))];
  const share = Math.max(Math.floor((size - taken.length) / lineages.length), 0);
  const runs = await db.$queryRaw<{ id: string }[]>`
    WITH next AS (
      SELECT due.id FROM unnest(${lineages}::text[]) AS turn(lineage), LATERAL (
        SELECT id, bool_and(batchable) OVER (ORDER BY seq) AS follows FROM (
          SELECT id, seq, batchable FROM activity_runs
          WHERE ready AND priority = ${taken[0]?.priority} AND lineage = turn.lineage AND dispatch_at <= ${now}
          ORDER BY seq LIMIT ${share}) first) due
      WHERE follows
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
