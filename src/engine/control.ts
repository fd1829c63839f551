/** The transitions that an operator asks for. Each is a change in Postgres, after which a worker takes the run up. */
import { UserError } from "../common/errors.ts";
import { isError } from "../language/plan.ts";
import type { Database, Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { decideTasks, followPauses } from "./approvals.ts";
import { groupsOf } from "./moves.ts";
import { cancelChildren } from "./nested-runs.ts";
import { getRun, lockingRuns, type Run, requireUnpruned, withRunLocked } from "./runs.ts";
import { type Step, stepsOfRun } from "./steps.ts";
import { WAITS_AFTER_TROUBLE } from "./waits.ts";
import { wakeRuns, wakeRunsOf } from "./wake.ts";

const ABANDONED = "Abandoned with a write whose outcome is unknown. The tracker may have it.";

/** Changes a run under its lock, and wakes it. */
function changeRun(
  db: Database,
  id: string,
  change: (tx: Queries, run: Run) => Promise<Prisma.ActivityRunUpdateManyMutationInput>,
): Promise<void> {
  return withRunLocked(db, id, async (tx, run) => {
    requireUnpruned(run);
    const data = await change(tx, run);
    await tx.activityRun.updateMany({ where: { id }, data });
    if (data.paused !== undefined) await followPauses(tx, id);
    // A burst that is still open keeps its time, unless it is being cancelled.
    if (run.burst_key === null || data.cancelled) await wakeRuns(tx, [id]);
  });
}

function requireOpen(run: Run): void {
  if (run.finished_at) throw new UserError(`The run ${run.id} has ended already: it is ${run.status}.`, "conflict");
}

/**
 * Tries again the failed steps, the rules that could not be evaluated, and whatever sleeps after some trouble. What is
 * done is not redone.
 */
export function retry(db: Database, id: string): Promise<void> {
  return changeRun(db, id, async (tx, run) => {
    const revived = groupsOf(await stepsOfRun(tx, id)).flatMap((group) => {
      // Once undoing has begun, only that can go on.
      const direction = group.some((step) => step.direction === "undo") ? "undo" : "do";
      const steps = group.filter((step) => step.direction === direction);
      if (!steps.some((step) => step.status === "failed")) return [];
      return steps.filter(({ status }) => status === "failed" || status === "not_run");
    });
    const undecided = run.outcomes.filter(isError).map((outcome) => outcome.rule);
    const mayRevive = !run.cancelled || revived.some((step) => step.direction === "undo");
    const woken = await tx.ledgerStep.updateMany({
      where: { run_id: id, status: "pending", wait_kind: { in: WAITS_AFTER_TROUBLE } },
      data: { not_before: null },
    });
    if (!mayRevive || revived.length + undecided.length === 0) {
      if (woken.count > 0 || run.plan_fault !== null) return { replan_at: run.replan_at && new Date() };
      throw new UserError(`The run ${id} is ${run.status}, and has nothing that can be retried.`, "conflict");
    }
    await tx.ledgerStep.updateMany({
      where: { id: { in: revived.map((step) => step.id) } },
      data: { status: "pending", error: null, code: null, finished_at: null, not_before: null, waiting_since: null },
    });
    return { undecided, replan_at: undecided.length > 0 ? new Date() : null, rollback_choice: null };
  });
}

export interface CancelOptions {
  /** Also ends the steps that have sent a write and do not know what became of it. */
  abandon?: boolean;
  /** For one of many runs: a request that is in flight ends by itself, and a cleanup that has begun goes on. */
  gently?: boolean;
}

/**
 * Stops the steps that have sent nothing, and a running command. Asked again, it also stops the cleanup. Gives the
 * number of steps that have sent something: they were abandoned, or else they go on to learn the outcome.
 */
export async function cancel(db: Database, id: string, { abandon, gently }: CancelOptions = {}): Promise<number> {
  let unknown = 0;
  await changeRun(db, id, async (tx, run) => {
    requireOpen(run);
    if (run.cancelled && gently && !abandon) throw new UserError(`The run ${id} is cancelled already.`, "conflict");
    const data = abandon
      ? { status: "cancelled", error: ABANDONED, finished_at: new Date(), sent: null, wait_kind: null }
      : { not_before: null };
    const status = { in: gently ? ["pending"] : ["pending", "sending"] };
    const where = { run_id: id, status, sent: { not: null }, tracker: { not: "" } };
    unknown = (await tx.ledgerStep.updateMany({ where, data })).count;
    if (abandon) await keepMadeIssues(tx, id);
    await cancelSteps(tx, id, run.cancelled && !abandon ? "all" : "keep cleanup");
    return { cancelled: true, paused: false, throttled_until: null, rollback_choice: run.rollback_choice ?? "keep" };
  });
  return unknown;
}

/** An abandoned step may have opened its issue and been stopped at a later write. That issue is a task, and its key's. */
async function keepMadeIssues(tx: Queries, runId: string): Promise<void> {
  await tx.$executeRaw`
    WITH made AS (
      UPDATE task_spawn_log step SET issue_number = write.issue_number, issue_url = result->>'url', issue_state = 'open'
      FROM tracker_writes write
      WHERE run_id = ${runId} AND status = 'cancelled' AND issue_state IS NULL
        AND write.step_id = step.id AND kind = 'opened' AND result IS NOT NULL
      RETURNING step.id, key_id, write.issue_number, result->>'created_at' AS created_at)
    UPDATE issue_keys SET state = 'open', count = 1, task_id = made.id, issue_repo = NULL,
      issue_number = made.issue_number, issue_created_at = made.created_at
    FROM made WHERE issue_keys.id = key_id AND held_by = made.id`;
}

/** Cancels a run if none of its steps has done anything or is at work, and says whether it has. */
export async function cancelUnlessBegun(tx: Queries, id: string): Promise<boolean> {
  const run = await getRun(tx, id, { lock: true });
  // A worker claims a step without its run's lock.
  const steps = await tx.$queryRaw<Pick<Step, "status" | "sent">[]>`
    SELECT status, sent FROM task_spawn_log WHERE run_id = ${id} FOR NO KEY UPDATE`;
  const begun = steps.some(({ status, sent }) => sent || status === "sending" || status === "done");
  if (run.finished_at || begun) return false;
  await cancelSteps(tx, id, "all");
  await tx.activityRun.updateMany({ where: { id }, data: { cancelled: true, paused: false, throttled_until: null } });
  await wakeRuns(tx, [id]);
  return true;
}

/**
 * Cancels the steps of a run that have sent nothing, and frees the keys of all its cancelled steps. Cleanup is the
 * `always` steps and the undoing. The caller holds the run's lock.
 */
export async function cancelSteps(tx: Queries, runId: string, what: "keep cleanup" | "all"): Promise<void> {
  await decideTasks(tx, { approval: { run_id: runId } }, { status: "cancelled" });
  await tx.$executeRaw`
    UPDATE task_spawn_log SET status = 'cancelled', finished_at = ${new Date()}, wait_kind = NULL
    WHERE run_id = ${runId} AND status IN ('pending', 'held', 'waiting_for_approval') AND sent IS NULL
      AND (${what === "all"} OR status <> 'pending' OR direction = 'do' AND phase <> 'always')`;
  await tx.$executeRaw`
    UPDATE issue_keys SET held_by = NULL FROM task_spawn_log step
    WHERE run_id = ${runId} AND status = 'cancelled' AND issue_keys.id = key_id AND held_by = step.id`;
  await cancelChildren(tx, runId);
}

/** A paused run finishes a step that is half done, and sends nothing else. */
export function setPaused(db: Database, id: string, paused: boolean): Promise<void> {
  return changeRun(db, id, async (_tx, run) => {
    requireOpen(run);
    return { paused };
  });
}

/** Undoes the rules of a run that failed or were cancelled half-way, or with `keep` leaves their work as it is. */
export function chooseRollback(db: Database, id: string, choice: "compensate" | "keep"): Promise<void> {
  return changeRun(db, id, async (_tx, run) => {
    const ended = run.status === "failed" || run.status === "cancelled";
    if (run.status === "rolling_back" || (ended && choice === "compensate")) return { rollback_choice: choice };
    throw new UserError(`The run ${id} is ${run.status}, so there is no rollback to decide.`, "conflict");
  });
}

/** Lets the held steps among these go ahead, or drops them. */
export function decideHeldSteps(
  db: Database,
  among: Prisma.LedgerStepWhereInput,
  verdict: "release" | "discard",
): Promise<Pick<Step, "run_id">[]> {
  return db.$transaction(async (tx) => {
    const select = { id: true, run_id: true };
    const held = await tx.ledgerStep.findMany({ where: { ...among, status: "held" }, select });
    const runs = held.map((step) => step.run_id);
    await tx.$executeRaw(lockingRuns(Prisma.sql`${runs}::text[]`));
    const now = new Date();
    const change =
      verdict === "release"
        ? Prisma.sql`status = 'pending', admitted_at = ${now}`
        : Prisma.sql`status = 'discarded', finished_at = ${now}`;
    const decided = await tx.$queryRaw<Pick<Step, "run_id">[]>`
      UPDATE task_spawn_log SET ${change}, wait_kind = NULL
      WHERE id = ANY(${held.map((step) => step.id)}::text[]) AND status = 'held' RETURNING run_id`;
    await wakeRunsOf(tx, decided);
    return decided;
  });
}
