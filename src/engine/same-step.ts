/** Lets one step of a rule act on an issue only once, however many runs plan it. */
import { digest } from "../common/json.ts";
import { type Database, lock } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import type { Attempt } from "./attempt.ts";
import { OPEN_STATUSES } from "./steps.ts";

/**
 * False when the same step of another run has had this outcome there and was not undone, or is open and has claimed
 * the issue. A claim is kept in the step's checkpoint.
 */
export async function claimIssue(
  db: Database,
  attempt: Attempt,
  { repo, number, is_pull_request }: { repo: string; number: number; is_pull_request?: boolean },
  outcome: string,
): Promise<boolean> {
  const { id, lineage, rule_id, step_id, tracker, sent } = attempt.step;
  // It has to learn what became of its request.
  if (sent) return true;
  const isSame = Prisma.sql`
    (lineage, rule_id, step_id, tracker, direction) = (${lineage}, ${rule_id}, ${step_id}, ${tracker}, 'do')
    AND id <> ${id} AND lower(repo) = lower(${repo})
    AND coalesce((input->>'is_pull_request')::boolean = ${is_pull_request ?? null}::boolean, true)`;
  return db.$transaction(async (tx) => {
    await lock(tx, `once ${digest([lineage, tracker, repo.toLowerCase(), number])}`);
    const others = await tx.$queryRaw<unknown[]>`
      SELECT 1 FROM task_spawn_log other
      WHERE ${isSame} AND issue_number = ${number} AND outcome = ${outcome} AND NOT EXISTS (
        SELECT FROM task_spawn_log
        WHERE (run_id, rule_id, item, step_id) = (other.run_id, other.rule_id, other.item, other.step_id)
          AND direction = 'undo' AND status = 'done')
      UNION ALL
      SELECT 1 FROM task_spawn_log
      WHERE ${isSame} AND status <> 'done' AND status = ANY(${[...OPEN_STATUSES]})
        AND checkpoint->>'claimed' = ${String(number)}
      LIMIT 1`;
    if (others.length === 0) await attempt.saveCheckpoint({ claimed: number }, tx);
    return others.length === 0;
  });
}
