/** RFC 5545 rules. The library runs them in UTC, standing in for wall time: in a zone it would drop times in a gap. */
import type { RRuleTemporal } from "rrule-temporal";
import { DAY, SECOND } from "../../common/duration.ts";
import { messageOf, refuse } from "../../common/errors.ts";
import { suggestion } from "../../common/nearest.ts";
import { lazy } from "../lazy.ts";
import { formatWall, readWall } from "./instant.ts";
import { modulo, type NextMatch } from "./zone.ts";

const rrule = lazy<typeof import("rrule-temporal")>("rrule-temporal");

const FREQUENCIES = ["SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"];
const WEEKDAYS = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"];
/** Enough to find, day by day, the next 29 February that is a Monday. */
const MAX_STEPS = 20_000;
const MAX_TIMES = 100;
/** Calendar programs write UNTIL=99991231T235959Z, which east of Greenwich is a year with five digits. */
const LAST_WALL = Date.UTC(9999, 11, 31);

type PartRule = [values: { test(value: string): boolean }, expected: string];

function numbers(low: number, high: number): PartRule {
  const inRange = (number: number): boolean => number >= low && number <= high && (low === 0 || number !== 0);
  const expected = low < 0 ? `1 to ${high}, or ${low} to -1 to count from the end` : `${low} to ${high}`;
  return [{ test: (list) => list.split(",").every((text) => /^[+-]?\d+$/.test(text) && inRange(+text)) }, expected];
}

function oneOf(words: string[]): PartRule {
  return [{ test: (value) => words.includes(value) }, words.join(", ")];
}

/** The library ignores unknown parts and values out of range, which would hide a slip. */
const PARTS: Record<string, PartRule> = {
  FREQ: oneOf(FREQUENCIES),
  INTERVAL: [/^[1-9]\d{0,3}$/, "1 to 9999"],
  COUNT: [/^[1-9]\d{0,3}$/, "1 to 9999"],
  UNTIL: [/^\d{4}-?\d\d-?\d\d(T\d\d:?\d\d:?\d\dZ?)?$/, "a date or time, as in 20271231 or 20271231T170000Z"],
  BYSECOND: numbers(0, 59),
  BYMINUTE: numbers(0, 59),
  BYHOUR: numbers(0, 23),
  BYDAY: [
    /^(([+-]?([1-9]|[1-4]\d|5[0-3]))?(SU|MO|TU|WE|TH|FR|SA)(,(?!$)|$))+$/,
    "weekdays, as in MO,FR or 2TU or -1FR",
  ],
  BYMONTHDAY: numbers(-31, 31),
  BYYEARDAY: numbers(-366, 366),
  BYWEEKNO: numbers(-53, 53),
  BYMONTH: numbers(1, 12),
  BYSETPOS: numbers(-366, 366),
  WKST: oneOf(WEEKDAYS),
};

/** Returns the rule in capitals, without spaces or `RRULE:`. */
export function readRrule(text: string): string {
  if (text.length > 2000) refuse("it is longer than 2000 characters");
  if (/DTSTART/i.test(text)) refuse("give the first date in `start`, not as DTSTART");
  if (/EXDATE/i.test(text)) refuse("list dates to leave out under `days_off`, not as EXDATE");
  const parts = text
    .toUpperCase()
    .replace(/\s+|^RRULE:/g, "")
    .split(";")
    .filter(Boolean);
  const seen = new Map<string, string>();
  for (const part of parts) {
    const [name = "", value = "", surplus] = part.split("=");
    const hint = suggestion(name, Object.keys(PARTS)) || ", such as FREQ=MONTHLY;BYDAY=2TU";
    const [values, expected] = PARTS[name] ?? refuse(`"${name}" is not a part of a rule${hint}`);
    if (surplus !== undefined || !values.test(value)) refuse(`"${part}" is wrong: ${name} takes ${expected}`);
    if (seen.has(name)) refuse(`${name} is given twice`);
    seen.set(name, value);
  }
  if (!seen.has("FREQ")) refuse("it needs a FREQ, as in FREQ=MONTHLY;BYDAY=2TU");
  if (seen.has("COUNT") && seen.has("UNTIL")) refuse("it can have COUNT or UNTIL, but not both");
  // The library spells out a whole week, month or year to find one match.
  const countOf = (name: string): number => (seen.get(name) ?? "").split(",").length;
  const times = countOf("BYHOUR") * countOf("BYMINUTE") * countOf("BYSECOND");
  if (times > MAX_TIMES && FREQUENCIES.indexOf(seen.get("FREQ") ?? "") > FREQUENCIES.indexOf("DAILY")) {
    refuse(`it lists ${times} times of day, and the limit is ${MAX_TIMES}. Use a finer FREQ, such as MINUTELY`);
  }
  return parts.join(";");
}

function compile(rule: string, start: string, zone: string): RRuleTemporal {
  const stamp = (wall: number): string => `${formatWall(Math.min(wall, LAST_WALL)).replace(/[-:]/g, "")}Z`;
  const local = rule.replace(/(?<=UNTIL=)[^;]+/, (until) =>
    stamp(readWall(until, zone) + (until.includes("T") ? 0 : DAY - SECOND)),
  );
  const rruleString = `DTSTART:${stamp(readWall(start, zone))}\nRRULE:${local}`;
  return explained(() => new (rrule().RRuleTemporal)({ rruleString, strict: true, maxIterations: MAX_STEPS }));
}

function explained<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!messageOf(error).startsWith("Maximum")) refuse(messageOf(error));
    const cure = "Check that its parts can all hold at once";
    refuse(`the rule never matches, or needs more than ${MAX_STEPS} steps of its FREQ. ${cure}`);
  }
}

export function recurrenceMatcher(text: string, start: string, zone: string): NextMatch {
  const written = compile(text, start, zone);
  const beforeStart = written.options().dtstart.epochMilliseconds - 1;
  let rule = explained(() => fromYearOfItsWeek(written));
  if (rule.options().count) {
    // Found once, so that no later look-up counts from the start again.
    const until = explained(() => rule.all()).at(-1);
    rule = rule.with({ count: undefined, until });
  }
  return (wall) => explained(() => rule.next(new Date(Math.max(wall, beforeStart))))?.epochMilliseconds ?? null;
}

/**
 * The library counts years by their weeks, from the calendar year of the start. But 2 January 2027 is in the last week of
 * 2026. When the rule names the week of such a start, this moves it back by whole weeks into a year that counts.
 */
function fromYearOfItsWeek(rule: RRuleTemporal): RRuleTemporal {
  const { dtstart, byWeekNo, wkst = "MO", interval = 1, count } = rule.options();
  const middle = dtstart.add({ days: 3 - modulo(dtstart.dayOfWeek - WEEKDAYS.indexOf(wkst), 7) });
  const numbers = [Math.ceil(middle.dayOfYear / 7), -Math.ceil((middle.daysInYear - middle.dayOfYear + 1) / 7)];
  if (middle.year === dtstart.year || !byWeekNo?.some((number) => numbers.includes(number))) return rule;
  const years = middle.year < dtstart.year ? 0 : interval - 1;
  const moved = rule.with({ dtstart: dtstart.subtract({ weeks: 26 + Math.round(years * 52.1775) }), count: undefined });
  if (!count) return moved;
  const beforeMovedStart = new Date(moved.options().dtstart.epochMilliseconds - 1);
  const tooEarly = moved.between(beforeMovedStart, new Date(dtstart.epochMilliseconds));
  return moved.with({ count: count + tooEarly.length });
}

export type RecurrenceOptions = ReturnType<RRuleTemporal["options"]>;

export function recurrenceOptions(text: string, start: string, zone: string): RecurrenceOptions {
  return compile(text, start, zone).options();
}

/** Calendar programs and people write these for one day in a year or a month, and RFC 5545 reads them otherwise. */
export function doubtAboutRecurrence(options: RecurrenceOptions): string | null {
  const { freq, dtstart, byDay, byMonthDay, byMonth, byWeekNo, byYearDay, bySetPos } = options;
  if (byWeekNo ?? byYearDay ?? bySetPos) return null;
  const places = byDay?.map((entry) => Number(entry.slice(0, -2))) ?? [];
  if (freq === "MONTHLY" && !byMonthDay && byDay?.length === 1 && places[0] === 0) {
    return `it fires on every such weekday of the month. For one of them give its place, as in BYDAY=${Math.ceil(dtstart.day / 7)}${byDay}`;
  }
  if (freq !== "YEARLY" || byMonth) return null;
  const cure = `For one month add BYMONTH, as in BYMONTH=${dtstart.month}`;
  if (byMonthDay) return `it fires in every month of the year. ${cure}, and for all of them write FREQ=MONTHLY`;
  if (places.includes(0)) return `it fires in every week of the year. ${cure}`;
  const isElsewhere = (place: number): boolean => Math.abs(place) <= 5 && dtstart.month !== (place > 0 ? 1 : 12);
  return places.some(isElsewhere) ? `BYDAY counts through the whole year here, and not through a month. ${cure}` : null;
}
