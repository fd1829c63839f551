import { parseDuration } from "../../common/duration.ts";
import { readInstant } from "./instant.ts";
import { addMonths, fromWall, toWall } from "./zone.ts";

/** A length of time on a calendar, where months vary. */
export type Span = { months: number } | { milliseconds: number };

/** `1mo`, `2 years`, or any duration. */
export function readSpan(text: string): Span {
  const [, count, unit = ""] = /^(\d{1,3}) ?(mos?|months?|y|yrs?|years?)$/i.exec(text.trim()) ?? [];
  return count ? { months: Number(count) * (/^y/i.test(unit) ? 12 : 1) } : { milliseconds: parseDuration(text) };
}

/** A date or a time, which has a year in it, or else how long before `now`: `60d`, `6 months ago`. */
export function readPastTime(text: string, now: number, zone: string): number {
  if (/\d{4}/.test(text) && !/^\d+ ?[a-z]+( ago)?$/i.test(text)) return readInstant(text, zone);
  const span = readSpan(text.replace(/\s+ago$/i, ""));
  return "months" in span ? fromWall(addMonths(toWall(now, zone), -span.months), zone) : now - span.milliseconds;
}
