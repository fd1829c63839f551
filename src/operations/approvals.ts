/** What waits for a person, and their decision. */

import { askModel } from "../actions/instruction.ts";
import { type ChangeReport, type Obstacle, unchanged } from "../common/change.ts";
import { refuse, UserError } from "../common/errors.ts";
import { groupBy } from "../common/group-by.ts";
import type { JsonObject } from "../common/json.ts";
import { pick } from "../common/pick.ts";
import { APPROVAL_STATUSES, type ApprovalStatus, decideTasks, expireApprovals, expiryOf } from "../engine/approvals.ts";
import { getRun } from "../engine/runs.ts";
import type { Step } from "../engine/steps.ts";
import { wakeRuns } from "../engine/wake.ts";
import { cleanText } from "../language/events/values.ts";
import { definitionNamed } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { ActivityRun, Approval, ApprovalTask } from "../store/generated/client.ts";
import { type Caller, requireScope } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { lineageOf } from "./definitions.ts";
import { type Offer, offer } from "./offers.ts";
import { newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface ApprovalItem {
  id: string;
  status: ApprovalStatus;
  definition: string;
  run_id: string;
  /** What caused the run. */
  summary: string;
  /** The instruction whose model proposed the tasks. Null for those of rules. */
  instruction: string | null;
  /** What was refused of the model's reply, and what of the data it did not see. */
  notes: string[];
  /** Who may decide. Empty: anyone with the `approve` scope. */
  approvers: string[];
  created_at: string;
  expires_at: string;
  /** Its run or its definition is paused: its time stands still, and what is approved is written after the pause. */
  paused: boolean;
  /** Of the latest decision by a person. Each task has its own. */
  decided_by: string | null;
  decided_at: string | null;
  tasks: ApprovalTaskItem[];
}

export interface ApprovalTaskItem {
  id: string;
  status: ApprovalStatus;
  rule: string;
  /** The issue's title, or else what the task does. */
  title: string;
  repo: string | null;
  decided_by: string | null;
  decided_at: string | null;
  reason: string | null;
  /** As they were planned, in order. */
  steps: ApprovalStepItem[];
}

export interface ApprovalStepItem extends Pick<Step, "phase" | "status"> {
  id: string;
  action: string;
  tracker: string;
  /** Null once pruned. */
  input: JsonObject | null;
  /** Its `{{ }}` that read earlier steps stand as written, and are filled in when those have run. */
  deferred: boolean;
}

type Row = Approval & { run: ActivityRun };
const RELATED = { run: true } as const;

export async function listApprovals(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string; run?: string } = {},
): Promise<Page<ApprovalItem>> {
  const lineage = await lineageOf(store, query.definition);
  const where = { status: oneOf("status", query.status, APPROVAL_STATUSES), run_id: query.run, lineage };
  const indexed = query.run ? undefined : where.status ? "status" : "lineage";
  const rows = await store.db.approval.findMany({ ...newestFirst(query, where, indexed), include: RELATED });
  const { items, next } = pageOf(rows, query, "seq");
  return { items: await itemsOf(store, items), next };
}

/** `id` is an approval's, one of its tasks', or that of a run with one approval. */
export async function showApproval(store: CatalogueStore, id: string): Promise<ApprovalItem> {
  const [item] = await itemsOf(store, [await findApproval(store.db, id)]);
  return item as ApprovalItem;
}

async function findApproval(db: Queries, id: string): Promise<Row> {
  const task = await db.approvalTask.findUnique({ where: { id }, select: { approval_id: true } });
  const where = { OR: [{ id: task?.approval_id ?? id }, { run_id: id }] };
  const [row, ...others] = await db.approval.findMany({ where, include: RELATED, orderBy: { seq: "asc" } });
  if (!row) throw new UserError(`There is no approval ${id}. \`activity-core approvals\` lists them.`, "not_found");
  if (others.length === 0) return row;
  const ids = [row, ...others].map((one) => one.id).join(", ");
  throw new UserError(`The run ${id} has several approvals. Name one of ${ids}.`, "conflict");
}

export function stepsNamed(db: Queries, ids: string[]): Promise<Step[]> {
  return db.$queryRaw<Step[]>`SELECT * FROM task_spawn_log WHERE id = ANY(${ids}::text[]) ORDER BY seq`;
}

async function itemsOf({ db, catalogues }: CatalogueStore, rows: Row[]): Promise<ApprovalItem[]> {
  // Approval by approval, which keeps Postgres on the index.
  const allTasks = await db.$queryRaw<ApprovalTask[]>`
    SELECT task.* FROM unnest(${rows.map((row) => row.id)}::text[]) AS approval(id),
      LATERAL (SELECT * FROM approval_tasks WHERE approval_id = approval.id ORDER BY position) task
    ORDER BY position`;
  const tasksByApproval = groupBy(allTasks, (task) => task.approval_id);
  const ids = allTasks.flatMap((task) => task.step_ids);
  const steps = new Map((await stepsNamed(db, ids)).map((step) => [step.id, step]));
  const asked = await db.ledgerStep.findMany({
    where: { run_id: { in: rows.map((row) => row.run_id) }, action: askModel.name },
    select: { run_id: true, rule_id: true, warnings: true },
  });
  const current = new Map([...(await catalogues.latest()).definitions.values()].map((one) => [one.lineage, one]));

  const items: ApprovalItem[] = [];
  for (const row of rows) {
    const { run } = row;
    // Today's list counts, so that taking a person off it also holds for what is already waiting.
    const { governance } =
      current.get(run.lineage) ?? definitionNamed(await catalogues.at(run.revision), run.definition_id);
    const tasks = (tasksByApproval.get(row.id) ?? []).map((task) => taskItemOf(task, steps));
    const decisions = tasks.filter((task) => task.decided_by);
    const latest = decisions.toSorted((a, b) => String(a.decided_at).localeCompare(String(b.decided_at))).at(-1);
    items.push({
      id: row.id,
      status: row.status as ApprovalStatus,
      definition: run.definition_id,
      run_id: run.id,
      summary: run.summary,
      instruction: row.instruction,
      notes: asked.find((step) => step.run_id === run.id && step.rule_id === row.instruction)?.warnings ?? [],
      approvers: governance.approvers,
      created_at: row.created_at.toISOString(),
      expires_at: expiryOf(row).toISOString(),
      paused: row.status === "pending" && row.paused_at !== null,
      decided_by: latest?.decided_by ?? null,
      decided_at: latest?.decided_at ?? null,
      tasks,
    });
  }
  return items;
}

function taskItemOf(task: ApprovalTask, stepsById: Map<string, Step>): ApprovalTaskItem {
  const steps = task.step_ids.flatMap((id) => stepsById.get(id) ?? []);
  const [first] = steps;
  const title = first?.input?.title;
  return {
    ...pick(task, "id", "decided_by", "reason"),
    status: task.status as ApprovalStatus,
    rule: first?.rule_id ?? "",
    title: typeof title === "string" ? title : steps.map((step) => step.action).join(", "),
    repo: first?.repo ?? null,
    decided_at: task.decided_at?.toISOString() ?? null,
    steps: steps.map((step) => ({
      ...pick(step, "id", "action", "phase", "status", "tracker", "input"),
      deferred: step.deferred !== null,
    })),
  };
}

export interface ApprovalDecision {
  verdict: "approve" | "reject";
  /** Ids of tasks, or their numbers from 1. Without them: the task that `id` names, else all that still wait. */
  tasks?: string[];
  reason?: string;
  /** By a task's id. It takes the place of `reason` for that task. */
  reasons?: Map<string, string>;
}

export const MAX_REASON = 2000;

/** `changed` has the ids of the tasks that this call decided. */
export type DecidedApproval = ApprovalItem & ChangeReport;

/** Asking again for what holds already changes nothing. */
export async function decideApproval(
  store: CatalogueStore,
  caller: Caller,
  id: string,
  { verdict, tasks, reason = "", reasons = new Map() }: ApprovalDecision,
): Promise<DecidedApproval> {
  requireScope(caller, "approve");
  const tooLong = [reason, ...reasons.values()].some((text) => text.length > MAX_REASON);
  if (tooLong) refuse(`A reason can have up to ${MAX_REASON} characters.`);
  const approval = await showApproval(store, id);
  const refusal = whyNotApprover(approval, caller);
  if (refusal) throw new UserError(refusal, "forbidden");
  const chosen = chosenTasks(approval, tasks ?? (approval.tasks.some((task) => task.id === id) ? [id] : undefined));
  const status = verdict === "approve" ? "approved" : "rejected";
  const reasonFor = (task: string): string => reasons.get(task) ?? reason;

  const changed = await store.db.$transaction(async (tx) => {
    const run = await getRun(tx, approval.run_id, { lock: true });
    // Its time may have run out while no worker was there to notice.
    await expireApprovals(tx, run.id);
    const decided: string[] = [];
    for (const text of new Set(chosen.map(reasonFor))) {
      const by = { decided_by: caller.name, token_id: caller.tokenId, reason: text ? cleanText(text) : null };
      const where = { id: { in: chosen.filter((task) => reasonFor(task) === text) } };
      decided.push(...(await decideTasks(tx, where, { status, ...by })));
    }
    if (decided.length > 0) await wakeRuns(tx, [run.id]);
    return decided;
  });

  const after = await showApproval(store, approval.id);
  return { ...after, ...reportOf(after, status, new Set(chosen), changed, approval.paused) };
}

function reportOf(
  after: ApprovalItem,
  status: ApprovalStatus,
  chosen: Set<string>,
  changed: string[],
  paused: boolean,
): ChangeReport {
  const decidedNow = new Set(changed);
  const earlier = after.tasks.filter(({ id }) => chosen.has(id) && !decidedNow.has(id));
  if (changed.length === 0) {
    const holds = earlier.some((task) => task.status === status || task.status === "outdated");
    const reason = describeDecided(after, earlier);
    if (holds) return unchanged({ reason, holds });
    throw new UserError(`Nothing has changed. ${reason}`, "conflict");
  }
  const number = after.tasks.findIndex(({ id }) => id === changed[0]) + 1;
  const what = changed.length === 1 ? `task ${number}` : `${changed.length} tasks`;
  const otherwise = earlier.filter((task) => task.status !== status);
  const warnings = [
    otherwise.length > 0 && `The rest has not changed. ${describeDecided(after, otherwise)}`,
    status === "approved" && paused && "Nothing is written until the pause has ended.",
  ].filter(Boolean);
  const message = `${status === "approved" ? "Approved" : "Rejected"} ${what}.`;
  return { changed, message, ...(warnings.length > 0 && { warning: warnings.join(" ") }) };
}

/** Such as "2 tasks were already approved by admin." */
function describeDecided({ tasks }: ApprovalItem, decided: ApprovalTaskItem[]): string {
  const fateOf = ({ status, decided_by }: ApprovalTaskItem): string =>
    `already ${status}${decided_by ? ` by ${decided_by}` : ""}`;
  const sentences = [...new Set(decided.map(fateOf))].map((fate) => {
    const alike = decided.filter((task) => fateOf(task) === fate);
    const [first] = alike;
    return first && alike.length === 1
      ? `Task ${tasks.indexOf(first) + 1} was ${fate}.`
      : `${alike.length} tasks were ${fate}.`;
  });
  return sentences.join(" ");
}

/** Whether this person can decide the tasks that wait. Rejecting is possible exactly when approving is. */
export function decisionOffer(approval: ApprovalItem, caller: Caller): Offer {
  return offer(caller, "approve", approval.id, obstacleTo(approval), whyNotApprover(approval, caller));
}

function obstacleTo({ status, expires_at }: ApprovalItem): Obstacle | null {
  if (status !== "pending") return { reason: "Nothing waits any more." };
  return Date.parse(expires_at) <= Date.now() ? { reason: "Its time has run out, so nothing is written." } : null;
}

function whyNotApprover({ approvers, definition }: ApprovalItem, { name }: Caller): string | null {
  if (approvers.length === 0 || approvers.some((one) => one.toLowerCase() === name.toLowerCase())) return null;
  return `${name} is not among the approvers of ${definition}: ${approvers.join(", ")}. Use a token with one of those names.`;
}

function chosenTasks({ id, tasks }: ApprovalItem, names: string[] | undefined): string[] {
  if (!names) return tasks.map((task) => task.id);
  if (names.length === 0) refuse("Name at least one task, or leave the list out to decide all.");
  return names.map((name) => {
    const task = tasks.find((one, index) => one.id === name || String(index + 1) === name);
    if (task) return task.id;
    throw new UserError(`The approval ${id} has no task ${name}. It has 1 to ${tasks.length}.`, "not_found");
  });
}
