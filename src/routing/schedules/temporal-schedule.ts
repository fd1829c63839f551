import {
  type CalendarSpec,
  DAYS_OF_WEEK,
  MONTHS,
  type Range,
  type ScheduleOptions,
  ScheduleOverlapPolicy,
} from "@temporalio/client";
import { type AlarmCalendar, alarmOf } from "../../language/calendar/alarm.ts";
import { describeTrigger } from "../../language/calendar/describe.ts";
import type { TimeTrigger } from "../../language/definition.ts";
import type { Schedule } from "../../store/schedules.ts";

/** One wake deals with all that is due, so one more behind it is enough, and none may be dropped. */
export const OVERLAP = ScheduleOverlapPolicy.BUFFER_ONE;

/** The Temporal Schedule that wakes a calendar. */
export function temporalSchedule(row: Schedule, trigger: TimeTrigger, taskQueue: string): ScheduleOptions {
  const { calendars, intervals, endAt } = alarmOf(trigger, row.cursor.getTime());
  const description = describeTrigger(trigger);
  return {
    scheduleId: row.temporal_id,
    spec: {
      calendars: calendars.map(calendarSpec),
      intervals,
      endAt: endAt === undefined ? undefined : new Date(endAt),
    },
    action: {
      type: "startWorkflow",
      workflowType: "WakeScheduleWorkflow",
      workflowId: `${row.temporal_id}-wake`,
      taskQueue,
      args: [row.lineage],
      staticSummary: "Starts the runs that are due",
    },
    policies: { overlap: OVERLAP, catchupWindow: "365 days", pauseOnFailure: false },
    state: {
      paused: !row.active,
      note: row.active ? description : `The definition is not active. ${description}`,
      remainingActions: trigger.type === "scheduled" ? 1 : undefined,
    },
  };
}

function calendarSpec({ seconds, minutes, hours, days, months, weekdays, year }: AlarmCalendar): CalendarSpec {
  return {
    second: ranges(seconds),
    minute: ranges(minutes),
    hour: ranges(hours),
    dayOfMonth: ranges(days),
    month: months.length === 12 ? "*" : MONTHS.filter((_, index) => months.includes(index + 1)),
    dayOfWeek: weekdays.length === 7 ? "*" : DAYS_OF_WEEK.filter((_, index) => weekdays.includes(index)),
    year,
  };
}

/** Runs of neighbours as ranges, which read better in Temporal's UI. */
function ranges(values: number[]): Range<number>[] {
  const found: Range<number>[] = [];
  for (const value of values.toSorted((a, b) => a - b)) {
    const last = found.at(-1);
    if (last?.end === value - 1) last.end = value;
    else found.push({ start: value, end: value, step: 1 });
  }
  return found;
}
