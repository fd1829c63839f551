/** Working days, by the definition's zone and days off. They are counted as for a wait and a due date. */
import { DAY } from "../../../common/duration.ts";
import { afterWorkingDays, MAX_WORKING_DAYS, workingDaysBetween } from "../../calendar/due.ts";
import { fromWall, toWall } from "../../calendar/zone.ts";
import { ExpressionError } from "../error.ts";
import { validTime } from "../values.ts";
import { currentScope, type FunctionTable, spend } from "./current.ts";
import { DATE_WORK } from "./dates.ts";

const WORK_PER_DAY = 2;
/** Working out a year's holidays takes milliseconds. */
const WORK_PER_YEAR = 50_000;

/** Pays for going through the days between two times. */
function spendOnDays(a: number, b: number): void {
  spend(DATE_WORK + (Math.abs(b - a) / DAY) * WORK_PER_DAY);
  const { budget, calendar } = currentScope();
  if (!calendar.days_off?.holidays && !calendar.triggers.some((one) => "days_off" in one && one.days_off?.holidays))
    return;
  const [first, last] = [new Date(Math.min(a, b)).getUTCFullYear(), new Date(Math.max(a, b)).getUTCFullYear()];
  for (let year = first; year <= last; year++) budget.spendOnce(`holidays of ${year}`, WORK_PER_YEAR);
}

function add(time: Date, given: bigint): Date {
  const count = Number(given);
  if (Math.abs(count) > MAX_WORKING_DAYS) {
    throw new ExpressionError(`addWorkingDays() takes at most ${MAX_WORKING_DAYS} days, not ${given}`);
  }
  const { calendar, timezone } = currentScope();
  const end = fromWall(afterWorkingDays(toWall(time.getTime(), timezone), count, calendar), timezone);
  spendOnDays(time.getTime(), end);
  return validTime(end, "the result");
}

function between(from: Date, to: Date): bigint {
  spendOnDays(from.getTime(), to.getTime());
  return BigInt(workingDaysBetween(from.getTime(), to.getTime(), currentScope().calendar));
}

export const WORKING_DAY_FUNCTIONS: FunctionTable = {
  "timestamp.addWorkingDays(int): timestamp": add,
  "workingDaysBetween(timestamp, timestamp): int": between,
};
