import type { CronPattern } from "croner";
import { messageOf, refuse } from "../../common/errors.ts";
import { suggestion } from "../../common/nearest.ts";
import { lazy } from "../lazy.ts";
import type { NextMatch } from "./zone.ts";

const croner = lazy<typeof import("croner")>("croner");

const NICKNAMES = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);
const LONG_NAME =
  /\b(?:(?:sun|mon|tues|wednes|thurs|fri|satur)day|january|february|march|april|june|july|august|(?:septem|octo|novem|decem)ber)\b/gi;
const FIELDS = "minute, hour, day of month, month, day of week";
const OPTIONS = { mode: "5-part", sloppyRanges: true } as const;

/** Returns the expression with single spaces. */
export function readCron(text: string): string {
  if (text.length > 1000) refuse("it is longer than 1000 characters");
  const cron = text.replace(/\s+/g, " ");
  const count = cron.split(" ").length;
  if (/^(CRON_)?TZ=/i.test(cron)) refuse("give the zone in `timezone`, not in the expression");
  if (cron.startsWith("@")) {
    if (NICKNAMES.has(cron.toLowerCase())) return cron.toLowerCase();
    const names = [...NICKNAMES.keys()];
    refuse(`"${cron}" is not one of ${names.join(", ")}${suggestion(cron, names)}`);
  }
  if (count !== 5) {
    const cure = count > 5 ? " Leave out seconds and years; for less than a minute, use `type: interval`." : "";
    refuse(`"${cron}" has ${count} ${count === 1 ? "field" : "fields"}, but cron takes five: ${FIELDS}.${cure}`);
  }
  if (cron.includes("+")) refuse(`"${cron}" is not valid cron: it cannot hold a +`);
  try {
    parse(cron);
  } catch (error) {
    const reason = messageOf(error).replace(/^CronPattern: (Syntax error, )?/, "");
    refuse(`"${cron}" is not valid cron: ${reason.replace(/\.$/, "")}. The fields are ${FIELDS}`);
  }
  return cron;
}

/** The five fields, with no nickname and no long names. */
function plainCron(cron: string): string {
  return NICKNAMES.get(cron) ?? cron.replace(LONG_NAME, (name) => name.slice(0, 3));
}

function parse(cron: string): CronPattern {
  return new (croner().CronPattern)(plainCron(cron), undefined, OPTIONS);
}

/** For a description. A step starts anew in each month, week or year, so "every 5 months" would be untrue. */
export function spelledOutCron(cron: string): string {
  const { day, month, dayOfWeek } = parse(cron);
  const fields = plainCron(cron).replaceAll("?", "*").replace(/#L/gi, "L").split(" ");
  const dates = chosen(day).map((index) => index + 1);
  const months = chosen(month).map((index) => index + 1);
  const lists = [null, null, dates.length <= 6 && dates, months, chosen(dayOfWeek.slice(0, 7))];
  return fields
    .map((field, index) => (/^[^LW#]*\/[^LW#]*$/i.test(field.replace(/WED|JUL/gi, "")) && lists[index]) || field)
    .join(" ");
}

/** Whether both day fields are restricted, in which case cron fires when either matches. */
export function hasBothDayFields(cron: string): boolean {
  const { starDOM, starDOW } = parse(cron);
  return !starDOM && !starDOW;
}

export function cronMatcher(cron: string): NextMatch {
  // With a fixed offset the library works in wall time, and clock changes are left to us.
  const job = new (croner().Cron)(plainCron(cron), { ...OPTIONS, utcOffset: 0 });
  return (wall) => job.nextRun(new Date(wall))?.getTime() ?? null;
}

function chosen(flags: number[]): number[] {
  return [...flags.keys()].filter((index) => flags[index]);
}
