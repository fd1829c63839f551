import { DAY } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { afterWorkingDays, readWorkingDays, type WorkingCalendar } from "../calendar/due.ts";
import { readSpan } from "../calendar/span.ts";
import { addMonths, fromWall, toWall } from "../calendar/zone.ts";
import { readTime } from "../expressions/functions/dates.ts";

/** Two years, with room for a leap day and a change of the clocks. */
const LONGEST_WAIT_MS = 732 * DAY;

/** When a wait that begins at `now` ends. `text` is the value of its `for` or its `until`. A past time ends it at once. */
export function deadlineOf(key: "for" | "until", text: string, now: number, calendar: WorkingCalendar): number {
  const end = key === "for" ? after(text.trim(), now, calendar) : readTime(text.trim(), calendar.timezone).getTime();
  if (end - now > LONGEST_WAIT_MS) refuse(`"${text}" is more than two years away, which is the longest wait`);
  return Math.max(end, now);
}

/** Working days and months keep the local time of day. */
function after(text: string, now: number, calendar: WorkingCalendar): number {
  const { timezone } = calendar;
  const length = text.replace(/^in\s+/i, "");
  const days = readWorkingDays(length);
  if (days !== null) return fromWall(afterWorkingDays(toWall(now, timezone), days, calendar), timezone);
  const span = readSpan(length);
  return "months" in span ? fromWall(addMonths(toWall(now, timezone), span.months), timezone) : now + span.milliseconds;
}
