import { DAY } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { ActivityDefinition } from "../definition.ts";
import { dayOffTest, type IsOff, workingDay } from "./days-off.ts";
import { formatDate, readWall } from "./instant.ts";
import { timeTriggerOf } from "./occurrences.ts";
import { readSpan } from "./span.ts";
import { addMonths, dayOf, fromWall, toWall } from "./zone.ts";

export const MAX_WORKING_DAYS = 1000;
const WEEKENDS = { weekends: true, holidays: null, dates: [] };

/** What says which days are working days. */
export type WorkingCalendar = Pick<ActivityDefinition, "timezone" | "days_off" | "triggers">;

/** The number in `5 working days`, or null for other text. */
export function readWorkingDays(text: string): number | null {
  const [, count] = /^(\d+)\s*(?:(?:working|business|work)[\s_-]*days?|wd|bd)$/i.exec(text) ?? [];
  if (Number(count) > MAX_WORKING_DAYS) refuse(`"${text}" is more than ${MAX_WORKING_DAYS} working days`);
  return count === undefined ? null : Number(count);
}

const dayOffTestOf = memoizeWeakly((calendar: WorkingCalendar): IsOff => {
  const lists = [calendar.days_off ?? WEEKENDS, timeTriggerOf(calendar)?.days_off];
  const tests = lists.flatMap((daysOff) => (daysOff ? dayOffTest(daysOff) : []));
  return (day) => tests.some((test) => test(day));
});

/** The same local time of day, `count` working days later or earlier. With 0, a day off gives the next working day. */
export function afterWorkingDays(wall: number, count: number, calendar: WorkingCalendar): number {
  const isOff = dayOffTestOf(calendar);
  const step = count < 0 ? -DAY : DAY;
  let day = dayOf(wall);
  for (let counted = 0; counted < Math.abs(count); counted++) day = workingDay(day + step, step, isOff);
  return workingDay(day, step, isOff) + wall - dayOf(wall);
}

/** The most working days that a wait from the earlier instant could last and be over by the later. Negative if `to` is first. */
export function workingDaysBetween(from: number, to: number, calendar: WorkingCalendar): number {
  if (to < from) return 0 - workingDaysBetween(to, from, calendar);
  const { timezone } = calendar;
  const isOff = dayOffTestOf(calendar);
  const start = toWall(from, timezone);
  const today = dayOf(toWall(to, timezone));
  const lastWholeDay = fromWall(today + start - dayOf(start), timezone) <= to ? today : today - DAY;
  let count = 0;
  for (let day = dayOf(start) + DAY; day <= lastWholeDay; day += DAY) if (!isOff(day)) count++;
  return count;
}

/** The local date that a `due` means: a date, a timestamp, or `3d`, `2w`, `1mo` or `5 working days` after `now`. */
export function resolveDue(text: string, now: string, definition: WorkingCalendar): string {
  const zone = definition.timezone;
  const due = text.trim().replace(/^(in\s+|\+)/i, "");
  const wall = toWall(Date.parse(now), zone);

  const days = readWorkingDays(due);
  if (days !== null) return formatDate(afterWorkingDays(wall, days, definition));
  if (/^\d{4}[-/.\d]|[-/. ]\d{4}\b/.test(due)) return formatDate(readWall(due, zone));
  if (!/^[\d.]+\s*[a-z]/i.test(due)) {
    refuse(`"${text}" is not a due date. Write a date such as 2027-01-04, or 3d, 2w, 1mo or 5 working days`);
  }
  const span = readSpan(due);
  return formatDate("months" in span ? addMonths(wall, span.months) : wall + span.milliseconds);
}
