/** The transitions that an operator asks for. Each is a change in Postgres, after which a worker takes the run up. */
import { type ChangeReport, type Obstacle, unchanged } from "../common/change.ts";
import { counted } from "../common/counted.ts";
import { groupBy } from "../common/group-by.ts";
import type { Database, Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import { decideTasks, followPauses } from "./approvals.ts";
import { cancelChildren } from "./nested-runs.ts";
import { pauseHolding } from "./pauses.ts";
import { isUnconfirmed, isUndoing, obstacleTo, type RunControl, retriable, undecidedSteps } from "./prospects.ts";
import { getRun, lockingRuns, type Run, withRunLocked } from "./runs.ts";
import { isCleanup, isOpen, type Step, stepsOfRun } from "./steps.ts";
import { wakeRuns, wakeRunsOf } from "./wake.ts";

const ABANDONED = "Abandoned with a write whose outcome is unknown. The tracker may have it.";

interface Transition {
  control: RunControl;
  /** The person who asks for it. */
  by: string | undefined;
  /** By default the control's own. */
  obstacle?(run: Run, steps: Step[]): Obstacle | null;
  apply(tx: Queries, run: Run, steps: Step[]): Promise<Applied>;
}

interface Applied extends Omit<ChangeReport, "changed"> {
  data: Prisma.ActivityRunUpdateManyMutationInput;
  /** The failure that the transition puts an end to. */
  ends?: { since: Date | null; trouble: string | null };
}

/** Changes a run under its lock, notes who did, and wakes it. */
function changeRun(db: Database, id: string, transition: Transition): Promise<ChangeReport> {
  const { control, by, apply, obstacle = (run, steps) => obstacleTo(control, run, steps) } = transition;
  return withRunLocked(db, id, async (tx, run) => {
    const steps = await stepsOfRun(tx, id);
    const found = obstacle(run, steps);
    if (found) return unchanged(found);
    const { data, ends, ...said } = await apply(tx, run, steps);
    await tx.activityRun.updateMany({ where: { id }, data });
    await tx.runDecision.createMany({
      data: { run_id: id, control, decided_by: by, message: said.message, decided_at: new Date(), ...ends },
    });
    if (data.paused !== undefined) await followPauses(tx, id);
    // A burst that is still open keeps its time, unless it is being cancelled.
    if (run.burst_key === null || data.cancelled) await wakeRuns(tx, [id]);
    return { changed: [id], ...said };
  });
}

/**
 * Tries again the failed steps, the rules that could not be evaluated, and whatever sleeps after some trouble. What is
 * done is not redone.
 */
export function retry(db: Database, id: string, by: string): Promise<ChangeReport> {
  return changeRun(db, id, {
    control: "retry",
    by,
    async apply(tx, run, steps) {
      const { revived, rules, sleeping } = retriable(run, steps);
      const idsOf = (some: Step[]): { in: string[] } => ({ in: some.map((step) => step.id) });
      await tx.ledgerStep.updateMany({ where: { id: idsOf(sleeping), status: "pending" }, data: { not_before: null } });
      await tx.ledgerStep.updateMany({
        where: { id: idsOf(revived) },
        data: {
          status: "pending",
          error: null,
          code: null,
          started_at: null,
          finished_at: null,
          not_before: null,
          waiting_since: null,
        },
      });
      const failed = revived.filter((step) => step.status === "failed");
      const [first] = failed;
      const parts = [
        first && counted(failed.length, "failed step"),
        rules.length > 0 && `${counted(rules.length, "rule")} that could not be evaluated`,
        sleeping.length > 0 && `${counted(sleeping.length, "step")} that waited for another try`,
      ];
      return {
        data:
          revived.length + rules.length === 0
            ? { replan_at: run.replan_at && new Date() }
            : { undecided: rules, replan_at: rules.length > 0 ? new Date() : null, rollback_choice: null },
        message: `${parts.filter(Boolean).join(" and ") || "Planning the run"} will be tried again.`,
        ends: first
          ? { since: first.finished_at, trouble: first.error }
          : { since: run.finished_at, trouble: run.error },
        warning: revived.some(isCleanup) ? undefined : await pauseHolding(tx, [id]),
      };
    },
  });
}

export interface CancelOptions {
  by?: string;
  /** Also ends the steps that have sent a write and do not know what became of it. */
  abandon?: boolean;
  /** With `abandon`: leaves a run alone that has no such step. */
  onlyIfUnconfirmed?: boolean;
  /** A run that is cancelled already is left to its cleanup. */
  keepCleanup?: boolean;
  /** For one of many runs: a request that is in flight ends by itself. */
  gently?: boolean;
}

/**
 * Stops the steps that have sent nothing, and a running command. Asked again, it also stops the cleanup.
 * `unconfirmed_writes` counts the steps that have sent something: they were abandoned, or else go on to learn the outcome.
 */
export async function cancel(
  db: Database,
  id: string,
  { by, abandon, onlyIfUnconfirmed, keepCleanup, gently }: CancelOptions = {},
): Promise<ChangeReport & { unconfirmed_writes: number }> {
  let unknown = 0;
  const change = await changeRun(db, id, {
    control: abandon ? "abandon" : "cancel",
    by,
    obstacle(run, steps) {
      unknown = steps.filter(isUnconfirmed).length;
      if (onlyIfUnconfirmed) return obstacleTo("abandon", run, steps);
      if (abandon && unknown > 0) return null;
      return obstacleTo("cancel", run, keepCleanup || abandon ? [] : steps);
    },
    async apply(tx, run, steps) {
      const data = abandon
        ? { status: "cancelled", error: ABANDONED, finished_at: new Date(), sent: null, wait_kind: null }
        : { not_before: null };
      const status = { in: gently ? ["pending"] : ["pending", "sending"] };
      const where = { run_id: id, status, sent: { not: null }, tracker: { not: "" } };
      unknown = (await tx.ledgerStep.updateMany({ where, data })).count;
      if (abandon) await keepMadeIssues(tx, id);
      const all = run.cancelled && !abandon;
      await cancelSteps(tx, id, all ? "all" : "keep cleanup");
      const wereOpen = steps.filter((step) => isOpen(step) && !step.sent).map((step) => step.id);
      const dropped = await tx.ledgerStep.count({ where: { id: { in: wereOpen }, status: "cancelled" } });
      const cleanup = !all && steps.some((step) => isOpen(step) && isCleanup(step));
      return {
        data: { cancelled: true, paused: false, throttled_until: null, rollback_choice: run.rollback_choice ?? "keep" },
        message: [
          all ? "Stopped the cleanup of the run." : "Cancelled the run.",
          dropped > 0 && `${counted(dropped, "step")} will not run.`,
          cleanup && "Its cleanup is not stopped.",
          abandon && unknown > 0 && `Gave up ${counted(unknown, "write")} whose outcome is unknown.`,
        ]
          .filter(Boolean)
          .join(" "),
      };
    },
  });
  const warning = abandon
    ? "The tracker may have what it sent: look there before you run it again."
    : "It stays open until it knows what became of a write that it has sent, which a REST tracker cannot tell. `cancel --abandon` gives that up.";
  return {
    ...change,
    unconfirmed_writes: unknown,
    warning: unknown > 0 && (!abandon || change.changed.length > 0) ? warning : undefined,
  };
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
export async function setPaused(db: Database, id: string, paused: boolean, by: string): Promise<ChangeReport> {
  const message = paused ? "Paused the run. It begins no further step until it is resumed." : "Resumed the run.";
  const apply: Transition["apply"] = async () => ({ data: { paused }, message });
  const change = await changeRun(db, id, { control: paused ? "pause" : "resume", by, apply });
  return { ...change, warning: paused ? undefined : await pauseHolding(db, [id]) };
}

/** Undoes the rules of a run that failed or were cancelled half-way, or with `keep` leaves their work as it is. */
export function chooseRollback(
  db: Database,
  id: string,
  choice: "compensate" | "keep",
  by: string,
): Promise<ChangeReport> {
  const keeps = choice === "keep";
  return changeRun(db, id, {
    control: keeps ? "keep" : "rollback",
    by,
    async apply(_tx, run, steps) {
      const paused = !keeps && run.paused ? "The run is paused, so that begins when it is resumed." : undefined;
      const finished = counted(undecidedSteps(run, steps).length, "finished step");
      const begun = keeps && isUndoing({ ...run, rollback_choice: choice }, steps);
      return {
        data: { rollback_choice: choice },
        message: keeps ? `The work of ${finished} is kept.` : `${finished} will be undone.`,
        warning: begun ? "The undoing that has begun for its other rules goes on." : paused,
      };
    },
  });
}

export function describeHeldDecision(verdict: "release" | "discard", count: number): string {
  return `${verdict === "release" ? "Released" : "Discarded"} ${counted(count, "held task")}.`;
}

/** Lets the held steps among these go ahead, or drops them. */
export function decideHeldSteps(
  db: Database,
  among: Prisma.LedgerStepWhereInput,
  verdict: "release" | "discard",
  by: string,
): Promise<Pick<Step, "id" | "run_id">[]> {
  return db.$transaction(async (tx) => {
    const select = { id: true, run_id: true, started_at: true, wait_detail: true };
    const held = await tx.ledgerStep.findMany({ where: { ...among, status: "held" }, select, orderBy: { seq: "asc" } });
    const runs = held.map((step) => step.run_id);
    await tx.$executeRaw(lockingRuns(Prisma.sql`${runs}::text[]`));
    const now = new Date();
    const change =
      verdict === "release"
        ? Prisma.sql`status = 'pending', admitted_at = ${now}, started_at = NULL`
        : Prisma.sql`status = 'discarded', finished_at = ${now}`;
    const decided = await tx.$queryRaw<Pick<Step, "id" | "run_id">[]>`
      UPDATE task_spawn_log SET ${change}, wait_kind = NULL
      WHERE id = ANY(${held.map((step) => step.id)}::text[]) AND status = 'held' RETURNING id, run_id`;
    const ids = new Set(decided.map((step) => step.id));
    const byRun = groupBy(
      held.filter((step) => ids.has(step.id)),
      (step) => step.run_id,
    );
    await tx.runDecision.createMany({
      data: [...byRun].map(([run_id, steps]) => ({
        run_id,
        control: verdict,
        decided_by: by,
        message: describeHeldDecision(verdict, steps.length),
        step_ids: steps.map((step) => step.id),
        since: steps[0]?.started_at,
        trouble: steps[0]?.wait_detail,
        decided_at: now,
      })),
    });
    await wakeRunsOf(tx, decided);
    return decided;
  });
}
