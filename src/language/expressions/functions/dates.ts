/** Dates in the definition's time zone. */
import type { DateTime } from "luxon";
import { DAY, HOUR, MINUTE } from "../../../common/duration.ts";
import { parseTimestamp } from "../../events/values.ts";
import { lazy } from "../../lazy.ts";
import { ExpressionError, shorten } from "../error.ts";
import { readDuration, validTime } from "../values.ts";
import { currentScope, type FunctionTable, spend } from "./current.ts";

const luxon = lazy<typeof import("luxon")>("luxon");

/** Time zone rules are slow to look up. */
export const DATE_WORK = 500;

function local(time: Date, zone: string = currentScope().timezone): DateTime {
  spend(DATE_WORK);
  // CEL writes a fixed offset as `+05:30`.
  const options = { zone: zone.replace(/^(?=[+-]\d)/, "UTC") };
  const date = luxon().DateTime.fromJSDate(validTime(time.getTime(), "the date"), options).setLocale("en-US");
  if (!date.isValid) throw new ExpressionError(`"${shorten(zone, 40)}" is not a time zone such as Europe/Berlin`);
  return date;
}

/** A time without an offset, or a bare date, is read in the zone. */
export function readTime(text: string, zone: string): Date {
  const exact = parseTimestamp(text);
  if (exact) return exact;
  const iso = /^\d{4}-/.test(text) && text.length < 64 ? text.replace(" ", "T").replace(" ", "") : "";
  return validTime(luxon().DateTime.fromISO(iso, { zone }).toMillis(), `"${shorten(text, 40)}"`);
}

export function checkFormat(format: string): string {
  const tokens = format.replace(/'[^']*'/g, "''");
  if (/y[-/.]?mm|dd?[-/.]mm|mm[-/.]d/.test(tokens)) {
    throw new ExpressionError("in a date format, mm is the minute; write MM for the month");
  }
  // The habits of strftime, Moment and Go would each give a wrong text in silence.
  if (!/%[a-zA-Z]|YY|D|2006/.test(tokens)) return format;
  throw new ExpressionError("write the date format with yyyy, MM, dd, HH and mm, and put other words in 'quotes'");
}

const PERIODS = ["hour", "day", "week", "month", "quarter", "year"] as const;

export function readPeriodName(name: string): (typeof PERIODS)[number] {
  const period = PERIODS.find((candidate) => candidate === name);
  if (period) return period;
  throw new ExpressionError(`the period must be one of ${PERIODS.join(", ")}`);
}

const PARTS: Record<string, (date: DateTime) => number> = {
  year: (date) => date.year,
  quarter: (date) => date.quarter,
  month: (date) => date.month,
  day: (date) => date.day,
  weekday: (date) => date.weekday,
  isoWeek: (date) => date.weekNumber,
  isoWeekYear: (date) => date.weekYear,
  // CEL's own, several of which count from 0.
  getFullYear: (date) => date.year,
  getMonth: (date) => date.month - 1,
  getDate: (date) => date.day,
  getDayOfMonth: (date) => date.day - 1,
  getDayOfWeek: (date) => date.weekday % 7,
  getDayOfYear: (date) => date.ordinal - 1,
  getHours: (date) => date.hour,
  getMinutes: (date) => date.minute,
};

const parts = Object.entries(PARTS).flatMap(([name, part]) => {
  const read = (time: Date, zone?: string): bigint => BigInt(part(local(time, zone)));
  return [`timestamp.${name}(): int`, `timestamp.${name}(string): int`].map((signature) => [signature, read]);
});

const additions = ["Days", "Weeks", "Months", "Years"].map((unit) => [
  `timestamp.add${unit}(int): timestamp`,
  (time: Date, count: bigint): Date => {
    const later = local(time).plus({ [unit.toLowerCase()]: Number(count) });
    return validTime(later.toMillis(), "the result");
  },
]);

function format(time: Date, pattern: string): string {
  spend(pattern.length * 100);
  return local(time).toFormat(checkFormat(pattern));
}

const fromSeconds = (seconds: bigint | number): Date => validTime(Number(seconds) * 1000, `${seconds} seconds`);

export const DATE_FUNCTIONS: FunctionTable = {
  ...Object.fromEntries([...parts, ...additions]),
  "timestamp(string): timestamp": (text: string) => {
    spend(parseTimestamp(text) ? 20 : DATE_WORK);
    return readTime(text, currentScope().timezone);
  },
  "timestamp(int): timestamp": fromSeconds,
  "timestamp(double): timestamp": fromSeconds,
  "timestamp(timestamp): timestamp": (time: Date) => time,
  "timestamp.format(string): string": format,
  "timestamp.date(): string": (time: Date) => local(time).toISODate(),
  "timestamp.monthName(): string": (time: Date) => local(time).monthLong,
  "timestamp.weekdayName(): string": (time: Date) => local(time).weekdayLong,
  "timestamp.startOf(string): timestamp": (time: Date, name: string) =>
    local(time).startOf(readPeriodName(name)).toJSDate(),
  "timestamp.endOf(string): timestamp": (time: Date, name: string) =>
    local(time).endOf(readPeriodName(name)).toJSDate(),
  "duration(string): duration": (text: string) => {
    spend(100);
    return readDuration(text);
  },
  "duration(duration): duration": (span: object) => span,
  "duration.getDays(): int": (span: object) => BigInt(Math.trunc(Number(span) / DAY)),
  "duration.getHours(): int": (span: object) => BigInt(Math.trunc(Number(span) / HOUR)),
  "duration.getMinutes(): int": (span: object) => BigInt(Math.trunc(Number(span) / MINUTE)),
};
