/**
 * When a trigger's Temporal Schedule rings: at every occurrence, and at a few other times, when the wake finds nothing
 * due. It is all in UTC, so neither the server's zone data nor its handling of clock changes plays a part.
 */
import type { DaysOff, TimeTrigger } from "../definition.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../duration.ts";
import { groupBy } from "../group-by.ts";
import { lastOccurrence, nextOccurrence, patternOf, type WallTrigger } from "./occurrences.ts";
import { type Days, greatestCommonDivisor, modulo, type Outline, upTo } from "./pattern.ts";
import { dayOf, fromWall } from "./zone.ts";
import { type ZoneRules, zoneRules } from "./zone-rules.ts";

/** Rings when every field matches. Months count from 1 and weekdays from Sunday, 0. */
export interface AlarmCalendar {
  seconds: number[];
  minutes: number[];
  hours: number[];
  days: number[];
  months: number[];
  weekdays: number[];
  year?: number;
}

/** Rings whenever one of its calendars or intervals does, up to `endAt`. */
export interface Alarm {
  calendars: AlarmCalendar[];
  intervals: { every: number; offset: number }[];
  endAt?: number;
}

/** The alarm for the occurrences after `now`. */
export function alarmOf(trigger: TimeTrigger, now: number): Alarm {
  if (trigger.type === "scheduled") {
    // A one-off that is past keeps its date, so that its Schedule still shows when it was.
    const at = Math.ceil((nextOccurrence(trigger, now)?.at ?? Date.parse(trigger.at)) / SECOND) * SECOND;
    return { calendars: [{ ...calendarAt(at), year: new Date(at).getUTCFullYear() }], intervals: [] };
  }
  if (trigger.type === "interval" && !moves(trigger.days_off)) {
    return { calendars: [], intervals: [{ every: trigger.every, offset: 0 }] };
  }
  const rules = zoneRules(trigger.timezone, new Date(now).getUTCFullYear());
  return trigger.type === "interval" ? movedIntervalAlarm(trigger.every, rules) : wallAlarm(trigger, rules);
}

function moves(daysOff: DaysOff | null): daysOff is DaysOff {
  return daysOff !== null && daysOff.move !== "skip";
}

/** A moved tick keeps its local time: it shifts by whole days, and by any clock change in between. */
function movedIntervalAlarm(length: number, rules: ZoneRules): Alarm {
  const every = greatestCommonDivisor(length, DAY);
  const offsets = [...rules.monthsByOffset.keys()];
  const phases = new Set(offsets.flatMap((one) => offsets.map((other) => modulo(one - other, every))));
  return { calendars: gapCalendars(rules.gaps), intervals: [...phases].map((offset) => ({ every, offset })) };
}

function wallAlarm(trigger: WallTrigger, rules: ZoneRules): Alarm {
  const { outline, last } = patternOf(trigger);
  const dates = outline.days.flatMap((days) => withDaysOff(datesOf(days), trigger.days_off));
  const calendars = [...rules.monthsByOffset].flatMap(([offset, months]) =>
    timesInUtc(outline, offset).flatMap(({ shift, ...times }) =>
      dates.flatMap((each) => calendarsOf(shifted(each, shift), months).map((days) => ({ ...times, ...days }))),
    ),
  );
  const gaps = rules.gaps.filter((gap) => hasTimeIn(outline, gap));
  const alarm = { calendars: distinct([...calendars, ...gapCalendars(gaps)]), intervals: [] };
  if (last === null) return alarm;
  const end = fromWall(last, trigger.timezone);
  return { ...alarm, endAt: lastOccurrence(trigger, end, end + 3 * 365 * DAY)?.at ?? end };
}

/** The days that are one of the weekdays and fall on the month and day of one of the samples. */
interface Dates {
  weekdays: number[];
  samples: number[];
}

/** A leap year and a common one, which between them show what a date is some days before or after. */
const SAMPLES = upTo(366 + 365).map((index) => Date.UTC(2028, 0, 1 + index));

function datesOf({ weekdays, test }: Days): Dates {
  const passes = (date: Date): boolean => test(date.getUTCMonth() + 1, date.getUTCDate(), daysInMonth(date));
  return { weekdays, samples: SAMPLES.filter((day) => passes(new Date(day))) };
}

function daysInMonth(date: Date): number {
  return new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1, 0)).getUTCDate();
}

function shifted({ weekdays, samples }: Dates, days: number): Dates {
  return { weekdays: weekdays.map((day) => modulo(day + days, 7)), samples: samples.map((day) => day + days * DAY) };
}

function withDaysOff(dates: Dates, daysOff: DaysOff | null): Dates[] {
  const works = (weekday: number): boolean => !(daysOff?.weekends && weekday % 6 === 0);
  const unmoved = { ...dates, weekdays: dates.weekdays.filter(works) };
  if (!moves(daysOff)) return [unmoved];
  // No calendar can say where holidays will move an occurrence to, so ring on every working day.
  if (daysOff.holidays || daysOff.dates.length > 0) return [{ weekdays: upTo(7).filter(works), samples: SAMPLES }];
  const [saturday, sunday] = daysOff.move === "next" ? [2, 1] : [-1, -2];
  const moved = dates.weekdays
    .filter((weekday) => !works(weekday))
    .map((weekday) => shifted({ ...dates, weekdays: [weekday] }, weekday === 0 ? sunday : saturday));
  return [unmoved, ...moved];
}

type Times = Pick<AlarmCalendar, "hours" | "minutes" | "seconds">;

/** The times of day in UTC, split by the number of days by which their date differs from the local one. */
function timesInUtc({ hours, minutes, seconds }: Outline, offset: number): (Times & { shift: number })[] {
  const inUtc = minutes.map((minute) => minute - offset / MINUTE);
  return groups(inUtc, (minute) => Math.floor(minute / 60)).flatMap(([carry, sameHour]) =>
    groups(hours, (hour) => Math.floor((hour + carry) / 24)).map(([shift, sameDay]) => ({
      shift,
      hours: sameDay.map((hour) => modulo(hour + carry, 24)),
      minutes: sameHour.map((minute) => modulo(minute, 60)),
      seconds,
    })),
  );
}

/** One calendar for each set of months that have the same days. */
function calendarsOf({ weekdays, samples }: Dates, months: Set<number>): Omit<AlarmCalendar, keyof Times>[] {
  if (weekdays.length === 0) return [];
  const dates = samples.map((day) => new Date(day));
  const byMonth = groups(dates, (date) => date.getUTCMonth() + 1)
    .filter(([month]) => months.has(month))
    .map(([month, inMonth]) => {
      const days = sorted(inMonth.map((date) => date.getUTCDate()));
      const whole = days.length === daysInMonth(new Date(Date.UTC(2028, month - 1)));
      return { month, days: whole ? upTo(31).map((index) => index + 1) : days };
    });
  return groups(byMonth, ({ days }) => days.join()).map(([, alike]) => ({
    days: alike[0]?.days ?? [],
    months: sorted(alike.map(({ month }) => month)),
    weekdays: sorted(weekdays),
  }));
}

function hasTimeIn({ hours, minutes }: Outline, { from, to }: ZoneRules["gaps"][number]): boolean {
  const isInside = (time: number): boolean => modulo(time - (from - dayOf(from)), DAY) < to - from;
  return hours.some((hour) => minutes.some((minute) => isInside(hour * HOUR + minute * MINUTE)));
}

/** A time in a gap fires when the gap ends. */
function gapCalendars(gaps: ZoneRules["gaps"]): AlarmCalendar[] {
  const each = gaps.map(({ at }) => calendarAt(at, [new Date(at).getUTCDay()]));
  return groups(each, (calendar) => JSON.stringify({ ...calendar, days: [] })).flatMap(([, alike]) =>
    alike.slice(0, 1).map((first) => ({ ...first, days: sorted(alike.flatMap(({ days }) => days)) })),
  );
}

function calendarAt(instant: number, weekdays: number[] = upTo(7)): AlarmCalendar {
  const date = new Date(instant);
  return {
    hours: [date.getUTCHours()],
    minutes: [date.getUTCMinutes()],
    seconds: [date.getUTCSeconds()],
    days: [date.getUTCDate()],
    months: [date.getUTCMonth() + 1],
    weekdays,
  };
}

function groups<Item, Key>(items: Item[], keyOf: (item: Item) => Key): [Key, Item[]][] {
  return [...groupBy(items, keyOf)];
}

function sorted(numbers: number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}

function distinct(calendars: AlarmCalendar[]): AlarmCalendar[] {
  return [...new Map(calendars.map((calendar) => [JSON.stringify(calendar), calendar])).values()];
}
