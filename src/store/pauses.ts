/**
 * A definition's pause holds the work that it has open. Queued runs leave the queue here, so that a backlog costs
 * nothing meanwhile. Any other run finds out at its next step.
 */
import { definitionOfLineage, type StoredCatalogue } from "./catalogue.ts";
import type { Queries } from "./database.ts";
import { wakeRuns } from "./runs.ts";

/** Completes "waiting for …". */
export const FOR_RESUME = "an operator to resume its definition";

/** An operator's pause also holds once the file is gone. `newest` spares an active definition the query. */
export async function isPaused(queries: Queries, newest: StoredCatalogue, lineage: string): Promise<boolean> {
  if (definitionOfLineage(newest, lineage)?.status === "active") return false;
  return !(await isResumed(queries, lineage));
}

/** The lock waits for a resume that is under way, which may have looked for the sleeping steps already. */
export async function isResumed(queries: Queries, lineage: string): Promise<boolean> {
  const pauses = await queries.$queryRaw<unknown[]>`
    SELECT id FROM activity_definitions
    WHERE lineage = ${lineage} AND (status = 'paused' OR paused_by IS NOT NULL) FOR SHARE`;
  return pauses.length === 0;
}

/** An open burst keeps its time, and a run that is queued with its plan may be a cleanup. */
export async function holdQueuedRuns(tx: Queries, lineages: string[]): Promise<void> {
  if (lineages.length === 0) return;
  await tx.$executeRaw`
    UPDATE activity_runs SET dispatch_at = NULL, ready = false, waiting_for = ${FOR_RESUME} WHERE id = ANY(ARRAY(
      SELECT id FROM activity_runs
      WHERE lineage = ANY(${lineages}::text[]) AND status = 'pending' AND dispatch_at IS NOT NULL
        AND started_at IS NULL AND planned_at IS NULL AND burst_key IS NULL AND NOT cancelled
      ORDER BY seq + 0 FOR NO KEY UPDATE))`;
}

/** Lets whatever waits for these definitions go on. */
export async function resumeRuns(tx: Queries, lineages: string[]): Promise<void> {
  const rows = await tx.$queryRaw<{ id: string }[]>`
    SELECT id FROM activity_runs
    WHERE lineage = ANY(${lineages}::text[]) AND status = 'pending' AND waiting_for = ${FOR_RESUME}
    UNION SELECT run_id FROM task_spawn_log
    WHERE lineage = ANY(${lineages}::text[]) AND status = 'pending' AND waiting_for = ${FOR_RESUME}`;
  if (rows.length === 0) return;
  const ids = rows.map((row) => row.id);
  await wakeRuns(tx, ids);
  await tx.$executeRaw`
    UPDATE activity_runs SET waiting_for = NULL WHERE id = ANY(${ids}::text[]) AND waiting_for = ${FOR_RESUME}`;
  await tx.$executeRaw`
    UPDATE task_spawn_log SET not_before = NULL, waiting_since = NULL, waiting_for = NULL
    WHERE run_id = ANY(${ids}::text[]) AND status = 'pending' AND waiting_for = ${FOR_RESUME}`;
}
