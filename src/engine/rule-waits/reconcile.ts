/** Brings the waits of some keys in line with what has happened to those keys. `fatesOf` decides, and this stores. */
import { groupBy } from "../../common/group-by.ts";
import type { RuleWait } from "../../language/definition.ts";
import { fatesOf, isCancelled, type WaitFate, type WaitStart } from "../../language/waits/fates.ts";
import type { Queries } from "../../store/database.ts";
import type { RuleWait as WaitRow } from "../../store/generated/client.ts";
import { cancelUnlessBegun } from "../control.ts";
import { dueAtOf } from "./rows.ts";

type Row = WaitRow & { cancelled_at: Date | null; cancelling_seq: bigint | null };
type Start = WaitStart & { row: Row };

/** `changes` say from when each key's story is different. The caller holds the lock of the definition's waits. */
export async function reconcileKeys(
  tx: Queries,
  lineage: string,
  rule: string,
  wait: RuleWait,
  changes: { key: string; at: Date }[],
): Promise<void> {
  if (changes.length === 0) return;
  const starts = (await affectedRows(tx, lineage, rule, changes)).map(startOf);
  for (const start of starts) {
    // An event from before the deadline still wins while the rule has done nothing, as during an approval.
    const { ending_run_id } = start.row;
    if (ending_run_id && isCancelled(start) && (await cancelUnlessBegun(tx, ending_run_id))) start.endedAt = null;
  }
  const changed = [...groupBy(starts, ({ row }) => `${row.forge} ${row.key}`).values()]
    .flatMap((ofKey) => [...fatesOf(ofKey, wait.on_repeat)])
    .flatMap(([start, fate]) => changeOf(start, fate, wait) ?? []);
  if (changed.length === 0) return;
  await tx.$executeRaw`
    UPDATE rule_waits
    SET status = new.status, due_at = new.due_at, ended_at = new.ended_at, event_seq = new.event_seq,
        other_id = new.other_id, held_for = NULL, ending_run_id = NULL
    FROM json_to_recordset(${JSON.stringify(changed)}::json)
      AS new(id text, status text, due_at timestamptz, ended_at timestamptz, event_seq bigint, other_id text)
    WHERE rule_waits.id = new.id`;
}

/**
 * For each key and forge: the wait that was open at the time of the change, and all that started since. That is usually one row.
 * The recursion steps from one of the key's forges to the next in the index, without reading the key's history.
 * Forges give whole seconds, so within its second a cancellation with such a time counts by the order of arrival.
 */
function affectedRows(
  tx: Queries,
  lineage: string,
  rule: string,
  changes: { key: string; at: Date }[],
): Promise<Row[]> {
  return tx.$queryRaw<Row[]>`
    SELECT wait.*, cancellation.at AS cancelled_at, cancellation.event_seq AS cancelling_seq
    FROM (SELECT key, min(at) AS at
          FROM unnest(${changes.map(({ key }) => key)}::text[], ${changes.map(({ at }) => at)}::timestamptz[]) AS one(key, at)
          GROUP BY key) changed,
    LATERAL (
      SELECT * FROM rule_waits
      WHERE lineage = ${lineage} AND rule_id = ${rule} AND key = changed.key AND started_at >= changed.at
      UNION ALL
      SELECT last.* FROM (
        WITH RECURSIVE found(forge) AS (
          VALUES ('')
          UNION ALL
          SELECT (SELECT min(forge) FROM rule_waits
                  WHERE lineage = ${lineage} AND rule_id = ${rule} AND key = changed.key AND status <> 'repeat'
                    AND forge > found.forge)
          FROM found WHERE found.forge IS NOT NULL)
        SELECT forge FROM found) known,
      LATERAL (
        SELECT * FROM rule_waits
        WHERE lineage = ${lineage} AND rule_id = ${rule} AND key = changed.key AND forge = known.forge
          AND started_at < changed.at AND status <> 'repeat'
        ORDER BY started_at DESC, cause_order DESC, seq DESC LIMIT 1) last
      WHERE coalesce(ended_at, until) >= changed.at
    ) wait
    LEFT JOIN LATERAL (
      SELECT greatest(at, wait.started_at) AS at, event_seq
      FROM wait_cancellations stored, date_trunc('second', wait.started_at) AS whole_second
      WHERE lineage = ${lineage} AND rule_id = ${rule} AND key = wait.key AND at >= date_trunc('second', wait.started_at)
        AND (stored.forge IN ('', wait.forge) OR wait.forge = '')
        AND ((at, event_seq) > (wait.started_at, wait.cause_order) OR at = whole_second AND event_seq > wait.cause_order)
      ORDER BY stored.at, event_seq LIMIT 1) cancellation ON true
    ORDER BY wait.seq`;
}

function startOf(row: Row): Start {
  const isFinal = row.status === "elapsed" || row.status === "dropped" || row.ended_by !== null;
  return {
    row,
    at: row.started_at.getTime(),
    order: Number(row.cause_order),
    until: row.until.getTime(),
    cancellation: row.cancelled_at && { at: row.cancelled_at.getTime(), order: Number(row.cancelling_seq) },
    endedAt: isFinal ? (row.ended_at ?? row.until).getTime() : null,
  };
}

function changeOf({ row }: Start, { status, other }: WaitFate<Start>, wait: RuleWait): object | null {
  const event_seq = status === "cancelled" ? row.cancelling_seq : null;
  const other_id = other?.row.id ?? null;
  if (status === row.status && event_seq === row.event_seq && other_id === row.other_id) return null;
  const endings = {
    waiting: null,
    cancelled: row.cancelled_at,
    restarted: other?.row.started_at,
    repeat: row.started_at,
  };
  const due_at = status === "waiting" ? dueAtOf(wait, row.until) : null;
  return { id: row.id, status, due_at, ended_at: endings[status], event_seq: event_seq?.toString(), other_id };
}
