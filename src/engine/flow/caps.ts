/**
 * The caps that stop a runaway definition. They count what is really made or changed: a repeat or a `resolve` is free.
 * The hourly cap counts a step at its run's `counted_at`, so a backlog weighs no more than it would have on time.
 */

import { DAY, MINUTE } from "../../common/duration.ts";
import type { Governance } from "../../language/definition.ts";
import { timeOf } from "../../language/event.ts";
import { lock, type Queries } from "../../store/database.ts";
import type { ArrivingEvent } from "../../store/events.ts";
import { Prisma } from "../../store/generated/client.ts";
import type { Attempt } from "../attempt.ts";
import { StepWait } from "../step-errors.ts";
import type { Step } from "../steps.ts";
import { waitColumns, waitOf } from "../waits.ts";

type Caps = Pick<Governance, "max_tasks_per_run" | "max_tasks_per_hour">;

/** What has been counted before a step. Minutes are numbered from 1970. */
interface Usage {
  inRun: number;
  /** The minute in which the step would count. */
  minute: number;
  /** The definition's steps by minute. Only those within an hour of `minute` matter. */
  byMinute: Record<number, number> | null;
}

/** As long as GitHub keeps a failed delivery. An import of years of history is therefore capped like any burst. */
const LONGEST_DELAY_MS = 3 * DAY;

/** When the runs of an event count against the hourly cap: when it happened, as far as that can be believed. */
export function countedAtOf({ envelope, received_at = new Date() }: ArrivingEvent): Date {
  const earliest = envelope.caught_up ? 0 : received_at.getTime() - LONGEST_DELAY_MS;
  return new Date(Math.max(Date.parse(timeOf(envelope)), earliest));
}

export function minuteOf(time: Date): number {
  return Math.floor(time.getTime() / MINUTE);
}

/** Names the cap that one more step would exceed, or gives null when there is room. */
export function fullCap(caps: Caps, { inRun, minute, byMinute }: Usage): string | null {
  if (inRun >= caps.max_tasks_per_run) return `max_tasks_per_run is ${caps.max_tasks_per_run}`;
  // Steps of later causes may have been counted first, so every 60 minutes that include this one need room.
  let inHour = 0;
  for (let last = minute - 59; last <= minute + 59; last++) {
    inHour += byMinute?.[last] ?? 0;
    if (last > minute) inHour -= byMinute?.[last - 60] ?? 0;
    if (inHour >= caps.max_tasks_per_hour) return `max_tasks_per_hour is ${caps.max_tasks_per_hour}`;
  }
  return null;
}

/** Counts the step against the caps, once, or has it held for a person to release or discard. */
export async function admit(attempt: Attempt, caps: Caps): Promise<void> {
  const { lineage, run_id, admitted_at } = attempt.step;
  if (admitted_at) return;
  await attempt.ledger.db.$transaction(async (tx) => {
    await lock(tx, `caps ${lineage}`);
    // One statement adds the step and reads the counts from before that. Holding the step rolls the addition back.
    const [usage] = await tx.$queryRaw<[Usage]>`
      WITH added AS (
        INSERT INTO cap_counts SELECT ${lineage}, floor(extract(epoch FROM counted_at) / 60), 1
        FROM activity_runs WHERE id = ${run_id}
        ON CONFLICT (lineage, minute) DO UPDATE SET tasks = cap_counts.tasks + 1 RETURNING minute)
      SELECT minute, (SELECT count(admitted_no)::int FROM task_spawn_log WHERE run_id = ${run_id}) AS "inRun",
        (SELECT json_object_agg(near.minute, tasks) FROM cap_counts near
         WHERE lineage = ${lineage} AND near.minute BETWEEN added.minute - 59 AND added.minute + 59) AS "byMinute"
      FROM added`;
    const detail = fullCap(caps, usage);
    if (detail) throw new StepWait({ kind: "release", detail });
    await attempt.admit({ admitted_at: new Date(), admitted_no: usage.inRun + 1 }, tx);
  });
}

/**
 * If a cap has held this step, holds the same step of the list's other items too, and says whether there were any.
 * A step with a key or with open input is left out, since it may turn out not to count. The caller holds the run's lock.
 */
export async function holdOtherItems(tx: Queries, { id, run_id, rule_id, step_id }: Step): Promise<boolean> {
  const held = await tx.ledgerStep.findFirst({ where: { id, status: "held" } });
  if (!held) return false;
  const untouched = { status: "pending", attempt: 0, admitted_at: null };
  const sureToCount = { leads: true, key_id: null, deferred: { equals: Prisma.DbNull } };
  const { count } = await tx.ledgerStep.updateMany({
    where: { run_id, rule_id, step_id, ...untouched, ...sureToCount },
    data: { status: "held", started_at: new Date(), ...waitColumns(waitOf(held)) },
  });
  return count > 0;
}
