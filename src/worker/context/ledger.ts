/** What the ledger knows of a definition's issues, for its rules. */
import { actionNamed } from "../../actions/registry.ts";
import type { LedgerTask } from "../../context/descriptor.ts";
import { keyIdOf } from "../../engine/steps.ts";
import type { OpenKey } from "../../language/plan.ts";
import type { Queries } from "../../store/database.ts";

export function tasksOfLineage(
  queries: Queries,
  lineage: string,
  states: string[],
  limit: number,
): Promise<Omit<LedgerTask, "private">[]> {
  return queries.$queryRaw`
    SELECT tracker, repo, coalesce(issue_number, 0) AS number, issue_state AS state, coalesce(issue_url, '') AS url,
      coalesce(key, input->>'key', '') AS key,
      coalesce(fields->>'title', texts->'shown'->>'title', input->>'title', '') AS title
    FROM task_spawn_log LEFT JOIN task_states ON task_id = id
    WHERE lineage = ${lineage} AND issue_state IS NOT NULL AND issue_state = ANY(${states}::text[])
    ORDER BY seq LIMIT ${limit}`;
}

type KeyRow = Record<"id" | "tracker" | "repo" | "key" | "rule", string> & { list: string | null };
type StepRow = KeyRow & { action: string; status: string };
type IssueRow = KeyRow & { named: string | null; order: number | null; scale: string | null; at: Date | null };

export async function openKeysOf(queries: Queries, lineage: string): Promise<OpenKey[]> {
  // Read first, so that a step which ends meanwhile is in one of the two lists.
  const steps = await queries.$queryRaw<StepRow[]>`
    SELECT DISTINCT ON (key_id) key_id AS id, tracker, action, step.status, rule_id AS rule,
      input->>'repo' AS repo, input->>'key' AS key, input->>'list' AS list
    FROM task_spawn_log step JOIN activity_runs run ON run.id = run_id LEFT JOIN issue_keys record ON record.id = key_id
    WHERE step.lineage = ${lineage} AND step.status <> 'done'
      AND step.status IN ('pending', 'sending', 'held', 'waiting_for_approval', 'failed', 'rejected')
      AND key_id IS NOT NULL AND input IS NOT NULL AND cause_order > coalesce(last_cause_order, 0)
    ORDER BY key_id, cause_order DESC`;
  const issues = await queries.$queryRaw<IssueRow[]>`
    SELECT record.id, tracker, repo, input->>'repo' AS named, coalesce(key, input->>'key') AS key,
      coalesce(follower, rule_id) AS rule, CASE WHEN follower IS NULL THEN input->>'list' ELSE list END AS list,
      last_order AS "order", last_scale AS scale, last_began_at AS at
    FROM task_spawn_log task JOIN issue_keys record ON record.task_id = task.id
      LEFT JOIN task_states known ON known.task_id = task.id
    WHERE lineage = ${lineage} AND issue_state IS NOT NULL AND (record.state = 'open' OR issue_state = 'open')
    ORDER BY seq`;

  const open = new Map<string, OpenKey>();
  for (const { id, tracker, key, rule, list, order, scale, at, ...row } of issues) {
    // A record that neither name leads to has been merged into another, or its repository's name has passed on.
    const repo = [row.named, row.repo].find((name) => name && keyIdOf(lineage, tracker, name, key) === id);
    const last = order !== null && at ? { order, order_is_time: scale === "time", at: at.toISOString() } : undefined;
    if (repo) open.set(id, { tracker, repo, key, rule, list: list ?? undefined, last });
  }
  for (const { id, action, status, list, ...step } of steps) {
    const known = open.get(id);
    if (known && actionNamed(action).key === "resolves") known.resolve = status === "failed" ? "failed" : "asked";
    if (!known && actionNamed(action).key === "opens" && status !== "rejected") {
      open.set(id, { ...step, list: list ?? undefined });
    }
  }
  return [...open.values()];
}
