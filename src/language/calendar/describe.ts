/** Calendars and times in plain words. */

import { formatDuration, HOUR } from "../../common/duration.ts";
import type { DaysOff, TimeTrigger } from "../definition.ts";
import { lazy } from "../lazy.ts";
import { hasBothDayFields, spelledOutCron } from "./cron.ts";
import { describeRecurrence } from "./describe-recurrence.ts";
import { formatWall } from "./instant.ts";
import { recurrenceOptions } from "./recurrence.ts";
import { toWall } from "./zone.ts";

const cronstrue = lazy<typeof import("cronstrue").default>("cronstrue");

export function describeTrigger(trigger: TimeTrigger): string {
  const calendar = `${describeCalendar(trigger)} (${trigger.timezone})`;
  return `${calendar.charAt(0).toUpperCase()}${calendar.slice(1)}${describeDaysOff(trigger.days_off)}`;
}

function describeCalendar(trigger: TimeTrigger): string {
  switch (trigger.type) {
    case "cron": {
      const text = cronstrue().toString(spelledOutCron(trigger.cron), {
        use24HourTimeFormat: true,
        verbose: true,
        throwExceptionOnParseError: false,
      });
      return hasBothDayFields(trigger.cron) ? text.replace(/, and (?=on )/, ", and also ") : text;
    }
    case "interval":
      return `every ${formatDuration(trigger.every)}${HOUR % trigger.every === 0 ? "" : ", counted from 1970-01-01 00:00 UTC"}`;
    case "recurrence":
      return `${describeRecurrence(recurrenceOptions(trigger.rrule, trigger.start, trigger.timezone))}, from ${trigger.start.slice(0, 10)}`;
    case "scheduled":
      return `once, on ${describeTime(Date.parse(trigger.at), trigger.timezone)}`;
  }
}

function describeDaysOff(daysOff: DaysOff | null): string {
  if (!daysOff) return "";
  const { weekends, holidays, dates, move } = daysOff;
  const kinds = [
    ...(weekends ? ["weekends"] : []),
    ...(holidays ? [`public holidays in ${holidays}`] : []),
    ...(dates.length > 2 ? [`${dates.length} listed dates`] : dates),
  ];
  if (kinds.length === 0) return "";
  const days = new Intl.ListFormat("en-GB").format(kinds);
  return move === "skip" ? `, but not on ${days}` : `, moved from ${days} to the ${move} working day`;
}

/** `Mon 2027-01-04 09:00`, with seconds only when there are any. */
export function describeTime(instant: number, zone: string): string {
  const wall = toWall(instant, zone);
  return `${new Date(wall).toUTCString().slice(0, 3)} ${formatWall(wall).replace("T", " ").replace(/:00$/, "")}`;
}
