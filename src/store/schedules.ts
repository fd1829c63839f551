/** Where each calendar stands. Temporal's Schedules are written from these rows, and decide nothing themselves. */

import { canonicalJson, digest } from "../common/json.ts";
import { lastOccurrence, nextOccurrence, occurrences, timeTriggerOf } from "../language/calendar/occurrences.ts";
import type { TimeTrigger } from "../language/definition.ts";
import type { StoredDefinition } from "./catalogue.ts";
import type { Queries } from "./database.ts";
import type { Schedule as Row } from "./generated/client.ts";

export interface Schedule extends Omit<Row, "trigger"> {
  trigger: TimeTrigger | null;
}

type ChangedSchedule = Omit<Schedule, "applied_version" | "renew_at">;

/** In a steady order, so that two callers cannot deadlock. */
export async function lockSchedules(tx: Queries, lineages: string[]): Promise<Schedule[]> {
  return tx.$queryRaw<Schedule[]>`
    SELECT * FROM schedules WHERE lineage = ANY(${lineages}::text[]) ORDER BY lineage FOR UPDATE`;
}

/** The first occurrence after `after`, as a column's value. */
export function nextAt(trigger: TimeTrigger, after: number): Date | null {
  const next = nextOccurrence(trigger, after);
  return next ? new Date(next.at) : null;
}

/**
 * Takes in the definitions that a revision changes, in its transaction. A calendar that is new, changed or resumed
 * starts from now, so it never fires for the past.
 */
export async function followDefinitions(tx: Queries, definitions: StoredDefinition[]): Promise<void> {
  if (definitions.length === 0) return;
  const lineages = definitions.map(({ lineage }) => lineage);
  const locked = await lockSchedules(tx, lineages);
  const rows = new Map(locked.map((row) => [row.lineage, row]));
  const others = await tx.schedule.findMany({ select: { temporal_id: true, lineage: true } });
  const owners = new Map(others.map((row) => [row.temporal_id, row.lineage]));
  const now = Date.now();
  const changed: ChangedSchedule[] = [];

  for (const definition of definitions) {
    const { id, lineage } = definition;
    const old = rows.get(lineage);
    // What a rename leaves under the old id: its calendar has gone with the new one.
    if (!old && definition.status === "inactive") continue;
    const trigger = timeTriggerOf(definition) ?? null;
    const active = definition.status === "active";
    const sameCalendar = calendarOf(trigger) === calendarOf(old?.trigger ?? null);
    if (sameCalendar && (!old || (old.active === active && old.definition_id === id))) continue;

    const sameOneOff =
      trigger?.type === "scheduled" && old?.trigger?.type === "scheduled" && trigger.at === old.trigger.at;
    const cancelled = sameOneOff && old?.cancelled === true;
    const goesOn = old !== undefined && sameCalendar && old.active === active;
    if (old?.trigger && old.next_at && !goesOn) {
      await recordSkip(tx, lineage, old.trigger, old.cursor.getTime(), now, active ? "changed" : "stopped");
    }
    const cursor = goesOn ? old.cursor.getTime() : Math.max(now, old?.cursor.getTime() ?? now);

    // A recurring `x-once` and a one-off `x` want the same name. Whichever comes second gets another.
    const name = `activity-schedule-${id}${trigger?.type === "scheduled" ? "-once" : ""}`;
    const temporalId = (owners.get(name) ?? lineage) === lineage ? name : `${name}-${digest(lineage).slice(0, 8)}`;
    owners.set(temporalId, lineage);
    changed.push({
      lineage,
      definition_id: id,
      trigger,
      active,
      cancelled,
      cursor: new Date(cursor),
      next_at: trigger && active && !cancelled ? nextAt(trigger, cursor) : null,
      last_at: trigger?.type === "scheduled" && !sameOneOff ? null : (old?.last_at ?? null),
      temporal_id: temporalId,
      retired_ids: old ? [...old.retired_ids, old.temporal_id].filter((each) => each !== temporalId) : [],
      version: (old?.version ?? 0) + 1,
    });
  }
  await saveSchedules(tx, changed);
  // A definition that was renamed to an id in use ends the calendar that the id had.
  await tx.$executeRaw`
    UPDATE schedules SET trigger = NULL, next_at = NULL, version = version + 1
    WHERE definition_id = ANY(${definitions.map(({ id }) => id)}::text[]) AND lineage <> ALL(${lineages}::text[])`;
}

/** What decides a trigger's occurrences. */
function calendarOf(trigger: TimeTrigger | null): string {
  return canonicalJson(trigger && { ...trigger, missed: null });
}

async function saveSchedules(tx: Queries, rows: ChangedSchedule[]): Promise<void> {
  if (rows.length === 0) return;
  const json = JSON.stringify(rows.map((row) => ({ ...row, applied_version: 0 })));
  await tx.$executeRaw`
    INSERT INTO schedules SELECT * FROM json_populate_recordset(NULL::schedules, ${json}::json)
    ON CONFLICT (lineage) DO UPDATE
    SET definition_id = excluded.definition_id, trigger = excluded.trigger, active = excluded.active,
        cancelled = excluded.cancelled, cursor = excluded.cursor, next_at = excluded.next_at,
        last_at = excluded.last_at, temporal_id = excluded.temporal_id, retired_ids = excluded.retired_ids,
        version = excluded.version`;
}

/**
 * Takes back the cursors that are ahead of the clock. What was skipped since `lastGood` is decided again. What has run
 * does not run twice, since a run's id comes from its occurrence.
 */
export async function rewindSchedules(tx: Queries, lastGood: Date, now: Date): Promise<void> {
  const rows = await tx.$queryRaw<Schedule[]>`
    SELECT * FROM schedules WHERE cursor > ${now} ORDER BY lineage FOR UPDATE`;
  for (const { lineage, trigger, active, cancelled, last_at } of rows) {
    const where = { lineage, last_at: { gt: lastGood } };
    const skips = await tx.scheduleSkip.findMany({ where });
    await tx.scheduleSkip.deleteMany({ where });
    // Any other skip belongs to an earlier calendar, or began a pause.
    const missed = skips.every(({ reason }) => reason === "missed") ? skips : [];
    const cursor = Math.min(now.getTime(), ...missed.map(({ first_at }) => first_at.getTime() - 1));
    const goesOn = trigger && active && !cancelled && !(trigger.type === "scheduled" && last_at);
    await tx.schedule.update({
      where: { lineage },
      data: { cursor: new Date(cursor), next_at: goesOn ? nextAt(trigger, cursor) : null, version: { increment: 1 } },
    });
  }
}

/** `missed`: by that policy. The others: it was already due when its calendar was changed, or paused or removed. */
export type SkipReason = "missed" | "changed" | "stopped";

const MAX_COUNTED = 10_000;
const SKIPS_KEPT = 100;

/** Records that the occurrences with `after < at <= until`, if there are any, will not fire. */
export async function recordSkip(
  tx: Queries,
  lineage: string,
  trigger: TimeTrigger,
  after: number,
  until: number,
  reason: SkipReason,
): Promise<void> {
  const [first, last] = [nextOccurrence(trigger, after), lastOccurrence(trigger, after, until)];
  if (!first || !last) return;
  let count = 0;
  for (const _ of occurrences(trigger, after, until)) if (++count === MAX_COUNTED) break;
  await tx.scheduleSkip.create({
    data: { lineage, first_at: new Date(first.at), last_at: new Date(last.at), count, reason },
  });
  await tx.$executeRaw`
    DELETE FROM schedule_skips
    WHERE seq IN (SELECT seq FROM schedule_skips WHERE lineage = ${lineage} ORDER BY seq DESC OFFSET ${SKIPS_KEPT})`;
}
