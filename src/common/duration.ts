import { refuse as refuseValue } from "./errors.ts";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const WEEK = 7 * DAY;

const UNITS: [spellings: RegExp, length: number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|wks?|weeks?)$/, WEEK],
];
const PART = /(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*/giy;
const LONGEST = 36_500 * DAY;

/** Milliseconds in `90s`, `1h30m`, `1.5h` or `2 weeks`. A day is 24 hours. Throws a UserError that gives the cure. */
export function parseDuration(text: string): number {
  const refuse = (why: string): never => refuseValue(`"${text}" is not a duration: ${why}`);
  const parts = [...text.trim().matchAll(PART)];
  if (parts.length === 0 || parts.map(([whole]) => whole).join("") !== text.trim()) {
    refuse("write a number and a unit, as in 30s, 15m, 1h30m, 3d or 2w");
  }
  let total = 0;
  for (const [, amount, unit = ""] of parts) {
    if (unit === "M") refuse("M could be minutes or months; write m for minutes, or a number of days");
    const length = UNITS.find(([spellings]) => spellings.test(unit.toLowerCase()))?.[1];
    if (length === undefined && /^(mo|y)/i.test(unit)) refuse("months and years vary in length; write days, as in 30d");
    total += Number(amount) * (length ?? refuse(`the units are ms, s, m, h, d and w, not "${unit}"`));
  }
  return total > LONGEST ? refuse("it is longer than 100 years") : Math.round(total);
}

/** The shortest exact spelling in days and below, such as `1h30m`, which `parseDuration` reads back. */
export function formatDuration(milliseconds: number): string {
  let rest = Math.round(milliseconds);
  let text = "";
  for (const [unit, length] of Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 })) {
    if (rest >= length) text += `${Math.floor(rest / length)}${unit}`;
    rest %= length;
  }
  return text || "0s";
}

/** For people to read: the two largest units, such as `2h 5m`, `3.4s` or `80ms`. */
export function roughDuration(milliseconds: number): string {
  if (milliseconds < SECOND) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < MINUTE) return `${Math.floor(milliseconds / 100) / 10}s`;
  const unit = milliseconds < HOUR ? SECOND : milliseconds < DAY ? MINUTE : HOUR;
  return formatDuration(milliseconds - (milliseconds % unit)).replace(/(?<=[a-z])(?=\d)/, " ");
}
