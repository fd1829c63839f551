/** The caps that stop a runaway definition. They count what is really made or changed: a repeat or a `resolve` is free. */
import type { Governance } from "../../language/definition.ts";
import { HOUR } from "../../language/duration.ts";
import { lock } from "../../store/database.ts";
import { inMs } from "../../waits.ts";
import type { Attempt } from "./attempt.ts";

export type Caps = Pick<Governance, "max_tasks_per_run" | "max_tasks_per_hour">;

/** Ends an attempt, with the step kept for a person to release or discard. */
export class StepHeld extends Error {
  override readonly name = "StepHeld";
}

/** Counts the step against the caps, once, or throws StepHeld. */
export async function admit(attempt: Attempt, caps: Caps): Promise<void> {
  const { lineage, run_id, admitted_at } = attempt.step;
  if (admitted_at) return;
  await attempt.ledger.db.$transaction(async (tx) => {
    await lock(tx, `caps ${lineage}`);
    // Admissions are numbered, so the hour is full exactly when the one a whole cap ago is less than an hour old.
    const [counts] = await tx.$queryRaw<{ next: number; run_full: boolean; hour_full: boolean }[]>`
      SELECT next,
        (SELECT count(admitted_no) FROM task_spawn_log WHERE run_id = ${run_id}) >= ${caps.max_tasks_per_run}::bigint AS run_full,
        EXISTS (SELECT FROM task_spawn_log
                WHERE lineage = ${lineage} AND admitted_no = next - ${caps.max_tasks_per_hour}::bigint
                  AND admitted_at > ${inMs(-HOUR)}) AS hour_full
      FROM (SELECT coalesce(max(admitted_no), 0) + 1 AS next FROM task_spawn_log WHERE lineage = ${lineage}) latest`;
    if (counts?.run_full) throw new StepHeld(`max_tasks_per_run is ${caps.max_tasks_per_run}`);
    if (counts?.hour_full) throw new StepHeld(`max_tasks_per_hour is ${caps.max_tasks_per_hour}`);
    await attempt.update({ admitted_at: new Date(), admitted_no: counts?.next }, tx);
  });
}
