/** Lets one step of a rule act on an issue only once, however many runs plan it. */
import { digest } from "../common/json.ts";
import { type Database, lock, type Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import type { Attempt } from "./attempt.ts";
import { OPEN_STATUSES, type Step } from "./steps.ts";

type Target = { repo: string; number: number; is_pull_request?: boolean };

/** False when the issue is claimed already. A claim is kept in the step's checkpoint. */
export async function claimIssue(db: Database, attempt: Attempt, issue: Target, outcome: string): Promise<boolean> {
  const { step } = attempt;
  // It has to learn what became of its request.
  if (step.sent) return true;
  return db.$transaction(async (tx) => {
    await lock(tx, `once ${digest([step.lineage, step.tracker, issue.repo.toLowerCase(), issue.number])}`);
    if (await isClaimed(tx, step, issue, outcome)) return false;
    await attempt.saveCheckpoint({ claimed: issue.number }, tx);
    return true;
  });
}

/** Whether the same step of another run has had this outcome there and was not undone, or is open and has claimed the issue. */
export async function isClaimed(
  queries: Queries,
  { id, lineage, rule_id, step_id, tracker }: Step,
  { repo, number, is_pull_request }: Target,
  outcome: string,
): Promise<boolean> {
  const isSame = Prisma.sql`
    (lineage, rule_id, step_id, tracker, direction) = (${lineage}, ${rule_id}, ${step_id}, ${tracker}, 'do')
    AND id <> ${id} AND lower(repo) = lower(${repo})
    AND coalesce((input->>'is_pull_request')::boolean = ${is_pull_request ?? null}::boolean, true)`;
  const others = await queries.$queryRaw<unknown[]>`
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
  return others.length > 0;
}
