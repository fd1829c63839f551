/** When a time trigger fires. `next`, the service, `backfill` and `backtest` all ask here. */

import { DAY } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { ActivityDefinition, DaysOff, TimeTrigger } from "../definition.ts";
import type { Cause } from "../plan.ts";
import { cronMatcher } from "./cron.ts";
import { dayOffTest, workingDay } from "./days-off.ts";
import { formatInstant } from "./instant.ts";
import { recurrenceMatcher } from "./recurrence.ts";
import { dayOf, fromWall, type NextMatch, toWall } from "./zone.ts";

export interface Occurrence {
  at: number;
  /** When it would have been without `days_off`. */
  nominal: number;
}

/** A calendar with nothing but days off for this long is taken to have ended. */
const HORIZON = 50 * 365 * DAY;

export function timeTriggerOf(definition: Pick<ActivityDefinition, "triggers">): TimeTrigger | undefined {
  return definition.triggers.find((trigger) => trigger.type !== "event" && trigger.type !== "manual");
}

export function requireTimeTrigger(definition: ActivityDefinition): TimeTrigger {
  const trigger = timeTriggerOf(definition);
  if (trigger) return trigger;
  throw new UserError(`${definition.id} has no time trigger (cron, interval, recurrence or scheduled).`);
}

/** The occurrences with `after < at <= until`, in order, and never two at one instant. */
export function* occurrences(trigger: TimeTrigger, after: number, until = Infinity): Generator<Occurrence, undefined> {
  const next: Next = trigger.days_off ? withDaysOff(trigger, trigger.days_off) : (at) => firstAfter(trigger, at);
  for (let found = next(after); found && found.at <= until; found = next(found.at)) yield found;
}

export function nextOccurrence(trigger: TimeTrigger, after: number): Occurrence | undefined {
  return occurrences(trigger, after).next().value;
}

/** The latest occurrence with `after < at <= until`, found by halving, however many there are. */
export function lastOccurrence(trigger: TimeTrigger, after: number, until: number): Occurrence | undefined {
  let latest = occurrences(trigger, after, until).next().value;
  let end = until;
  while (latest && occurrences(trigger, latest.at, end).next().value) {
    const middle = Math.floor((latest.at + end) / 2);
    const later = occurrences(trigger, middle, end).next().value;
    if (later) latest = later;
    else end = middle;
  }
  return latest;
}

export function causeOf({ at, nominal }: Occurrence): Extract<Cause, { kind: "schedule" }> {
  return { kind: "schedule", now: formatInstant(at), nominal: formatInstant(nominal) };
}

/** The cause of a run at `at`, which need not be an occurrence. */
export function causeAt(definition: Pick<ActivityDefinition, "triggers">, at: number): Cause {
  const trigger = timeTriggerOf(definition);
  return causeOf((trigger && occurrences(trigger, at - 1, at).next().value) ?? { at, nominal: at });
}

/** Triggers that follow the local clock. The others name instants. */
type WallTrigger = Extract<TimeTrigger, { type: "cron" | "recurrence" }>;
type InstantTrigger = Exclude<TimeTrigger, WallTrigger>;

function followsWall(trigger: TimeTrigger): trigger is WallTrigger {
  return trigger.type === "cron" || trigger.type === "recurrence";
}

const matcherOf = memoizeWeakly(
  (trigger: WallTrigger): NextMatch =>
    trigger.type === "cron"
      ? cronMatcher(trigger.cron)
      : recurrenceMatcher(trigger.rrule, trigger.start, trigger.timezone),
);

/** An interval counts from 1970 in UTC, as Temporal's does, so no sync or restart shifts it. */
function nextInstant(trigger: InstantTrigger, after: number): number | null {
  if (trigger.type === "interval") return (Math.floor(after / trigger.every) + 1) * trigger.every;
  const at = Date.parse(trigger.at);
  return at > after ? at : null;
}

function nextWall(trigger: TimeTrigger, after: number): number | null {
  if (followsWall(trigger)) return matcherOf(trigger)(after);
  let at = nextInstant(trigger, fromWall(after, trigger.timezone) - 1);
  while (at !== null && toWall(at, trigger.timezone) <= after) at = nextInstant(trigger, at);
  return at === null ? null : toWall(at, trigger.timezone);
}

type Next = (after: number) => Occurrence | undefined;

/** The first occurrence after `after` among the wall times from `from` up to `to`, once they are moved by `shift`. */
function firstAfter(trigger: TimeTrigger, after: number, from = -Infinity, to = Infinity, shift = 0): ReturnType<Next> {
  const zone = trigger.timezone;
  if (shift === 0 && !followsWall(trigger)) {
    const at = nextInstant(trigger, Number.isFinite(from) ? Math.max(after, fromWall(from, zone) - 1) : after);
    return at !== null && toWall(at, zone) < to ? { at, nominal: at } : undefined;
  }
  let wall = nextWall(trigger, Math.max(toWall(after, zone) - shift, from - 1));
  for (; wall !== null && wall < to; wall = nextWall(trigger, wall)) {
    // In the second pass of a repeated hour, the wall times ahead have already been.
    const at = fromWall(wall + shift, zone);
    if (at > after) return { at, nominal: shift === 0 ? at : fromWall(wall, zone) };
  }
  return undefined;
}

function withDaysOff(trigger: TimeTrigger, daysOff: DaysOff): Next {
  const isOff = dayOffTest(daysOff);
  const step = { skip: 0, next: DAY, previous: -DAY }[daysOff.move];

  /** A working day, then the days off whose occurrences move onto it, nearest first. */
  const sourcesOf = (day: number): number[] => {
    const sources = [day];
    for (let source = day - step; step !== 0 && isOff(source); source -= step) sources.push(source);
    return sources;
  };

  return (after) => {
    let day = dayOf(toWall(after, trigger.timezone));
    while (day < after + HORIZON) {
      // The sort is stable, so of several at one instant the one that moved least stands for all.
      const [first] = (isOff(day) ? [] : sourcesOf(day))
        .flatMap((source) => firstAfter(trigger, after, source, source + DAY, day - source) ?? [])
        .sort((a, b) => a.at - b.at);
      if (first) return first;

      const wall = nextWall(trigger, Math.min(...sourcesOf(workingDay(day + DAY, DAY, isOff))) - 1);
      if (wall === null) return undefined;
      day = step === 0 ? dayOf(wall) : workingDay(dayOf(wall), step, isOff);
    }
    return undefined;
  };
}
