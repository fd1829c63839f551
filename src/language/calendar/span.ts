import { parseDuration } from "../duration.ts";

/** A length of time on a calendar, where months vary. */
export type Span = { months: number } | { milliseconds: number };

/** `1mo`, `2 years`, or any duration. */
export function readSpan(text: string): Span {
  const [, count, unit = ""] = /^(\d{1,3}) ?(mos?|months?|y|yrs?|years?)$/i.exec(text.trim()) ?? [];
  return count ? { months: Number(count) * (/^y/i.test(unit) ? 12 : 1) } : { milliseconds: parseDuration(text) };
}
