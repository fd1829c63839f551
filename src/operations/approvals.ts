/** What waits for a person, and their decision. */

import { askModel } from "../actions/instruction.ts";
import { refuse, UserError } from "../common/errors.ts";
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
  /** Of the latest decision by a person. Each task has its own. */
  decided_by: string | null;
  decided_at: string | null;
  tasks: ApprovalTaskItem[];
}

export interface ApprovalTaskItem {
  id: string;
  status: ApprovalStatus;
  rule: string;
  /** The title, or else what the task does. */
  title: string;
  repo: string | null;
  decided_by: string | null;
  decided_at: string | null;
  reason: string | null;
  /** Exactly what would be done, in order. */
  steps: (Pick<Step, "phase" | "status"> & {
    id: string;
    action: string;
    tracker: string;
    /** Null once pruned. */
    input: JsonObject | null;
    /** Its `{{ }}` that read earlier steps stand as written, and are filled in when those have run. */
    deferred: boolean;
  })[];
}

type Row = Approval & { tasks: ApprovalTask[]; run: ActivityRun };
const RELATED = { tasks: { orderBy: { position: "asc" } }, run: true } as const;

export async function listApprovals(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string; run?: string } = {},
): Promise<Page<ApprovalItem>> {
  const lineage = await lineageOf(store, query.definition);
  const where = { status: oneOf("status", query.status, APPROVAL_STATUSES), run_id: query.run, run: { lineage } };
  const rows = await store.db.approval.findMany({ ...newestFirst(query, where), include: RELATED });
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

async function itemsOf({ db, catalogues }: CatalogueStore, rows: Row[]): Promise<ApprovalItem[]> {
  const ids = rows.flatMap((row) => row.tasks.flatMap((task) => task.step_ids));
  const found = await db.$queryRaw<Step[]>`SELECT * FROM task_spawn_log WHERE id = ANY(${ids}::text[])`;
  const steps = new Map(found.map((step) => [step.id, step]));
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
    const tasks = row.tasks.map((task) => taskItemOf(task, steps));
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
}

export const MAX_REASON = 2000;

/** `changed` has the ids of the tasks that this call decided. */
export type DecidedApproval = ApprovalItem & { changed: string[] };

/** Asking again for what holds already changes nothing. */
export async function decideApproval(
  store: CatalogueStore,
  caller: Caller,
  id: string,
  { verdict, tasks, reason }: ApprovalDecision,
): Promise<DecidedApproval> {
  requireScope(caller, "approve");
  if (reason && reason.length > MAX_REASON) refuse(`A reason can have up to ${MAX_REASON} characters.`);
  const approval = await showApproval(store, id);
  requireApprover(approval, caller);
  const chosen = chosenTasks(approval, tasks ?? (approval.tasks.some((task) => task.id === id) ? [id] : undefined));
  const status = verdict === "approve" ? "approved" : "rejected";

  const changed = await store.db.$transaction(async (tx) => {
    const run = await getRun(tx, approval.run_id, { lock: true });
    // Its time may have run out while no worker was there to notice.
    await expireApprovals(tx, run.id);
    const by = { decided_by: caller.name, token_id: caller.tokenId, reason: reason ? cleanText(reason) : null };
    const decided = await decideTasks(tx, { id: { in: chosen } }, { status, ...by });
    if (decided.length > 0) await wakeRuns(tx, [run.id]);
    return decided;
  });

  const after = await showApproval(store, approval.id);
  const ids = new Set(chosen);
  const outcomes = after.tasks.filter((task) => ids.has(task.id));
  const [first] = outcomes;
  if (first && !outcomes.some((task) => task.status === status || task.status === "outdated")) {
    const by = first.decided_by ? ` by ${first.decided_by}` : "";
    throw new UserError(`Nothing has changed: this was ${first.status}${by} at ${first.decided_at}.`, "conflict");
  }
  return { ...after, changed };
}

function requireApprover({ approvers, definition }: ApprovalItem, { name }: Caller): void {
  if (approvers.length === 0 || approvers.some((one) => one.toLowerCase() === name.toLowerCase())) return;
  throw new UserError(
    `${name} is not among the approvers of ${definition}: ${approvers.join(", ")}. Use a token with one of those names.`,
    "forbidden",
  );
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
