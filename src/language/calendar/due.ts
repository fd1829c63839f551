import type { ActivityDefinition } from "../definition.ts";
import { DAY } from "../duration.ts";
import { refuse } from "../errors.ts";
import { dayOffTest, workingDay } from "./days-off.ts";
import { formatDate, readWall } from "./instant.ts";
import { timeTriggerOf } from "./occurrences.ts";
import { readSpan } from "./span.ts";
import { addMonths, dayOf, toWall } from "./zone.ts";

const MAX_WORKING_DAYS = 1000;

/** The local date that a `due` means: a date, a timestamp, or `3d`, `2w`, `1mo` or `5 working days` after `now`. */
export function resolveDue(
  text: string,
  now: string,
  definition: Pick<ActivityDefinition, "timezone" | "triggers">,
): string {
  const zone = definition.timezone;
  const due = text.trim().replace(/^(in\s+|\+)/i, "");
  const wall = toWall(Date.parse(now), zone);

  const working = /^(\d+)\s*(?:(?:working|business|work)[\s_-]*days?|wd|bd)$/i.exec(due);
  if (working) {
    const count = Number(working[1]);
    if (count > MAX_WORKING_DAYS) refuse(`"${text}" is more than ${MAX_WORKING_DAYS} working days`);
    const isOff = dayOffTest({ holidays: null, dates: [], ...timeTriggerOf(definition)?.days_off, weekends: true });
    let day = dayOf(wall);
    for (let counted = 0; counted < count; counted++) day = workingDay(day + DAY, DAY, isOff);
    return formatDate(workingDay(day, DAY, isOff));
  }
  if (/^\d{4}[-/.\d]|[-/. ]\d{4}\b/.test(due)) return formatDate(readWall(due, zone));
  if (!/^[\d.]+\s*[a-z]/i.test(due)) {
    refuse(`"${text}" is not a due date. Write a date such as 2027-01-04, or 3d, 2w, 1mo or 5 working days`);
  }
  const span = readSpan(due);
  return formatDate("months" in span ? addMonths(wall, span.months) : wall + span.milliseconds);
}
