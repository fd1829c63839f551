/** A step as a row of the ledger, and how it is read. */

import { digest, type JsonObject } from "../common/json.ts";
import type { Phase, Rollback, Step as WrittenStep } from "../language/definition.ts";
import type { PlannedStep, StepOutput } from "../language/plan.ts";
import type { Queries } from "../store/database.ts";
import { type LedgerStep, Prisma } from "../store/generated/client.ts";
import type { WaitKind } from "./waits.ts";

/** Prisma converts the rows of one reply without a break for the event loop. */
const PAGE = 250;

export const OPEN_STATUSES = ["pending", "sending", "held", "waiting_for_approval"] as const;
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

/** `maybe`: a request has left, and may have changed something. `yes`: one has, so the step is half done. */
export type Sent = "maybe" | "yes" | null;

interface TypedColumns {
  sent: Sent;
  wait_kind: WaitKind | null;
  status: StepStatus;
  phase: Phase;
  direction: "do" | "undo";
  rollback: Rollback;
  affinity: WrittenStep["affinity"];
  input: JsonObject | null;
  deferred: PlannedStep["deferred"];
  output: StepOutput | null;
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

/** Cleanup goes on when its run is cancelled. */
export function isCleanup({ direction, phase }: Pick<Step, "direction" | "phase">): boolean {
  return direction === "undo" || phase === "always";
}

/** In the order in which they were planned. With `group`, only those of that rule and item. */
export async function stepsOfRun(
  queries: Queries,
  runId: string,
  group?: Pick<Step, "rule_id" | "item">,
): Promise<Step[]> {
  const inGroup = group ? Prisma.sql`AND rule_id = ${group.rule_id} AND item = ${group.item}` : Prisma.empty;
  const steps: Step[] = [];
  for (;;) {
    const page = await queries.$queryRaw<Step[]>`
      SELECT * FROM task_spawn_log WHERE run_id = ${runId} ${inGroup} AND seq > ${steps.at(-1)?.seq ?? 0}
      ORDER BY seq LIMIT ${PAGE}`;
    steps.push(...page);
    if (page.length < PAGE) return steps;
  }
}
