/** Approvals as rows. A task waits until it is decided once; its steps in the ledger follow that decision. */
import type { Queries } from "./database.ts";
import type { ApprovalTask, Prisma } from "./generated/client.ts";
import type { StepStatus } from "./steps.ts";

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
        finished_at = ${status === "approved" ? null : now}, not_before = NULL, waiting_for = NULL
    WHERE id = ANY(${tasks.flatMap((task) => task.step_ids)}::text[]) AND status = 'waiting_for_approval'`;
  await tx.$executeRaw`
    UPDATE approvals SET status = (
      SELECT status FROM approval_tasks WHERE approval_id = approvals.id
      ORDER BY array_position(${[...APPROVAL_STATUSES]}::text[], status) LIMIT 1)
    WHERE id = ANY(${tasks.map((task) => task.approval_id)}::text[])`;
  return tasks.map((task) => task.id);
}

export async function expireApprovals(tx: Queries, runId: string): Promise<void> {
  await decideTasks(tx, { approval: { run_id: runId, expires_at: { lte: new Date() } } }, { status: "expired" });
}
