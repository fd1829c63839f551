/** Two lineages become one when `renamed_from` comes later than the rename, or names several definitions. */
import { canonicalJson } from "../../common/json.ts";
import type { Queries } from "../../store/database.ts";
import { Prisma } from "../../store/generated/client.ts";
import { lockWaits } from "../rule-waits/rows.ts";
import { anchorOf, keyIdOf, repositoryIdOf } from "../steps.ts";

/** Hands the runs, ledger rows and keys of `from` to `into`. */
export async function mergeLineage(tx: Queries, from: string, into: string): Promise<void> {
  await tx.activityRun.updateMany({ where: { lineage: from }, data: { lineage: into } });
  await tx.ledgerStep.updateMany({ where: { wait_kind: "resume", wait_key: from }, data: { wait_key: into } });
  await lockWaits(tx, from, into);
  await tx.ruleWait.updateMany({ where: { lineage: from }, data: { lineage: into } });
  await tx.$executeRaw`
    INSERT INTO wait_cancellations SELECT ${into}, rule_id, key, at, event_seq, forge FROM wait_cancellations
    WHERE lineage = ${from} ON CONFLICT DO NOTHING`;
  await mergeKeys(tx, from, into);
  await tx.scheduleSkip.updateMany({ where: { lineage: from }, data: { lineage: into } });
  await tx.approval.updateMany({ where: { lineage: from }, data: { lineage: into } });
  await tx.activityCount.updateMany({ where: { lineage: from }, data: { lineage: into } });
  await tx.$executeRaw`
    WITH moved AS (DELETE FROM cap_counts WHERE lineage = ${from} RETURNING minute, tasks)
    INSERT INTO cap_counts SELECT ${into}, minute, tasks FROM moved
    ON CONFLICT (lineage, minute) DO UPDATE SET tasks = cap_counts.tasks + excluded.tasks`;
  // Where both have a row for one write, the row of `into` is what keeps it from being made again.
  await tx.$executeRaw`
    UPDATE task_spawn_log step SET lineage = ${into} WHERE lineage = ${from} AND NOT EXISTS (
      SELECT FROM task_spawn_log twin
      WHERE (twin.cause_id, twin.lineage, twin.rule_id, twin.item, twin.step_id, twin.direction, twin.tracker)
          = (step.cause_id, ${into}, step.rule_id, step.item, step.step_id, step.direction, step.tracker))`;
}

/** The columns of `issue_keys` that say how a key stands. */
const KEY_STATE = Prisma.sql`last_order, last_scale, last_began_at, last_cause_order, state, task_id,
  issue_repo, issue_number, issue_created_at, count, resolved_at`;

async function mergeKeys(tx: Queries, from: string, into: string): Promise<void> {
  const keys = await tx.$queryRaw<{ key_id: string; tracker: string; repo: string; key: string }[]>`
    SELECT DISTINCT key_id, tracker, input->>'repo' AS repo, input->>'key' AS key FROM task_spawn_log
    WHERE lineage = ${from} AND key_id IS NOT NULL AND input->>'key' IS NOT NULL`;
  for (const { key_id, tracker, repo, key } of keys) {
    const id = keyIdOf(into, tracker, repo, key);
    const record = await tx.issueKey.findUnique({ where: { id: key_id } });
    const anchor = record?.anchor ? anchorOf(into, tracker, repositoryIdOf(record.anchor), key) : null;
    // `into` may know the repository by another name.
    const known = anchor ? await tx.issueKey.findUnique({ where: { anchor } }) : null;
    // An open issue outweighs the lack of one, and of two open ones the key keeps the first.
    await tx.$executeRaw`
      INSERT INTO issue_keys AS kept (id, anchor, ${KEY_STATE})
      SELECT ${known?.id ?? id}, ${anchor}, ${KEY_STATE} FROM issue_keys WHERE id = ${key_id}
      ON CONFLICT (id) DO UPDATE
      SET anchor = coalesce(excluded.anchor, kept.anchor),
        (${KEY_STATE}) = (SELECT ${KEY_STATE} FROM issue_keys WHERE id = ${key_id})
      WHERE excluded.task_id IS NOT NULL
        AND NOT EXISTS (SELECT FROM task_spawn_log WHERE id = kept.task_id AND issue_state = 'open')`;
    // A step that has begun holds the old key, and ends with it.
    await tx.$executeRaw`
      UPDATE task_spawn_log SET key_id = ${id}
      WHERE lineage = ${from} AND key_id = ${key_id} AND status <> 'sending' AND sent IS NULL`;
  }
}

/** The calendar that was running under `from` goes on from where it stands, in place of the one that the rename stopped. */
export async function moveSchedule(tx: Queries, from: string, into: string): Promise<void> {
  const rows = await tx.schedule.findMany({ where: { lineage: { in: [from, into] } } });
  const running = rows.find((row) => row.lineage === from);
  const stopped = rows.find((row) => row.lineage === into);
  if (!running) return;
  await tx.schedule.deleteMany({ where: { lineage: into } });
  const cancelled = stopped?.cancelled && canonicalJson(stopped.trigger) === canonicalJson(running.trigger);
  await tx.schedule.update({
    where: { lineage: from },
    data: {
      lineage: into,
      last_at: running.last_at ?? stopped?.last_at,
      ...(cancelled ? { cancelled, next_at: null } : {}),
      retired_ids: { push: stopped ? [...stopped.retired_ids, stopped.temporal_id] : [] },
      version: Math.max(running.version, stopped?.version ?? 0) + 1,
    },
  });
}
