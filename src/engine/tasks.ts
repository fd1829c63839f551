/** A task is a step that makes an issue. Its row keeps the issue's state, and `task_states` the rest of what was seen. */
import type { TaskSpec } from "../language/task.ts";
import type { Queries } from "../store/database.ts";
import { type LedgerStep, Prisma, type TaskState } from "../store/generated/client.ts";

/** What `old` and `new` of the task events hold. What an issue lacks is empty. */
export type TaskFields = {
  title: string;
  body: string;
  state: string;
  labels: string[];
  assignees: string[];
  milestone: string;
  due: string;
};

type TaskColumns = Pick<LedgerStep, "id" | "lineage" | "rule_id" | "key_id" | "tracker">;

export interface Task extends TaskColumns, Pick<TaskState, "fields_at" | "state_at" | "due"> {
  repo: string;
  /** Null on the null sink, like the URL. */
  issue_number: number | null;
  issue_url: string | null;
  issue_state: string;
  /** Null once pruned. */
  input: TaskSpec | null;
  fields: Partial<TaskFields> | null;
  due_chain: string[] | null;
}

export type IssueAddress = { repo: string; number: number; url: string };

export type TaskRef = { id: string } | { key_id: string } | { tracker: string; repo: string; number: number };

/** Reads a task, and keeps others from changing it until the transaction ends. */
export async function lockTask(tx: Queries, ref: TaskRef): Promise<Task | undefined> {
  const [found] = await tx.$queryRaw<{ id: string }[]>`
    SELECT id FROM task_spawn_log WHERE issue_state IS NOT NULL AND ${conditionFor(ref)}
    ORDER BY seq DESC LIMIT 1 FOR NO KEY UPDATE`;
  if (!found) return undefined;
  // A statement of its own, so that it sees what the holder of the lock wrote.
  const [task] = await tx.$queryRaw<Task[]>`
    SELECT id, lineage, rule_id, key_id, tracker, repo, issue_number, issue_url, issue_state, input,
           fields, fields_at, state_at, due, due_chain
    FROM task_spawn_log LEFT JOIN task_states ON task_id = id WHERE id = ${found.id}`;
  return task;
}

function conditionFor(ref: TaskRef): Prisma.Sql {
  if ("id" in ref) return Prisma.sql`id = ${ref.id}`;
  if ("key_id" in ref) return Prisma.sql`id = (SELECT task_id FROM issue_keys WHERE issue_keys.id = ${ref.key_id})`;
  return Prisma.sql`lower(repo) = lower(${ref.repo}) AND issue_number = ${ref.number}::bigint AND tracker = ${ref.tracker}`;
}

type TaskStateChange = Omit<Prisma.TaskStateCreateInput, "task_id">;

export async function saveTaskState(tx: Queries, task_id: string, update: TaskStateChange): Promise<void> {
  await tx.taskState.upsert({ where: { task_id }, create: { task_id, ...update }, update, select: { task_id: true } });
}

/** Notes what has been seen of a task's issue. */
export async function noteTask(
  tx: Queries,
  id: string,
  data: Partial<Pick<LedgerStep, "repo" | "issue_number" | "issue_url" | "issue_state">>,
): Promise<void> {
  await tx.ledgerStep.updateMany({ where: { id }, data });
}

/** The task's issue has another address, after a rename of its repository or a transfer to another. */
export async function moveTask(tx: Queries, id: string, { repo, number, url }: IssueAddress): Promise<void> {
  await noteTask(tx, id, { repo, issue_number: number, issue_url: url });
}

/** The task's issue was transferred to another repository. A key whose issue it is goes on with it there. */
export async function transferTask(tx: Queries, id: string, to: IssueAddress): Promise<void> {
  await tx.issueKey.updateMany({ where: { task_id: id }, data: { issue_repo: to.repo, issue_number: to.number } });
  await moveTask(tx, id, to);
}

export type DueTask = Pick<Task, "id" | "tracker" | "repo" | "issue_number">;

/** Takes a task whose due date has passed, on a tracker that is not paused. It comes back at `until` if nothing is noted. */
export async function takeDueTask(queries: Queries, trackers: string[], until: Date): Promise<DueTask | undefined> {
  const now = new Date();
  const [task] = await queries.$queryRaw<DueTask[]>`
    WITH due AS (
      SELECT id, tracker, repo, issue_number FROM task_states JOIN task_spawn_log ON id = task_id
      WHERE overdue_at <= ${now} AND tracker = ANY(${trackers}::text[])
        AND tracker NOT IN (SELECT tracker FROM tracker_states WHERE paused_until > ${now})
      ORDER BY overdue_at LIMIT 1 FOR NO KEY UPDATE OF task_states SKIP LOCKED)
    UPDATE task_states SET overdue_at = ${until} FROM due WHERE task_id = due.id RETURNING due.*`;
  return task;
}

export async function nextOverdueCheck(queries: Queries, trackers: string[]): Promise<Date | null> {
  const [next] = await queries.$queryRaw<{ overdue_at: Date }[]>`
    SELECT overdue_at FROM task_states JOIN task_spawn_log ON id = task_id
    WHERE overdue_at IS NOT NULL AND tracker = ANY(${trackers}::text[]) ORDER BY overdue_at LIMIT 1`;
  return next?.overdue_at ?? null;
}
