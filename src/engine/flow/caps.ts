/**
 * The caps that stop a runaway definition. They count what is really made or changed: a repeat or a `resolve` is free.
 * The hourly cap counts a step at its run's `counted_at`, so a backlog weighs no more than it would have on time.
 */

import { allEnded } from "../../common/deadline.ts";
import { DAY, MINUTE } from "../../common/duration.ts";
import type { Governance } from "../../language/definition.ts";
import { timeOf } from "../../language/event.ts";
import { type Database, lock, type Queries } from "../../store/database.ts";
import type { ArrivingEvent } from "../../store/events.ts";
import { Prisma } from "../../store/generated/client.ts";
import { together } from "../../store/together.ts";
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
  if (attempt.step.admitted_at) return;
  const { full } = await admitInOrder(attempt.ledger.db, { attempt, caps });
  if (full) throw new StepWait({ kind: "release", detail: full });
}

const admitInOrder = together((db: Database, asking: { attempt: Attempt; caps: Caps }[]) =>
  db.$transaction(async (tx) => {
    const steps = asking.map(({ attempt }) => attempt.step);
    await lock(tx, ...steps.map(({ lineage }) => `caps ${lineage}`));
    const before = await addToCounts(tx, steps, 1);
    const ofRuns = new Map<string, number>();
    const ofLineages = new Map<string, Record<number, number>>();

    const answers = asking.map(({ attempt, caps }, index) => {
      const { run_id, lineage } = attempt.step;
      const { minute, admitted, ...stored } = before[index] as Counted;
      const inRun = ofRuns.get(run_id) ?? stored.inRun;
      const byMinute = { ...stored.byMinute, ...ofLineages.get(lineage) };
      const full = admitted ? null : fullCap(caps, { inRun, minute, byMinute });
      const counts = !admitted && !full;
      if (counts) {
        ofRuns.set(run_id, inRun + 1);
        ofLineages.set(lineage, { ...byMinute, [minute]: (byMinute[minute] ?? 0) + 1 });
      }
      return { attempt, full, admitted_no: counts ? inRun + 1 : null };
    });
    const held = answers.flatMap(({ attempt, full }) => (full ? attempt.step : []));
    if (held.length > 0) await addToCounts(tx, held, -1);
    const admitted_at = new Date();
    await allEnded(
      answers.map(async ({ attempt, admitted_no }) => admitted_no && attempt.admit({ admitted_at, admitted_no }, tx)),
    );
    return answers;
  }),
);

/** A step is `admitted` already when the reply to an earlier commit was lost. */
type Counted = Usage & { admitted: boolean };

/** Adds to the count of each step's minute, and gives what had been counted before, in the same statement. */
function addToCounts(tx: Queries, steps: Step[], amount: number): Promise<Counted[]> {
  return tx.$queryRaw`
    WITH steps AS (
      SELECT place, run_id AS run, step.lineage, admitted_at IS NOT NULL AS admitted,
        floor(extract(epoch FROM counted_at) / 60)::int AS minute
      FROM unnest(${steps.map(({ id }) => id)}::text[]) WITH ORDINALITY AS given (id, place)
        JOIN task_spawn_log step USING (id) JOIN activity_runs ON activity_runs.id = run_id
    ), added AS (
      INSERT INTO cap_counts SELECT lineage, minute, count(*) * ${amount}::int FROM steps WHERE NOT admitted GROUP BY lineage, minute
      ON CONFLICT (lineage, minute) DO UPDATE SET tasks = cap_counts.tasks + excluded.tasks)
    SELECT minute, admitted, (SELECT coalesce(max(admitted_no), 0) FROM task_spawn_log WHERE run_id = run) AS "inRun",
      (SELECT json_object_agg(near.minute, tasks) FROM cap_counts near
       WHERE near.lineage = steps.lineage AND near.minute BETWEEN steps.minute - 59 AND steps.minute + 59) AS "byMinute"
    FROM steps ORDER BY place`;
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
