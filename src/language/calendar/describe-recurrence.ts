/** An RFC 5545 rule in plain words, with what its start implies spelled out. */
import { formatWall } from "./instant.ts";
import type { RecurrenceOptions } from "./recurrence.ts";

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(" ");
const MAX_LISTED_TIMES = 12;

function list(words: (string | number | undefined)[], type: "conjunction" | "disjunction" = "conjunction"): string {
  return new Intl.ListFormat("en-GB", { type }).format(words.map(String));
}

/** `2nd`, `last`, `2nd last`. */
function ordinal(place: number): string {
  if (place < 0) return place === -1 ? "last" : `${ordinal(-place)} last`;
  return `${place}${Math.floor(place / 10) % 10 === 1 ? "th" : (["th", "st", "nd", "rd"][place % 10] ?? "th")}`;
}

function weekdayOf(entry: string): string | undefined {
  return WEEKDAYS.find((name) => name.toUpperCase().startsWith(entry.slice(-2)));
}

export function describeRecurrence(given: RecurrenceOptions): string {
  const rule = byShortestPeriod(given);
  const { freq, interval = 1, byMonth, byWeekNo, bySetPos, count, until, wkst = "MO" } = rule;
  const unit = freq === "DAILY" ? "day" : freq.toLowerCase().replace(/ly$/, "");
  const namesDays = rule.byDay ?? rule.byMonthDay ?? rule.byYearDay ?? byWeekNo;
  const months = byMonth ?? (freq === "YEARLY" && !namesDays ? [rule.dtstart.month] : undefined);
  const days = describeDays(rule, months !== undefined);
  const phrases = [
    interval === 1 ? `every ${unit}` : `every ${interval} ${unit}s`,
    days,
    byWeekNo && `in ${list(byWeekNo.map((week) => (week > 0 ? `week ${week}` : `the ${ordinal(week)} week`)))}`,
    months && `${days.endsWith(" day") ? "of" : "in"} ${list(months.map((month) => MONTHS[Number(month) - 1]))}`,
    describeTimes(rule),
  ];
  const limits = [
    bySetPos && `only the ${list(bySetPos.map(ordinal))} of these in the ${unit}`,
    wkst !== "MO" && `with weeks that start on ${weekdayOf(wkst)}`,
    count && (count === 1 ? "once" : `${count} times`),
    until && `until ${formatWall(until.epochMilliseconds)}`.replace(/T23:59:59|:00$/, "").replace("T", " "),
  ];
  return [phrases.filter(Boolean).join(" "), ...limits.filter(Boolean)].join(", ");
}

/** A yearly rule that names only a day of the month fires every month, and is described so. */
function byShortestPeriod(rule: RecurrenceOptions): RecurrenceOptions {
  const { freq, interval = 1, byDay, byMonthDay } = rule;
  const isNarrowed = rule.byMonth ?? rule.byWeekNo ?? rule.byYearDay ?? rule.bySetPos ?? byDay?.some(hasPlace);
  if (interval > 1 || isNarrowed || (freq !== "YEARLY" && freq !== "MONTHLY")) return rule;
  return { ...rule, freq: byMonthDay ? "MONTHLY" : byDay ? "WEEKLY" : freq };
}

function hasPlace(entry: string): boolean {
  return entry.length > 2;
}

function describeDays(
  { freq, dtstart, byDay, byMonthDay, byYearDay, byWeekNo }: RecurrenceOptions,
  inMonths: boolean,
): string {
  const isLong = (freq === "YEARLY" || freq === "MONTHLY") && !byWeekNo;
  const overYear = freq === "YEARLY" && !inMonths;
  const dates = [
    byMonthDay &&
      `the ${list(byMonthDay.map(ordinal))} day${overYear ? " of each month" : isLong ? "" : " of the month"}`,
    byYearDay && `the ${list(byYearDay.map(ordinal))} day of the year`,
  ].filter(Boolean);
  const article = dates.length > 0 ? "a " : isLong ? "each " : "";
  const weekdays = byDay?.map((entry) =>
    hasPlace(entry)
      ? `the ${ordinal(Number(entry.slice(0, -2)))} ${weekdayOf(entry)}${overYear ? " of the year" : ""}`
      : `${article}${weekdayOf(entry)}`,
  );
  if (dates.length > 0)
    return `on ${[...dates, ...(weekdays ? [list(weekdays, "disjunction")] : [])].join(" if it is ")}`;
  if (weekdays) return `on ${list(weekdays)}`;
  if (isLong) return `on the ${ordinal(dtstart.day)} day`;
  return freq === "WEEKLY" || byWeekNo ? `on ${WEEKDAYS[dtstart.dayOfWeek - 1]}` : "";
}

function describeTimes({ freq, dtstart, byHour, byMinute, bySecond }: RecurrenceOptions): string {
  const unless = (frequencies: RegExp, own: number): number[] | undefined =>
    frequencies.test(freq) ? undefined : [own];
  const hours = byHour ?? unless(/HOUR|MINUTE|SECOND/, dtstart.hour);
  const minutes = byMinute ?? unless(/MINUTE|SECOND/, dtstart.minute);
  const seconds = bySecond ?? unless(/SECOND/, dtstart.second);
  const clocks = hours?.flatMap((h) => minutes?.flatMap((m) => seconds?.map((s) => clock(h, m, s)) ?? []) ?? []) ?? [];
  if (clocks.length > 0 && clocks.length <= MAX_LISTED_TIMES) return `at ${list(clocks)}`;
  return [
    hours && `in the hours from ${list(hours.map((hour) => clock(hour, 0, 0)))}`,
    minutes && `at minute ${list(minutes)}`,
    seconds?.some(Boolean) && `at second ${list(seconds)}`,
  ]
    .filter(Boolean)
    .join(" ");
}

function clock(hour: number, minute: number, second: number): string {
  const parts = [minute, second].map((part) => `:${String(part).padStart(2, "0")}`).join("");
  return `${hour % 12 || 12}${parts.replace(/(:00)+$/, "")} ${hour < 12 ? "AM" : "PM"}`;
}
