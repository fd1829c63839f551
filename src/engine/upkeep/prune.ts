/** Drops old payloads. Every id and key stays, so whatever has been done is still known to have been done. */
import { DAY, HOUR } from "../../common/duration.ts";
import { type Loop, startLoop } from "../../common/loop.ts";
import type { Settings } from "../../config/settings.ts";
import { DAYS_OF_DEFINITION, MAX_PERIODS } from "../../store/activity-counts.ts";
import type { Database } from "../../store/database.ts";
import type { Logger } from "../../telemetry/log.ts";
import { confirmedTime } from "./clock.ts";

const BATCH = 500;

/** Where a sweep has got to. It goes on from there, and so passes over each row that must stay only once. */
interface Place {
  at: Date;
  seq: bigint;
}

/** Prunes one batch of the rows after `from`, and gives their places in order. */
type Sweep = (db: Database, before: Date, from: Place) => Promise<Place[]>;

/** A run that has not ended has no `finished_at`. One stays as long as the run that started it, and as its waits. */
const runs: Sweep = (db, before, { at, seq }) => db.$queryRaw`
  WITH old AS (
    SELECT id, finished_at AS at, seq FROM activity_runs run
    WHERE NOT pruned AND finished_at < ${before} AND (finished_at, seq) > (${at}, ${seq})
      AND NOT EXISTS (
        SELECT FROM nested_runs JOIN activity_runs parent ON parent.id = run_id
        WHERE child_id = run.id AND NOT parent.pruned)
      AND NOT EXISTS (SELECT FROM rule_waits WHERE run_id = run.id AND (status = 'waiting' OR ended_at >= ${before}))
      AND NOT EXISTS (
        SELECT FROM rule_waits wait JOIN activity_runs ending ON ending.id = ending_run_id
        WHERE wait.run_id = run.id AND coalesce(ending.finished_at >= ${before}, true))
    ORDER BY finished_at, seq LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ), dropped AS (
    UPDATE activity_runs SET pruned = true, cause = NULL, outcomes = '[]' WHERE id IN (SELECT id FROM old)
  ), items AS (
    UPDATE rule_waits SET item_value = NULL WHERE run_id IN (SELECT id FROM old))
  SELECT at, seq FROM old ORDER BY at, seq`;

/** An open task is still watched: the events about it say what it asked for. */
const steps: Sweep = (db, before, { at, seq }) => db.$queryRaw`
  WITH old AS (
    SELECT id, created_at AS at, seq FROM task_spawn_log step
    WHERE input IS NOT NULL AND issue_state IS DISTINCT FROM 'open'
      AND created_at < ${before} AND (created_at, seq) > (${at}, ${seq})
      AND EXISTS (SELECT FROM activity_runs WHERE id = step.run_id AND pruned)
    ORDER BY created_at, seq LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ), dropped AS (
    UPDATE task_spawn_log SET input = NULL, deferred = NULL, decision = NULL, checkpoint = NULL, output = NULL, undo = NULL
    WHERE id IN (SELECT id FROM old)
  ), unseen AS (
    UPDATE task_states SET fields = '{}', texts = NULL WHERE task_id IN (SELECT id FROM old))
  SELECT at, seq FROM old ORDER BY at, seq`;

const events: Sweep = (db, before, { at, seq }) => db.$queryRaw`
  WITH old AS (
    SELECT received_at AS at, seq FROM events event
    WHERE attributes IS NOT NULL AND received_at < ${before} AND (received_at, seq) > (${at}, ${seq})
      AND NOT EXISTS (SELECT FROM activity_runs WHERE event_seqs @> ARRAY[event.seq] AND NOT pruned)
    ORDER BY received_at, seq LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ), dropped AS (
    UPDATE events SET attributes = NULL WHERE seq IN (SELECT seq FROM old))
  SELECT at, seq FROM old ORDER BY at, seq`;

/** One with an origin is an accepted event that has not been routed, and so is kept. */
const parked_messages: Sweep = (db, before, { at, seq }) => db.$queryRaw`
  WITH old AS (
    SELECT parked_at AS at, seq FROM parked_messages
    WHERE payload IS NOT NULL AND origin IS NULL AND parked_at < ${before} AND (parked_at, seq) > (${at}, ${seq})
    ORDER BY parked_at, seq LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ), dropped AS (
    UPDATE parked_messages SET payload = NULL WHERE seq IN (SELECT seq FROM old))
  SELECT at, seq FROM old ORDER BY at, seq`;

/**
 * A replaced version goes once no event or run that still has its payload belongs to a revision that it was in.
 * Events that were stored well after `before` need no look: their revisions are later ones.
 */
const catalogue_versions: Sweep = (db, before) => db.$queryRaw`
  WITH used AS MATERIALIZED (
    SELECT revision FROM activity_runs WHERE NOT pruned
    UNION SELECT revision FROM events WHERE attributes IS NOT NULL AND received_at < ${new Date(before.getTime() + DAY)})
  DELETE FROM catalogue_entries WHERE (kind, name, from_revision) IN (
    SELECT kind, name, from_revision FROM catalogue_entries JOIN catalogue_revisions ended ON ended.id = to_revision
    WHERE ended.created_at < ${before}
      AND NOT EXISTS (SELECT FROM used WHERE revision >= from_revision AND revision < to_revision)
    LIMIT ${BATCH})
  RETURNING ${before}::timestamptz AS at, 0::bigint AS seq`;

const wait_cancellations: Sweep = (db, before) => db.$queryRaw`
  DELETE FROM wait_cancellations WHERE ctid = ANY(ARRAY(SELECT ctid FROM wait_cancellations WHERE at < ${before} LIMIT ${BATCH}))
  RETURNING at, event_seq AS seq`;

/** These go once no chart can ask for them, however long payloads are kept. */
const activity_counts: Sweep = async (db) => {
  const now = await confirmedTime(db);
  const [ofService, ofDefinition] = [MAX_PERIODS, DAYS_OF_DEFINITION].map((days) => new Date(now - days * DAY));
  return db.$queryRaw`
    DELETE FROM activity_counts WHERE id IN (
      SELECT id FROM activity_counts WHERE period < ${ofService} OR lineage <> '' AND period < ${ofDefinition}
      LIMIT ${BATCH} FOR UPDATE SKIP LOCKED)
    RETURNING period AS at, id AS seq`;
};

/** Each may free rows for those after it. */
const SWEEPS = { runs, steps, events, parked_messages, catalogue_versions, wait_cancellations, activity_counts };

type Pruned = Record<keyof typeof SWEEPS, number>;

/** Prunes what is older than `before`, a short statement at a time. Any number of processes may do so at once. */
export async function pruneAll(db: Database, before: Date, signal?: AbortSignal): Promise<Pruned> {
  const counts: Record<string, number> = {};
  for (const [name, sweep] of Object.entries(SWEEPS)) {
    let count = 0;
    let next: Place | undefined = { at: new Date(0), seq: 0n };
    while (next && !signal?.aborted) {
      const done: Place[] = await sweep(db, before, next);
      count += done.length;
      next = done[BATCH - 1];
    }
    counts[name] = count;
  }
  return counts as Pruned;
}

/** Null when everything is to be kept. */
export function retentionMs({ RETENTION_DAYS }: Settings): number | null {
  return RETENTION_DAYS === 0 ? null : RETENTION_DAYS * DAY;
}

export function startPruning(db: Database, settings: Settings, log: Logger): Loop {
  const age = retentionMs(settings);
  return startLoop("Pruning", HOUR, log, async (stopping) => {
    if (age === null) return;
    const counts = await pruneAll(db, new Date((await confirmedTime(db)) - age), stopping);
    if (Object.values(counts).some(Boolean)) log.info(counts, "Pruned old payloads");
  });
}
