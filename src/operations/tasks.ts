/** Tasks: the issues that were made, or are still to be. A repeat of a keyed issue is a step of its run, not a task. */

import { randomUUID } from "node:crypto";
import { issueClose } from "../actions/issue-close.ts";
import { actionNamed, actionNames } from "../actions/registry.ts";
import { pick } from "../common/pick.ts";
import { insertSteps, type NewStep } from "../engine/plans.ts";
import { type NewRun, queueRuns, runIdOf } from "../engine/queue.ts";
import { waitingFor } from "../engine/waits.ts";
import { formatTimestamp } from "../language/events/values.ts";
import { CLEANUP_RULE } from "../language/plan.ts";
import type { TaskContent, TaskSpec } from "../language/task.ts";
import { definitionNamed } from "../store/catalogue.ts";
import type { LedgerStep, Prisma } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import type { MadeIssue } from "../trackers/ledger/writer.ts";
import { lineageOf } from "./definitions.ts";
import { mapPage, newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

export const TASK_STATUSES = [
  "created",
  "closed",
  "pending",
  "held",
  "waiting_for_approval",
  "failed",
  "discarded",
  "rejected",
  "expired",
  "cancelled",
  "not_run",
] as const;
type TaskStatus = (typeof TASK_STATUSES)[number];

/** The keys of the TaskSpec are missing once the task has been pruned. */
export type TaskItem = Partial<TaskContent> & {
  id: string;
  status: TaskStatus;
  definition: string;
  rule: string;
  run_id: string;
  tracker: string;
  repo?: string;
  number: number | null;
  url: string | null;
  losses: string[];
  waiting_for: string | null;
  error: string | null;
  created_at: string;
};

const OPENING_ACTIONS = actionNames((action) => action.opensIssue);

/** Whether it is the step that a rule's `task` or `resolve` becomes. */
export function isTaskStep(action: string): boolean {
  return actionNamed(action).key === "resolves" || OPENING_ACTIONS.includes(action);
}

export const WITH_DEFINITION = { run: { select: { definition_id: true } } } as const;

function withStatus(status: TaskStatus | undefined): Prisma.LedgerStepWhereInput {
  if (status === "created" || status === "closed") return { issue_state: status === "created" ? "open" : "closed" };
  // Whatever a cap holds has to be found, also where it opens no issue.
  const making = { AND: { OR: [{ action: { in: OPENING_ACTIONS } }, { status: "held" }] } };
  if (status) return { ...making, status: status === "pending" ? { in: ["pending", "sending"] } : status };
  return { ...making, OR: [{ issue_state: { not: null } }, { status: { notIn: ["done", "skipped"] } }] };
}

export async function listTasks(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string } = {},
): Promise<Page<TaskItem>> {
  const where = {
    ...withStatus(oneOf("status", query.status, TASK_STATUSES)),
    lineage: await lineageOf(store, query.definition),
  };
  const indexed = where.status ? "status" : where.lineage ? "lineage" : "issue_state";
  const rows = await store.db.ledgerStep.findMany({ ...newestFirst(query, where, indexed), include: WITH_DEFINITION });
  return mapPage(pageOf(rows, query, "seq"), taskItemOf);
}

export function taskItemOf(row: LedgerStep & { run: { definition_id: string } }): TaskItem {
  const made = row.issue_state === "closed" ? "closed" : "created";
  const status = row.status === "done" ? made : row.status === "sending" ? "pending" : (row.status as TaskStatus);
  return {
    ...pick(row, "id", "run_id"),
    status,
    definition: row.run.definition_id,
    rule: row.rule_id,
    ...(OPENING_ACTIONS.includes(row.action) ? (row.input as Partial<TaskSpec> | null) : { title: summaryOf(row) }),
    ...pick(row, "tracker", "error"),
    repo: row.repo ?? undefined,
    number: row.issue_number,
    url: row.issue_url,
    losses: row.warnings,
    waiting_for: waitingFor(row),
    created_at: row.created_at.toISOString(),
  };
}

/** For a step that opens no issue: `issue.update #12`. */
function summaryOf({ action, input }: LedgerStep): string {
  const { number } = Object(input);
  return actionNamed(action).writesToTracker && number ? `${action} #${number}` : action;
}

export interface CloseQuery {
  definition: string;
  since: Date;
  dryRun?: boolean;
}

/** Cleans up after a bad rule. The closing is a run like any other, so it is in the ledger and starts no rule. */
export async function closeTasks(
  { db, catalogues }: CatalogueStore,
  { definition: id, since, dryRun }: CloseQuery,
): Promise<{ items: TaskItem[]; run_id: string | null }> {
  const catalogue = await catalogues.latest();
  const definition = definitionNamed(catalogue, id);
  const { lineage } = definition;
  const tasks = await db.ledgerStep.findMany({
    where: { lineage, issue_state: "open", finished_at: { gte: since } },
    include: { ...WITH_DEFINITION, writes: { where: { kind: "opened" }, select: { result: true } } },
    orderBy: { seq: "desc" },
  });
  const items = tasks.map(taskItemOf);
  if (dryRun || tasks.length === 0) return { items, run_id: null };

  const run: NewRun = {
    definition,
    revision: catalogue.revision,
    causeId: `cleanup ${randomUUID()}`,
    cause: { kind: "manual", now: formatTimestamp(new Date()), params: {} },
    label: "cleanup",
    planned: { outcomes: [], undecided: [] },
    summary: `closing the tasks made since ${formatTimestamp(since)}`,
  };
  const run_id = runIdOf(run);
  const steps = tasks.map(({ id: item, tracker, repo, issue_number, writes }): NewStep => {
    const created_at = (writes[0]?.result as MadeIssue | undefined)?.created_at;
    return {
      run_id,
      tracker,
      repo,
      lineage,
      item,
      cause_id: run.causeId,
      rule_id: CLEANUP_RULE,
      step_id: "close",
      direction: "do",
      phase: "main",
      rollback: "none",
      leads: true,
      action: issueClose.name,
      input: { repo, number: issue_number ?? 0, is_pull_request: false, reason: "not_planned", created_at },
    };
  });
  await db.$transaction(async (tx) => {
    await queueRuns(tx, [run]);
    await insertSteps(tx, steps);
  });
  return { items, run_id };
}
