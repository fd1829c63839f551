/**
 * A definition's pause holds the work that it has open. Queued runs leave the queue here, so that a backlog costs
 * nothing meanwhile. Any other run finds out at its next step.
 */
import type { Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { wakeRuns, wakeSteps } from "./wake.ts";

/** An operator's pause also holds once the file is gone. */
const PAUSED_LINEAGES = Prisma.sql`
  SELECT lineage FROM activity_definitions WHERE (status = 'paused' OR paused_by IS NOT NULL)`;

/** For a query in which `run` is a row of the runs. */
export const DEFINITION_IS_PAUSED = Prisma.sql`run.lineage IN (${PAUSED_LINEAGES})`;

/** The lock waits for a resume that is under way, which may have looked for the sleeping steps already. */
export async function isResumed(queries: Queries, lineage: string): Promise<boolean> {
  const pauses = await queries.$queryRaw<unknown[]>`${PAUSED_LINEAGES} AND lineage = ${lineage} FOR SHARE`;
  return pauses.length === 0;
}

/** Takes runs out of the queue, except an open burst, which keeps its time, and a planned run, which may be a cleanup. */
export async function holdQueuedRuns(tx: Queries, lineages: string[]): Promise<void> {
  if (lineages.length === 0) return;
  await tx.$executeRaw`
    UPDATE activity_runs SET dispatch_at = NULL, ready = false, wait_kind = 'resume' WHERE id = ANY(ARRAY(
      SELECT id FROM activity_runs
      WHERE lineage = ANY(${lineages}::text[]) AND status = 'pending' AND dispatch_at IS NOT NULL
        AND started_at IS NULL AND planned_at IS NULL AND burst_key IS NULL AND NOT cancelled
      ORDER BY seq + 0 FOR NO KEY UPDATE))`;
}

/** Lets whatever waits for these definitions go on. */
export async function resumeRuns(tx: Queries, lineages: string[]): Promise<void> {
  const held = await tx.$queryRaw<{ id: string }[]>`
    SELECT id FROM activity_runs WHERE lineage = ANY(${lineages}::text[]) AND status = 'pending' AND wait_kind = 'resume'`;
  const ids = held.map((run) => run.id);
  await wakeRuns(tx, ids, "resume");
  await wakeSteps(tx, "resume", lineages);
}

/** Says so if a pause keeps any of these runs from beginning a step. */
export async function pauseHolding(queries: Queries, runIds: string[]): Promise<string | undefined> {
  const [held] = await queries.$queryRaw<{ id: string; definition_id: string; paused: boolean }[]>`
    SELECT id, definition_id, paused FROM activity_runs run
    WHERE id = ANY(${runIds}::text[]) AND (paused OR ${DEFINITION_IS_PAUSED}) LIMIT 1`;
  if (!held) return undefined;
  const what = held.paused ? `The run ${held.id}` : `The definition ${held.definition_id}`;
  return `${what} is paused, so no step begins until it is resumed.`;
}
