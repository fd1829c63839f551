/** Approvals as rows. A task waits until it is decided once; its steps in the ledger follow that decision. */

import { digest } from "../common/json.ts";
import type { Queries } from "../store/database.ts";
import { type Approval, type ApprovalTask, Prisma } from "../store/generated/client.ts";
import { DEFINITION_IS_PAUSED } from "./pauses.ts";
import type { StepStatus } from "./steps.ts";
import { wakeRuns } from "./wake.ts";

/** An approval has the first of these that any of its tasks has. */
export const APPROVAL_STATUSES = ["pending", "approved", "rejected", "expired", "cancelled", "outdated"] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

const STEP_STATUS = {
  approved: "pending",
  rejected: "rejected",
  expired: "expired",
  cancelled: "cancelled",
  outdated: "cancelled",
} as const satisfies Record<string, StepStatus>;

type Decision = { status: keyof typeof STEP_STATUS } & Partial<
  Pick<ApprovalTask, "decided_by" | "token_id" | "reason">
>;

/** Decides those of the tasks that still wait, and gives their ids. The caller holds the lock of their run. */
export async function decideTasks(
  tx: Queries,
  where: Prisma.ApprovalTaskWhereInput,
  decision: Decision,
): Promise<string[]> {
  const now = new Date();
  const tasks = await tx.approvalTask.updateManyAndReturn({
    where: { ...where, status: "pending" },
    data: { ...decision, decided_at: now },
  });
  if (tasks.length === 0) return [];
  const { status } = decision;
  await tx.$executeRaw`
    UPDATE task_spawn_log
    SET status = ${STEP_STATUS[status]}, outcome = ${status === "outdated" ? "stale" : null},
        finished_at = ${status === "approved" ? null : now}, started_at = NULL, not_before = NULL, wait_kind = NULL
    WHERE id = ANY(${tasks.flatMap((task) => task.step_ids)}::text[]) AND status = 'waiting_for_approval'`;
  await tx.$executeRaw`
    UPDATE approvals SET status = (
      SELECT status FROM approval_tasks WHERE approval_id = approvals.id
      ORDER BY array_position(${[...APPROVAL_STATUSES]}::text[], status) LIMIT 1)
    WHERE id = ANY(${tasks.map((task) => task.approval_id)}::text[])`;
  return tasks.map((task) => task.id);
}

export interface ApprovalRequest {
  runId: string;
  /** The instruction whose model proposed the tasks. */
  instruction: string | null;
  expiresAt: Date;
  /** A task is approved as a whole. With `keyId`, a later `resolve` of that key makes it needless. */
  tasks: { stepIds: string[]; keyId: string | null }[];
}

/** Makes the steps wait for a person, and gives the approval's id. */
export async function openApproval(tx: Queries, request: ApprovalRequest): Promise<string> {
  const { runId: run_id, instruction, expiresAt: expires_at, tasks } = request;
  const stepIds = tasks.flatMap((task) => task.stepIds);
  const id = digest(["approval", stepIds]).slice(0, 16);
  await tx.$executeRaw`
    UPDATE task_spawn_log SET status = 'waiting_for_approval', wait_kind = 'approval' WHERE id = ANY(${stepIds}::text[])`;
  await tx.approval.create({ data: { id, run_id, instruction, expires_at }, select: { id: true } });
  await tx.approvalTask.createMany({
    data: tasks.map(({ stepIds: step_ids, keyId: key_id }, position) => {
      return { id: step_ids[0] ?? "", approval_id: id, position, step_ids, key_id };
    }),
  });
  await setTimers(tx, [run_id]);
  return id;
}

export async function expireApprovals(tx: Queries, run_id: string): Promise<void> {
  const approval = { run_id, paused_at: null, expires_at: { lte: new Date() } };
  await decideTasks(tx, { approval }, { status: "expired" });
  await setTimers(tx, [run_id]);
}

/** The approvals whose clock has to stop or to start again. One that has run out is left to expire. */
function outOfStepWithPause(now: Date): Prisma.Sql {
  return Prisma.sql`
    run.id = approvals.run_id AND approvals.status = 'pending' AND expires_at > coalesce(paused_at, ${now})
    AND (paused_at IS NOT NULL) <> (run.paused OR ${DEFINITION_IS_PAUSED})`;
}

/** Call it after a pause of this run, or of any definition, has begun or ended: an approval's time stands still in one. */
export async function followPauses(tx: Queries, runId?: string): Promise<void> {
  const rows = await tx.$queryRaw<{ run_id: string }[]>`
    SELECT run_id FROM approvals, activity_runs run
    WHERE ${outOfStepWithPause(new Date())} ${runId ? Prisma.sql`AND run_id = ${runId}` : Prisma.empty}`;
  if (rows.length === 0) return;
  const ids = rows.map((row) => row.run_id);
  await wakeRuns(tx, ids);
  await setTimers(tx, ids);
}

/** Gives the waiting steps of these runs the time at which their approval expires, or none during a pause. */
async function setTimers(tx: Queries, runIds: string[]): Promise<void> {
  const now = new Date();
  await tx.$executeRaw`
    UPDATE approvals
    SET paused_at = CASE WHEN paused_at IS NULL THEN ${now}::timestamptz END,
        expires_at = expires_at + coalesce(${now}::timestamptz - paused_at, interval '0')
    FROM activity_runs run WHERE run.id = ANY(${runIds}::text[]) AND ${outOfStepWithPause(now)}`;
  await tx.$executeRaw`
    UPDATE task_spawn_log step SET not_before = CASE WHEN paused_at IS NULL THEN expires_at END
    FROM approvals JOIN approval_tasks task ON task.approval_id = approvals.id, unnest(task.step_ids) AS member
    WHERE approvals.run_id = ANY(${runIds}::text[]) AND task.status = 'pending'
      AND step.id = member AND step.status = 'waiting_for_approval'`;
}

/** When it will expire if a pause ends now. */
export function expiryOf({ expires_at, paused_at }: Pick<Approval, "expires_at" | "paused_at">): Date {
  return new Date(expires_at.getTime() + (paused_at ? Date.now() - paused_at.getTime() : 0));
}
