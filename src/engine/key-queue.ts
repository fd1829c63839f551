/** Writes to one key take turns, oldest cause first. */

import { setTimeout as sleep } from "node:timers/promises";
import { actionNames } from "../actions/registry.ts";
import { inMs } from "../common/backoff.ts";
import type { Queries } from "../store/database.ts";
import type { IssueKey } from "../store/generated/client.ts";
import type { Attempt } from "./attempt.ts";
import { StepWait } from "./step-errors.ts";
import { isCleanup } from "./steps.ts";
import { wakeRunsOf } from "./wake.ts";

/** How long a step stays in its worker while the one before it is visibly at work. */
const STAY_MS = 5000;
const POLL_MS = 40;
/** How long an earlier run of the definition gets to show whether it writes to the key. */
const PLANNING_MS = 60_000;
/** An earlier run that has had this long to be planned is late. */
const LATE_MS = 1000;
const UNTHROTTLED = actionNames((action) => action.skipsThrottle);

type Ahead = { asleep: boolean; late_run: string | null };

/**
 * Waits for the step's turn at its key, and gives what is known of the key. The step holds it until it is released.
 * `hurry` is told of each earlier run whose plan is late.
 */
export async function holdKey(attempt: Attempt, causeOrder: bigint, hurry: (runId: string) => void): Promise<IssueKey> {
  const { db } = attempt.ledger;
  const { id, key_id } = attempt.step;
  const giveUpAt = Date.now() + STAY_MS;
  for (;;) {
    const ahead = await whoIsAhead(attempt, causeOrder);
    if (ahead.length === 0) {
      const [key] = await db.$queryRaw<IssueKey[]>`
        INSERT INTO issue_keys (id, held_by) VALUES (${key_id}, ${id})
        ON CONFLICT (id) DO UPDATE SET held_by = ${id} WHERE coalesce(issue_keys.held_by = ${id}, true)
        RETURNING *`;
      if (key) return key;
    }
    for (const { late_run } of ahead) if (late_run) hurry(late_run);
    if (ahead[0]?.asleep || Date.now() > giveUpAt) {
      throw new StepWait({ kind: "key", key: key_id }, undefined, () => isFree(attempt, causeOrder));
    }
    // Dozens of steps may wait for one key, so those further back ask less often.
    await sleep(POLL_MS * Math.max(ahead.length / 2, 1));
    await attempt.renew();
  }
}

async function isFree(attempt: Attempt, causeOrder: bigint): Promise<boolean> {
  const { ledger, step } = attempt;
  if ((await whoIsAhead(attempt, causeOrder)).length > 0) return false;
  const key = await ledger.db.issueKey.findUnique({ where: { id: step.key_id ?? "" } });
  return !key?.held_by;
}

/**
 * Those with an older cause: steps that could run now, and runs that are still being planned. Without this, causes
 * that arrive together would overtake each other, and the overtaken ones would count as out of date. A cleanup does
 * not wait for the end of a pause.
 */
function whoIsAhead({ ledger, step }: Attempt, causeOrder: bigint): Promise<Ahead[]> {
  const now = new Date();
  return ledger.db.$queryRaw<Ahead[]>`
    SELECT asleep, late_run FROM (
      SELECT coalesce(other.not_before > ${now}, false) OR other.run_id = ${step.run_id} AS asleep, NULL AS late_run
      FROM task_spawn_log other JOIN activity_runs run ON run.id = other.run_id
      WHERE other.key_id = ${step.key_id} AND other.status IN ('pending', 'sending') AND other.leads AND NOT run.paused
        AND (${!isCleanup(step)} OR other.wait_kind IS DISTINCT FROM 'resume')
        AND other.key_order <= ${step.key_order}
        AND (other.key_order, run.cause_order, other.seq) < (${step.key_order}, ${causeOrder}, ${step.seq})
        AND (other.action = ANY(${UNTHROTTLED}) OR coalesce(run.throttled_until <= ${now}, true))
      UNION ALL
      SELECT false, CASE WHEN started_at < ${inMs(-LATE_MS)} AND plan_fault IS NULL THEN id END FROM activity_runs
      WHERE lineage = ${step.lineage} AND cause_order < ${causeOrder}
        AND planned_at IS NULL AND started_at > ${inMs(-PLANNING_MS)}
    ) ahead
    WHERE NOT EXISTS (SELECT FROM issue_keys WHERE id = ${step.key_id} AND held_by = ${step.id})
    LIMIT 8`;
}

/** Wakes the next step in a key's line, if it went to sleep. */
export async function wakeNextInLine(queries: Queries, keyId: string): Promise<void> {
  const woken = await queries.$queryRaw<{ run_id: string }[]>`
    UPDATE task_spawn_log SET not_before = NULL
    WHERE not_before IS NOT NULL AND status = 'pending' AND wait_kind = 'key' AND id = (
      SELECT step.id FROM task_spawn_log step JOIN activity_runs run ON run.id = step.run_id
      WHERE key_id = ${keyId} AND step.status IN ('pending', 'sending') AND not_before IS NOT NULL
      ORDER BY key_order, run.cause_order, step.seq LIMIT 1)
    RETURNING run_id`;
  await wakeRunsOf(queries, woken);
}
