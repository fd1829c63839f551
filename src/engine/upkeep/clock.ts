/**
 * A clock that was ahead for a while leaves times in the future: cursors, leases, waits and stamps. Each would hold its
 * work up until the clock got there again, so they are all moved back here.
 */
import { DAY, HOUR, MINUTE } from "../../common/duration.ts";
import { type Database, lock, type Queries } from "../../store/database.ts";
import { Prisma } from "../../store/generated/client.ts";
import { rewindSchedules } from "../../store/schedules.ts";
import { minuteOf } from "../flow/caps.ts";
import { TRANSIT_MS } from "../rule-waits/rows.ts";

/** Two clocks that differ by less than this are taken to agree. */
export const CLOCK_TOLERANCE = MINUTE;

export interface ClockError {
  /** The first time that the wrong clock is known to have shown, and the last. */
  leaptTo: Date;
  reached: Date;
  /** The last time before it went wrong, as far as that is known. */
  lastGood: Date;
}

/** Call it before a worker's beat is stored. The first beat of all is compared with Postgres's clock. */
export async function noteClockGap(queries: Queries, now: number): Promise<void> {
  await queries.$executeRaw`
    INSERT INTO clock_gaps
    SELECT since, ${new Date(now)} FROM coalesce((SELECT seen_at FROM schedule_uptime), now()) AS since
    WHERE since < ${new Date(now - CLOCK_TOLERANCE)} ON CONFLICT DO NOTHING`;
}

/** The time to go by for what cannot be undone. A leap of the clock counts only once it has lasted for an hour. */
export async function confirmedTime(queries: Queries): Promise<number> {
  const now = Date.now();
  const [{ time }] = await queries.$queryRaw<[{ time: Date }]>`
    SELECT least(${new Date(now)}::timestamptz, (SELECT seen_at FROM schedule_uptime),
      (SELECT min(since) FROM clock_gaps WHERE until > ${new Date(now - HOUR)})) AS time`;
  return time.getTime();
}

/**
 * Null unless stored times are ahead of a clock that can be believed. Stored times are also ahead of a clock that has
 * fallen behind, as after a boot without a network. That one shows a time which the workers have lived through, whereas
 * one that was put right shows a time which they leapt over.
 */
export async function findClockError(queries: Queries, now: number): Promise<ClockError | null> {
  const soon = new Date(now + CLOCK_TOLERANCE);
  const [error] = await queries.$queryRaw<ClockError[]>`
    SELECT coalesce(gap.until, reached) AS "leaptTo", reached, least(gap.since, ${new Date(now)}) AS "lastGood"
    FROM schedule_uptime,
      greatest(seen_at, (SELECT max(cursor) FROM schedules), (SELECT max(created_at) FROM activity_runs)) AS reached,
      (SELECT min(since) AS since, min(until) AS until FROM clock_gaps WHERE since <= ${soon} AND until > ${soon}) AS gap
    WHERE reached > ${soon} AND (seen_at <= ${soon} OR gap.since IS NOT NULL)`;
  return error ?? null;
}

/** By table, the columns that say when something happened. */
const STAMPS = {
  activity_runs: ["created_at", "started_at", "planned_at", "finished_at"],
  task_spawn_log: ["created_at", "waiting_since", "admitted_at", "finished_at"],
  tracker_writes: ["last_sent_at"],
  tracker_states: ["paused_since"],
  issue_keys: ["resolved_at"],
  approvals: ["created_at", "paused_at"],
  model_calls: ["created_at"],
  worker_slots: ["taken_at"],
  events: ["received_at"],
  rule_waits: ["started_at", "ended_at"],
  wait_cancellations: ["at"],
  watched_hooks: ["taken_at", "failing_since"],
  missed_deliveries: ["found_at"],
  watches: ["since", "contacted_at", "failing_since"],
  receivers: ["started_at", "seen_at"],
  schedule_uptime: ["up_since", "seen_at"],
};

/** The columns that say from when to search a forge. Too early costs a few requests, and too late would miss something. */
const SEARCH_STARTS = { tracker_writes: ["first_sent_at"], watched_hooks: ["read_until"], watches: ["checked_until"] };

type Deadline = [table: string, column: string, only?: Prisma.Sql];

/** The columns that say when something is due. One that may rightly be days away moves only if the wrong clock set it. */
function deadlines({ reached, lastGood }: ClockError, now: Date): Deadline[] {
  const { sql } = Prisma;
  // To cut these short could let a write be sent twice, so a small error is waited out.
  const farOff = new Date(now.getTime() + 15 * MINUTE);
  return [
    ["activity_runs", "dispatch_at"],
    ["activity_runs", "burst_ends_at"],
    ["activity_runs", "replan_at"],
    ["activity_runs", "throttled_until", sql`planned_at > ${lastGood}`],
    ["activity_runs", "counted_at", sql`coalesce(planned_at, created_at) > ${lastGood}`],
    ["task_spawn_log", "lease_until", sql`lease_until > ${farOff}`],
    ["task_spawn_log", "not_before", sql`status <> 'waiting_for_approval'`],
    [
      "task_spawn_log",
      "not_before",
      sql`status = 'waiting_for_approval' AND id IN (
        SELECT unnest(step_ids) FROM approval_tasks JOIN approvals ON approvals.id = approval_id
        WHERE approvals.created_at > ${now})`,
    ],
    ["approvals", "expires_at", sql`created_at > ${now}`],
    ["tracker_writes", "settles_at", sql`settles_at > ${farOff}`],
    ["tracker_writes", "twin_check_at"],
    ["tracker_states", "paused_until"],
    ["tracker_states", "next_write_at"],
    ["tracker_states", "limit_ends_at"],
    ["task_states", "overdue_at", sql`overdue_at <= ${new Date(reached.getTime() + DAY)}`],
    // A deadline that was given as a time stays.
    [
      "rule_waits",
      "until",
      sql`started_at > ${now} AND EXISTS (
        SELECT FROM activity_definitions definition, jsonb_array_elements(rules_json) rule
        WHERE definition.lineage = rule_waits.lineage AND rule->>'id' = rule_id AND rule->'wait'->>'for' IS NOT NULL)`,
    ],
    ["missed_deliveries", "ask_at"],
    ["definition_repos", "due_at"],
  ];
}

/** Moves back what a wrong clock has left, and gives that error. Any number of processes may call it. */
export function correctStoredTimes(db: Database): Promise<ClockError | null> {
  return db.$transaction(async (tx) => {
    await lock(tx, "clock");
    const now = new Date();
    const error = await findClockError(tx, now.getTime());
    if (!error) return null;
    const { leaptTo, reached, lastGood } = error;
    const { sql, raw } = Prisma;
    const change = (table: string, column: string, value: Prisma.Sql, where: Prisma.Sql): Promise<number> =>
      tx.$executeRaw`UPDATE ${raw(table)} SET ${raw(column)} = ${value} WHERE ${where}`;

    // A wait that is nearer to the wrong clock than to the right one keeps what it had left when that was last read.
    const halfway = new Date((now.getTime() + leaptTo.getTime()) / 2);
    for (const [table, column, only = sql`true`] of deadlines(error, now)) {
      const left = sql`greatest(${raw(column)} - ${reached}::timestamptz, interval '0')`;
      await change(table, column, sql`${now}::timestamptz + ${left}`, sql`${raw(column)} > ${halfway} AND ${only}`);
    }
    // A wait that was held under the wrong clock may not be due at all.
    const due = sql`until + ${TRANSIT_MS}::int * interval '1 ms'`;
    await tx.$executeRaw`
      UPDATE rule_waits SET due_at = ${due}, held_for = NULL
      WHERE status = 'waiting' AND (held_for IS NOT NULL OR started_at > ${now})`;
    for (const [columnsByTable, time] of [[STAMPS, now] as const, [SEARCH_STARTS, lastGood] as const]) {
      for (const [table, columns] of Object.entries(columnsByTable)) {
        for (const column of columns) await change(table, column, sql`${time}`, sql`${raw(column)} > ${now}`);
      }
    }
    // A workflow may be asleep until one of the old times.
    await change("activity_runs", "dispatch_at", sql`${now}`, sql`dispatch_at > ${now} AND burst_key IS NULL`);
    await rewindSchedules(tx, lastGood, now);
    await tx.capCount.deleteMany({ where: { minute: { gt: minuteOf(now) } } });
    await tx.clockGap.deleteMany({ where: { until: { gt: now } } });
    return error;
  });
}
