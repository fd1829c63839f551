/** The rows of the ledger. */

import type { Phase, Rollback, Step as WrittenStep } from "../language/definition.ts";
import { digest, type JsonObject } from "../language/json.ts";
import type { PlannedStep } from "../language/plan.ts";
import { decideTasks } from "./approvals.ts";
import type { Queries } from "./database.ts";
import { type LedgerStep, Prisma } from "./generated/client.ts";
import { cancelChildren } from "./nested-runs.ts";
import { lockingRuns } from "./runs.ts";

const OPEN_STATUSES = ["pending", "sending", "held", "waiting_for_approval"] as const;
/** A person, or the passing of time, decided against the step. */
const DROPPED_STATUSES = ["discarded", "rejected", "expired", "cancelled"] as const;

export type StepStatus =
  | (typeof OPEN_STATUSES)[number]
  | (typeof DROPPED_STATUSES)[number]
  | "done"
  | "failed"
  /** Its condition was false. */
  | "skipped"
  /** The run ended without reaching it. */
  | "not_run";

/** The step that would take another back. */
export type Undo = { action: string; version?: number; input: JsonObject };

interface TypedColumns {
  status: StepStatus;
  phase: Phase;
  direction: "do" | "undo";
  rollback: Rollback;
  affinity: WrittenStep["affinity"];
  input: JsonObject | null;
  deferred: PlannedStep["deferred"];
  output: JsonObject | null;
  undo: Undo | null;
}

export type Step = Omit<LedgerStep, keyof TypedColumns> & TypedColumns;

export function keyIdOf(lineage: string, tracker: string, repo: string, key: string): string {
  return digest([lineage, tracker, repo.toLowerCase(), key]);
}

/** Ties a key to the forge's number for its repository, which can be read back from it. */
export function anchorOf(lineage: string, tracker: string, repositoryId: number, key: string): string {
  return `${repositoryId}:${keyIdOf(lineage, tracker, "", key)}`;
}

export function repositoryIdOf(anchor: string): number {
  return Number.parseInt(anchor, 10);
}

export function isOpen(step: Pick<Step, "status">): boolean {
  return (OPEN_STATUSES as readonly string[]).includes(step.status);
}

export function isDropped(step: Pick<Step, "status">): boolean {
  return (DROPPED_STATUSES as readonly string[]).includes(step.status);
}

/** It goes on when its run is cancelled. */
export function isCleanup({ direction, phase }: Pick<Step, "direction" | "phase">): boolean {
  return direction === "undo" || phase === "always";
}

/** In the order in which they were planned. With `group`, only those of that rule and item. */
export function stepsOfRun(queries: Queries, runId: string, group?: Pick<Step, "rule_id" | "item">): Promise<Step[]> {
  const inGroup = group ? Prisma.sql`AND rule_id = ${group.rule_id} AND item = ${group.item}` : Prisma.empty;
  return queries.$queryRaw<Step[]>`SELECT * FROM task_spawn_log WHERE run_id = ${runId} ${inGroup} ORDER BY seq`;
}

/** Lets the held steps among these go ahead, or drops them. Their runs stay locked, for the caller to wake. */
export async function decideHeldSteps(
  tx: Queries,
  among: Prisma.LedgerStepWhereInput,
  verdict: "release" | "discard",
): Promise<Pick<Step, "run_id">[]> {
  const held = await tx.ledgerStep.findMany({
    where: { ...among, status: "held" },
    select: { id: true, run_id: true },
  });
  await tx.$executeRaw(lockingRuns(held.map((step) => step.run_id)));
  const now = new Date();
  const change =
    verdict === "release"
      ? Prisma.sql`status = 'pending', admitted_at = ${now}`
      : Prisma.sql`status = 'discarded', finished_at = ${now}`;
  return tx.$queryRaw`
    UPDATE task_spawn_log SET ${change}, waiting_for = NULL
    WHERE id = ANY(${held.map((step) => step.id)}::text[]) AND status = 'held' RETURNING run_id`;
}

/**
 * Cancels the steps of a run that have not begun, and frees their keys. One that has sent a write goes on, since
 * only it can learn what became of that. Cleanup is the `always` steps and the undoing.
 */
export async function cancelSteps(queries: Queries, runId: string, what: "keep cleanup" | "all"): Promise<void> {
  await decideTasks(queries, { approval: { run_id: runId } }, { status: "cancelled" });
  await queries.$executeRaw`
    WITH cancelled AS (
      UPDATE task_spawn_log step SET status = 'cancelled', finished_at = ${new Date()}, waiting_for = NULL
      WHERE run_id = ${runId} AND status IN ('pending', 'held', 'waiting_for_approval')
        AND (${what === "all"} OR status <> 'pending' OR direction = 'do' AND phase <> 'always')
        AND NOT EXISTS (SELECT FROM tracker_writes WHERE step_id = step.id)
      RETURNING id, key_id)
    UPDATE issue_keys SET held_by = NULL FROM cancelled WHERE issue_keys.id = key_id AND held_by = cancelled.id`;
  await cancelChildren(queries, runId);
}
