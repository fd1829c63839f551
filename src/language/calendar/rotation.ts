/** Whose turn it is. Nothing is stored: the answer follows from the file and the time. */

import { DAY } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import type { ActivityDefinition, TimeTrigger } from "../definition.ts";
import type { Cause } from "../plan.ts";
import { formatDate, readWall } from "./instant.ts";
import { lastOccurrence, nextOccurrence, type Occurrence, occurrences, timeTriggerOf } from "./occurrences.ts";
import { readSpan } from "./span.ts";
import { addMonths, fromWall, modulo, toWall } from "./zone.ts";

/** Turns by occurrence are counted one by one from `start`. This is more than 20 years of hourly ones. */
const MAX_COUNTED = 200_000;

interface Rotation {
  members: string[];
  /** The length of a turn as written (`1w`, `1mo`), or `occurrence` for one turn each time the calendar fires. */
  every: string;
  /** A local date or time. */
  start: string;
  /** Local dates, both ends included. */
  overrides: { from: string; to: string; member: string }[];
}

/** The number of a turn, with a wall time in it and in the turns before and after, by which overrides apply. */
interface Turn {
  index: number;
  wall: number;
  previous: number;
  next: number;
}

export function rotationAt(
  source: Rotation,
  cause: Cause,
  definition: Pick<ActivityDefinition, "timezone" | "triggers">,
): { current: string; previous: string; next: string } {
  const zone = definition.timezone;
  const trigger = timeTriggerOf(definition);
  const start = readWall(source.start, zone);
  // An occurrence that a day off has moved keeps the turn of the day that it was meant for.
  const wall = toWall(Date.parse(cause.kind === "schedule" ? cause.nominal : cause.now), zone);
  const turn =
    source.every === "occurrence" && trigger
      ? turnByOccurrence(source, trigger, fromWall(start, zone), Date.parse(cause.now), wall)
      : turnByTime(source.every, start, wall);

  const holder = (index: number, when: number): string => {
    const date = formatDate(when);
    const override = source.overrides.findLast(({ from, to }) => from <= date && date <= to);
    return override?.member ?? source.members[modulo(index, source.members.length)] ?? "";
  };
  return {
    current: holder(turn.index, turn.wall),
    previous: holder(turn.index - 1, turn.previous),
    next: holder(turn.index + 1, turn.next),
  };
}

function turnByTime(every: string, start: number, wall: number): Turn {
  const span = readSpan(every);
  const beginning = (index: number): number =>
    "months" in span ? addMonths(start, index * span.months) : start + index * span.milliseconds;
  const roughLength = "months" in span ? span.months * 30.44 * DAY : span.milliseconds;
  let index = Math.floor((wall - start) / roughLength) + 1;
  while (beginning(index) > wall) index--;
  return { index, wall, previous: beginning(index) - 1, next: beginning(index + 1) };
}

function turnByOccurrence(source: Rotation, trigger: TimeTrigger, start: number, now: number, wall: number): Turn {
  const wallOf = (occurrence: Occurrence | undefined): number =>
    occurrence ? toWall(occurrence.nominal, trigger.timezone) : wall;
  const current = lastOccurrence(trigger, start - 1, now);
  return {
    index: Math.max(0, countOccurrences(source, trigger, start, now) - 1),
    wall,
    previous: wallOf(current && lastOccurrence(trigger, start - 1, current.at - 1)),
    next: wallOf(nextOccurrence(trigger, now)),
  };
}

/** How far each rotation has been counted, so that the next run goes on from there. */
const counted = new WeakMap<Rotation, { trigger: TimeTrigger; until: number; count: number }>();

/** The occurrences up to `now` that were meant for `start` or later. */
function countOccurrences(source: Rotation, trigger: TimeTrigger, start: number, now: number): number {
  if (trigger.type === "interval" && !trigger.days_off) {
    return Math.floor(now / trigger.every) - Math.floor((start - 1) / trigger.every);
  }
  const known = counted.get(source);
  const movedEarly = trigger.days_off?.move === "previous" ? 31 * DAY : 0;
  let { until, count } =
    known?.trigger === trigger && known.until <= now ? known : { until: start - movedEarly - 1, count: 0 };
  for (const { at, nominal } of occurrences(trigger, until, now)) {
    if (count > MAX_COUNTED) break;
    if (nominal >= start) count++;
    until = at;
  }
  counted.set(source, { trigger, until, count });
  if (count <= MAX_COUNTED) return count;
  refuse(`the rotation has had more than ${MAX_COUNTED} turns. Move its \`start\` later, or give \`every\` a length`);
}
