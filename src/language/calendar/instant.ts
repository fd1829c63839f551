/** Dates and times as people type them. */
import { DAY, HOUR, MINUTE, SECOND } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { formatTimestamp } from "../events/values.ts";
import { fromWall, toWall } from "./zone.ts";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/;
const DATES = [
  /^(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)(?!\d)/,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)(?!\d)/,
  /^(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4})(?!\d)/,
  /^(?<first>\d\d?)[-/](?<second>\d\d?)[-/](?<year>\d{4})(?!\d)/,
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?<month>[a-z]{3,9})\.?,?[ -](?<year>\d{4})(?!\d)/,
  /^(?<month>[a-z]{3,9})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})(?!\d)/,
];
const TIME =
  /^(?:t|,? (?:at )?)(?<hour>\d\d?)(?::?(?<minute>\d\d)(?::?(?<second>\d\d(?:\.\d+)?))?)? ?(?<half>[ap]m)? ?(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<hours>[01]?\d)(?::?(?<minutes>[0-5]\d))?)?$/;
const EXAMPLE = "Write it as 2027-01-04, 2027-01-04 09:00 or 2027-01-04T08:00:00Z";

/** What the text spells, and its offset from UTC if it gives one. */
function parse(text: string): { wall: number; offset: number | null; dateOnly?: true } {
  const spaced = text.trim().toLowerCase().replace(/\s+/g, " ");
  const tidy = spaced.replace(WEEKDAY, "");
  const date = DATES.map((pattern) => pattern.exec(tidy)).find(Boolean);
  if (!date?.groups) refuse(`"${text}" is not a date. ${EXAMPLE}`);
  const day = readDay(date.groups, text);
  const weekday = new Date(day).toUTCString().slice(0, 3);
  if (tidy !== spaced && !spaced.startsWith(weekday.toLowerCase())) {
    refuse(`"${text}" contradicts itself: ${formatDate(day)} is a ${weekday}. Correct the weekday or the date`);
  }
  const rest = tidy.slice(date[0].length);
  if (rest === "") return { wall: day, offset: null, dateOnly: true };

  const time = TIME.exec(rest)?.groups ?? refuse(`"${text}" has no readable time of day. ${EXAMPLE}`);
  const [hour, minute, second] = [Number(time.hour), Number(time.minute ?? 0), Number(time.second ?? 0)];
  if (hour > (time.half ? 12 : 23) || minute > 59 || second >= 60) refuse(`"${text}" has no such time of day`);
  const hours = time.half ? (hour % 12) + (time.half === "pm" ? 12 : 0) : hour;
  const offset = Number(time.hours ?? 0) * HOUR + Number(time.minutes ?? 0) * MINUTE;
  if (offset > (time.sign === "-" ? 12 : 14) * HOUR)
    refuse(`"${text}" has an offset that no zone has. Give one time, and no range`);
  return {
    wall: day + hours * HOUR + minute * MINUTE + Math.round(second * SECOND),
    offset: time.sign === "-" ? -offset : time.sign || time.utc ? offset : null,
  };
}

function readDay(parts: Record<string, string | undefined>, text: string): number {
  const year = Number(parts.year);
  const name = parts.month ?? "";
  let month = Number(name) || MONTHS.findIndex((known) => known.startsWith(name)) + 1;
  let day = Number(parts.day);
  if (parts.first) {
    const [first, second] = [Number(parts.first), Number(parts.second)];
    if (first !== second && first <= 12 && second <= 12) {
      const [one, other] = [Date.UTC(year, first - 1, second), Date.UTC(year, second - 1, first)].map(formatDate);
      refuse(`"${text}" is ambiguous: it could mean ${one} or ${other}. Write the year first`);
    }
    [month, day] = [Math.min(first, second), Math.max(first, second)];
  }
  if (year < 1900) refuse(`"${text}" is before the year 1900`);
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || date.getUTCDate() !== day) refuse(`"${text}" is no day of the calendar`);
  return date.getTime();
}

/** Text without an offset is local to `zone`, and a date alone is its midnight. */
export function readInstant(text: string, zone: string): number {
  const { wall, offset } = parse(text);
  return offset === null ? fromWall(wall, zone) : wall - offset;
}

/** The first and last instant of a period. A `to` that is only a date takes in that whole day. */
export function readPeriod(from: string, to: string, zone: string): [first: number, last: number] {
  const end = parse(to);
  const first = readInstant(from, zone);
  const last = end.dateOnly ? fromWall(end.wall + DAY, zone) - 1 : readInstant(to, zone);
  return first <= last ? [first, last] : refuse(`The period ends (${to}) before it begins (${from}).`);
}

/** What the clock in `zone` shows at that time. */
export function readWall(text: string, zone: string): number {
  const { wall, offset } = parse(text);
  return offset === null ? wall : toWall(wall - offset, zone);
}

/** `2027-01-04T08:00:00Z`, with milliseconds only when there are any. */
export function formatInstant(instant: number): string {
  return formatTimestamp(new Date(instant));
}

/** `2027-01-04T09:00:00` */
export function formatWall(wall: number): string {
  return new Date(wall).toISOString().slice(0, 19);
}

/** `2027-01-04` */
export function formatDate(wall: number): string {
  return formatWall(wall).slice(0, 10);
}
