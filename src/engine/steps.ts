/** A step as a row of the ledger, and how it is read. */

import { digest, type JsonObject } from "../common/json.ts";
import type { Phase, Rollback, Step as WrittenStep } from "../language/definition.ts";
import type { PlannedStep, StepOutput } from "../language/plan.ts";
import type { Queries } from "../store/database.ts";
import type { LedgerStep } from "../store/generated/client.ts";
import { together } from "../store/together.ts";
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
  const steps: Step[] = [];
  for (;;) {
    const page = await nextPage(queries, { runId, group, after: steps.at(-1)?.seq ?? 0n });
    steps.push(...page);
    if (page.length < PAGE) return steps;
  }
}

type Reading = { runId: string; group: Pick<Step, "rule_id" | "item"> | undefined; after: bigint };

const nextPage = together(async (queries, readings: Reading[]) => {
  const wanted = readings.map(({ runId, group, after }, place) => ({
    place,
    run: runId,
    rule: group?.rule_id,
    item: group?.item,
    after: String(after),
  }));
  const rows = await queries.$queryRaw<(Step & { place?: number })[]>`
    SELECT place, step.* FROM json_to_recordset(${JSON.stringify(wanted)}::json)
      AS wanted (place int, run text, rule text, item text, after bigint), LATERAL (
      SELECT * FROM task_spawn_log
      WHERE run_id = run AND seq > after AND (rule IS NULL OR rule_id = rule AND item = wanted.item)
      ORDER BY seq LIMIT ${PAGE}) step`;
  const pages = readings.map((): Step[] => []);
  for (const { place = 0, ...step } of rows) pages[place]?.push(step);
  return pages;
});
