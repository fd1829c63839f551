import type Holidays from "date-holidays";
import { DAY, HOUR } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { suggestion } from "../../common/nearest.ts";
import type { DaysOff } from "../definition.ts";
import { esModuleOf, lazy } from "../lazy.ts";
import REGIONS from "./holiday-regions.json" with { type: "json" };
import { dayOf } from "./zone.ts";

let library: typeof Holidays | undefined;

function holidaysOf(code?: string): Holidays {
  // Its CommonJS build throws on the Chinese calendar, so load the ES module.
  library ??= lazy<{ default: typeof Holidays }>(esModuleOf("date-holidays"))().default;
  const [country = "", state, region] = code?.split("-") ?? [];
  return code ? new library({ country, state, region }, { types: ["public"], timezone: "UTC" }) : new library();
}

const places = new Map<string, Record<string, string>>();

/** Names by code: of the countries, of a country's regions, or of a region's parts. */
function placesIn(parents: string[]): Record<string, string> {
  const found = places.get(parents.join("-")) ?? holidaysOf().query(parents[0], parents[1], "en") ?? {};
  places.set(parents.join("-"), found);
  return found;
}

/** `de_by` → `DE-BY` */
export function readHolidayRegion(text: string): string {
  // The library takes longer to load than all the rest of `check`, so its codes are listed beside it.
  if (REGIONS.split(" ").includes(text)) return text;
  const codes: string[] = [];
  for (const typed of text.split(/[-_./]/)) {
    const known = codes.length < 3 ? placesIn(codes) : {};
    const code = Object.keys(known).find((each) => each.toUpperCase() === typed.toUpperCase());
    if (code === undefined) refuse(`no holidays are known for "${text}"${regionHint(typed, codes, known)}`);
    codes.push(code);
  }
  return codes.join("-");
}

function regionHint(typed: string, parents: string[], known: Record<string, string>): string {
  const english = new Intl.DisplayNames("en", { type: "region" });
  const named = Object.entries(known).find(([code, name]) =>
    suggestion(typed, parents.length === 0 ? [name, english.of(code) ?? name] : [name]),
  );
  const code = parents.length === 0 && typed.toUpperCase() === "UK" ? "GB" : named?.[0];
  if (code) return `; did you mean "${[...parents, code].join("-")}"?`;
  if (parents.length === 0) return "; write an ISO country code, alone or with a region, as in US or DE-BY";
  const regions = Object.keys(known);
  if (regions.length === 0) return `; write "${parents.join("-")}"`;
  return `; the regions of ${parents.join("-")} are ${regions.join(", ")}`;
}

const holidayYears = new Map<string, Set<number>>();

/** The days that the holidays which begin in `year` take up. Half a day off is a working day. */
function holidayDays(code: string, year: number): Set<number> {
  let days = holidayYears.get(`${code} ${year}`);
  if (days) return days;
  days = new Set();
  for (const { start, end } of holidaysOf(code).getHolidays(year)) {
    for (let day = dayOf(start.getTime()); day + 15 * HOUR <= end.getTime(); day += DAY) {
      if (start.getTime() <= day + 9 * HOUR) days.add(day);
    }
  }
  holidayYears.set(`${code} ${year}`, days);
  return days;
}

export type IsOff = (day: number) => boolean;

export function dayOffTest({ weekends, holidays, dates }: Omit<DaysOff, "move">): IsOff {
  const listed = new Set(dates.map(Date.parse));
  return (day) => {
    const date = new Date(day);
    if (listed.has(day) || (weekends && date.getUTCDay() % 6 === 0)) return true;
    if (holidays === null) return false;
    const year = date.getUTCFullYear();
    return (
      holidayDays(holidays, year).has(day) || (date.getUTCMonth() === 0 && holidayDays(holidays, year - 1).has(day))
    );
  };
}

/** `day` if it is a working day, else the nearest one in the direction of `step`. */
export function workingDay(day: number, step: number, isOff: IsOff): number {
  let found = day;
  while (isOff(found)) found += step;
  return found;
}
