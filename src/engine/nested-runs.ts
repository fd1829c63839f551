/** The runs that `definition.run` starts. The cause of each is the step that waits for it. */

import type { Queries } from "../store/database.ts";
import type { Run } from "./runs.ts";
import { WAITS_FOR_PERSON } from "./waits.ts";
import { wakeRunsOf } from "./wake.ts";

const BY_STEP = "step ";

export function causeIdOfStep(stepId: string): string {
  return BY_STEP + stepId;
}

export async function childOfStep(queries: Queries, stepId: string): Promise<Run | undefined> {
  const [child] = await queries.$queryRaw<Run[]>`
    SELECT child.* FROM nested_runs JOIN activity_runs child ON child.id = child_id
    WHERE step_id = ${stepId} ORDER BY child.seq LIMIT 1`;
  return child;
}

/** The runs whose failure made a step of this one fail. */
export async function failedChildren(queries: Queries, runId: string): Promise<string[]> {
  const rows = await queries.$queryRaw<{ child_id: string }[]>`
    SELECT child_id FROM nested_runs WHERE run_id = ${runId} AND step_status = 'failed'`;
  return rows.map((row) => row.child_id);
}

/** Cancels the runs that nobody waits for any more. Each passes that on to its own when it wakes. */
export async function cancelChildren(queries: Queries, runId: string): Promise<void> {
  await queries.$executeRaw`
    UPDATE activity_runs
    SET cancelled = true, paused = false, rollback_choice = coalesce(rollback_choice, 'keep'),
        dispatch_at = ${new Date()}, ready = true
    WHERE id IN (SELECT child_id FROM nested_runs WHERE run_id = ${runId} AND step_status = 'cancelled')
      AND finished_at IS NULL AND NOT cancelled`;
}

/**
 * Tells the step that waits for this run, if any, that it has ended. An attempt that is under way may have looked just
 * before, so it is replaced. Call it outside the child's transaction: cancelling locks the two runs the other way round.
 */
export async function wakeParent(queries: Queries, { cause_id }: Pick<Run, "cause_id">): Promise<void> {
  if (!cause_id.startsWith(BY_STEP)) return;
  const steps = await queries.ledgerStep.updateManyAndReturn({
    where: { id: cause_id.slice(BY_STEP.length), status: { in: ["pending", "sending"] } },
    data: { status: "pending", not_before: null, lease_until: null },
    select: { run_id: true },
  });
  await wakeRunsOf(queries, steps);
}

/** Whether the run, or one that it waits for, stands still until somebody acts. */
export async function waitsForPerson(queries: Queries, runId: string): Promise<boolean> {
  const rows = await queries.$queryRaw<unknown[]>`
    WITH RECURSIVE family(id) AS (
      SELECT ${runId}::text
      UNION SELECT child_id FROM nested_runs JOIN family ON run_id = family.id WHERE step_status = 'pending')
    SELECT id FROM family JOIN activity_runs USING (id)
    WHERE finished_at IS NULL AND wait_kind = ANY(${WAITS_FOR_PERSON}::text[]) LIMIT 1`;
  return rows.length > 0;
}
