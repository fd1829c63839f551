/** Makes Temporal's Schedules agree with the `schedules` table. */
import { type Client, ScheduleAlreadyRunning, ScheduleNotFoundError } from "@temporalio/client";
import pMap from "p-map";
import { MINUTE, SECOND } from "../../common/duration.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import { nextOccurrence } from "../../language/calendar/occurrences.ts";
import { allowLongPauses, type Database, lock } from "../../store/database.ts";
import type { Schedule } from "../../store/schedules.ts";
import { OVERLAP, scheduleSpec, temporalSchedule } from "./temporal-schedule.ts";

export interface ScheduleParts {
  db: Database;
  temporal: Client;
  taskQueue: string;
}

const CONCURRENCY = 8;
/** Small enough that the transaction which holds the lock is never idle for long. */
const BATCH = 3 * CONCURRENCY;
/**
 * A Schedule acts only on times after Temporal has taken it up, which a busy server does well after it was written. So
 * one that is due this soon is also triggered. That wake comes once it has been taken up, and finds what it missed.
 */
const TAKEN_UP_WITHIN = MINUTE;

export function withDeadline<T>(temporal: Client, call: () => Promise<T>): Promise<T> {
  return temporal.withDeadline(Date.now() + 30 * SECOND, call);
}

/** Writes the Schedules that have changed or need renewing, and gives their number. The others cost no call. */
export async function applySchedules(parts: ScheduleParts): Promise<number> {
  const { db, temporal } = parts;
  const failures = new Map<string, string>();
  const waiting = (): Promise<Schedule[]> => db.$queryRaw<Schedule[]>`
    SELECT * FROM schedules
    WHERE (version <> applied_version OR cursor >= renew_at) AND lineage <> ALL(${[...failures.keys()]}::text[])
    ORDER BY next_at LIMIT ${BATCH}`;
  let written = 0;

  while (failures.size < CONCURRENCY && (await waiting()).length > 0) {
    // The SDK sends no conflict token with an update, so there must be one writer.
    await db.$transaction(async (tx) => {
      await allowLongPauses(tx);
      await lock(tx, "schedules");
      const write = async (row: Schedule): Promise<void> => {
        try {
          await withDeadline(temporal, () => apply(parts, row));
          written++;
        } catch (error) {
          failures.set(row.lineage, `${row.temporal_id}: ${messageOf(Object(error).cause ?? error)}`);
        }
      };
      await pMap(await waiting(), write, { concurrency: CONCURRENCY });
    });
  }
  const [first] = failures.values();
  if (first) throw new UserError(`Temporal did not take every Schedule. A running worker will try again. ${first}`);
  return written;
}

async function apply({ db, temporal, taskQueue }: ScheduleParts, row: Schedule): Promise<void> {
  const handle = temporal.schedule.getHandle(row.temporal_id);
  for (const id of row.retired_ids) {
    const reused = await db.schedule.count({ where: { temporal_id: id } });
    if (!reused) await temporal.schedule.getHandle(id).delete().catch(unlessNotFound);
  }
  let renew_at: Date | null = null;
  if (row.trigger && !row.cancelled && nextOccurrence(row.trigger, row.cursor.getTime())) {
    const { spec, renewAt } = scheduleSpec(row.trigger, row.cursor.getTime());
    const options = { ...temporalSchedule(row, row.trigger, taskQueue), spec };
    let state = options.state ?? {};
    await temporal.schedule.create(options).catch((error: unknown) => {
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      return handle.update((found) => {
        // A mere renewal does not undo a pause that somebody made in Temporal.
        if (row.version === row.applied_version) state = found.state;
        return { ...options, state };
      });
    });
    const isDueSoon = row.next_at && row.next_at.getTime() <= Date.now() + TAKEN_UP_WITHIN;
    if (isDueSoon && !state.paused) await handle.trigger(OVERLAP);
    renew_at = renewAt;
  } else {
    await handle.delete().catch(unlessNotFound);
  }
  await db.schedule.updateMany({
    where: { lineage: row.lineage, version: row.version },
    data: { applied_version: row.version, retired_ids: [], renew_at },
  });
}

function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof ScheduleNotFoundError)) throw error;
}

type Standing = Pick<Schedule, "lineage" | "temporal_id" | "next_at">;

/**
 * Has the Schedules that Temporal has lost written again, and triggers those that were due before `lateBefore`.
 * One that an operator has paused in Temporal itself is left alone.
 */
export async function auditSchedules({ db, temporal }: ScheduleParts, lateBefore = 0): Promise<void> {
  const rows = await db.$queryRaw<Standing[]>`
    SELECT lineage, temporal_id, next_at FROM schedules WHERE next_at IS NOT NULL AND version = applied_version`;
  const missing = await unlisted(temporal, rows);

  const check = async ({ lineage, temporal_id, next_at }: Standing): Promise<void> => {
    const late = Number(next_at) < lateBefore;
    if (!missing.has(temporal_id) && !late) return;
    // The list lags behind, so only asking for the Schedule itself shows that it is gone.
    const handle = temporal.schedule.getHandle(temporal_id);
    const found = await handle.describe().catch(unlessNotFound);
    if (found && (found.state.paused || !late)) return;
    // With no wake under way, its times may be what is wrong: they have run out, or somebody has edited them.
    if (found?.info.runningActions.length) await handle.trigger(OVERLAP);
    else await db.schedule.updateMany({ where: { lineage, next_at }, data: { version: { increment: 1 } } });
  };
  await pMap(rows, (row) => withDeadline(temporal, () => check(row)), { concurrency: CONCURRENCY });
}

/** What a sync does. Gives the number of Schedules written. */
export async function reconcileSchedules(parts: ScheduleParts): Promise<number> {
  await auditSchedules(parts);
  return applySchedules(parts);
}

/** Those of these Schedules that Temporal does not list. */
async function unlisted(temporal: Client, rows: Standing[]): Promise<Set<string>> {
  const ids = rows.map((row) => row.temporal_id);
  if (await allAreThere(temporal, ids).catch(() => false)) return new Set();
  const missing = new Set(ids);
  await withDeadline(temporal, async () => {
    for await (const { scheduleId } of temporal.schedule.list({ pageSize: 1000 })) missing.delete(scheduleId);
  });
  return missing;
}

/**
 * Listing Schedules is slow, and counting the workflows behind them is not. By id, so that no other can stand in. These
 * workflows are internal to Temporal, so a server may have none, or refuse the query.
 */
async function allAreThere(temporal: Client, scheduleIds: string[]): Promise<boolean> {
  const ids = scheduleIds.map((id) => JSON.stringify(`temporal-sys-scheduler:${id}`));
  while (ids.length > 0) {
    const some = ids.splice(0, 250);
    const query = `TemporalNamespaceDivision = "TemporalScheduler" AND ExecutionStatus = "Running" AND WorkflowId IN (${some})`;
    const { count } = await withDeadline(temporal, () => temporal.workflow.count(query));
    if (count !== some.length) return false;
  }
  return true;
}
