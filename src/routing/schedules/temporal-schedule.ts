/**
 * A Temporal Schedule cannot express our calendars (days off, recurrence rules, what happens when the clocks change),
 * so it lists their next instants, in UTC. It is renewed when half of them have passed.
 */
import {
  type CalendarSpec,
  MONTHS,
  type ScheduleOptions,
  ScheduleOverlapPolicy,
  type ScheduleSpec,
} from "@temporalio/client";
import { SECOND } from "../../common/duration.ts";
import { describeTrigger } from "../../language/calendar/describe.ts";
import { occurrences } from "../../language/calendar/occurrences.ts";
import type { TimeTrigger } from "../../language/definition.ts";
import type { Schedule } from "../../store/schedules.ts";

/** One wake deals with all that is due, so one more behind it is enough, and none may be dropped. */
export const OVERLAP = ScheduleOverlapPolicy.BUFFER_ONE;

/** Temporal shows a Schedule's next ten times, and that many are left at a renewal. */
const INSTANTS = 20;
/** Temporal refuses a later year. */
const LAST_INSTANT = Date.UTC(2101, 0) - SECOND;

/** The times of the occurrences after `cursor`. `renewAt` is null when the spec covers all of them. */
export function scheduleSpec(trigger: TimeTrigger, cursor: number): { spec: ScheduleSpec; renewAt: Date | null } {
  if (trigger.type === "interval" && (trigger.days_off?.move ?? "skip") === "skip") {
    return { spec: { intervals: [{ every: trigger.every }] }, renewAt: null };
  }
  const instants: number[] = [];
  for (const { at } of occurrences(trigger, cursor, LAST_INSTANT)) if (instants.push(at) === INSTANTS) break;
  const halfway = instants.length === INSTANTS && instants[INSTANTS / 2 - 1];
  return { spec: { calendars: instants.map(calendarSpec) }, renewAt: halfway ? new Date(halfway) : null };
}

function calendarSpec(instant: number): CalendarSpec {
  const date = new Date(Math.ceil(instant / SECOND) * SECOND);
  return {
    year: date.getUTCFullYear(),
    month: MONTHS[date.getUTCMonth()],
    dayOfMonth: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
  };
}

type Untimed = Omit<ScheduleOptions, "spec">;

/** The Temporal Schedule that wakes a calendar, but for its times. */
export function temporalSchedule(row: Schedule, trigger: TimeTrigger, taskQueue: string): Untimed {
  const description = describeTrigger(trigger);
  return {
    scheduleId: row.temporal_id,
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
