import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { describeTrigger } from "../../../src/language/calendar/describe.ts";
import { readInstant } from "../../../src/language/calendar/instant.ts";
import { coming, readTrigger, trigger } from "../../support/calendar.ts";

const rule = (rrule, start = "2027-03-07 09:00") => ({ type: "recurrence", rrule, start });
const days = (raw, from, count) => coming(raw, from, count).map((time) => time.slice(0, 10));

test.each([
  ["BYWEEKNO=53;BYDAY=SA", "2027-01-02", ["2027-01-02", "2033-01-01", "2038-01-02"]],
  ["BYWEEKNO=-1", "2027-01-02", ["2027-01-02", "2028-01-01", "2028-12-30"]],
  ["BYWEEKNO=53;BYDAY=MO,SA;COUNT=2", "2027-01-02", ["2027-01-02", "2032-12-27"]],
  ["INTERVAL=2;BYWEEKNO=1;BYDAY=MO", "2024-12-30", ["2024-12-30", "2027-01-04", "2029-01-01"]],
  ["INTERVAL=2;BYWEEKNO=20;BYDAY=MO", "2027-01-02", ["2027-05-17", "2029-05-14", "2031-05-12"]],
])("FREQ=YEARLY;%s from %s, whose week belongs to another year", (parts, start, expected) => {
  expect(days(rule(`FREQ=YEARLY;${parts}`, start), "2020-01-01", 3)).toEqual(expected);
});

test("a rule by week number fires on the first such day of the ISO calendar, from any start and any moment", () => {
  const nearNewYear = fc
    .tuple(fc.integer({ min: 2024, max: 2040 }), fc.integer({ min: -5, max: 5 }))
    .map(([year, days]) => DateTime.utc(year).plus({ days }));
  const weekdays = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
  fc.assert(
    fc.property(nearNewYear, nearNewYear, fc.constantFrom(1, 52, 53), fc.nat(6), (start, from, week, weekday) => {
      let day = DateTime.max(start, from);
      while (day.weekNumber !== week || day.weekday !== weekday + 1)
        day = day.plus({ days: day.weekday === weekday + 1 ? 7 : 1 });
      const raw = rule(`FREQ=YEARLY;BYWEEKNO=${week};BYDAY=${weekdays[weekday]}`, `${start.toISODate()} 09:00`);
      expect(days(raw, from.toISO(), 1)).toEqual([day.toISODate()]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test.each([
  ["FREQ=YEARLY;BYMONTHDAY=7", "BYMONTH=3", "Every month on the 7th day at 9 AM"],
  ["FREQ=YEARLY;INTERVAL=2;BYMONTHDAY=7", "BYMONTH=3", "Every 2 years on the 7th day of each month at 9 AM"],
  ["FREQ=YEARLY;BYDAY=SU", "BYMONTH=3", "Every week on Sunday at 9 AM"],
  ["FREQ=YEARLY;BYDAY=1SU", "BYMONTH=3", "Every year on the 1st Sunday of the year at 9 AM"],
  ["FREQ=MONTHLY;BYDAY=SU", "BYDAY=1SU", "Every week on Sunday at 9 AM"],
  ["FREQ=YEARLY", null, "Every year on the 7th day of March at 9 AM"],
  ["FREQ=YEARLY;BYMONTH=3;BYDAY=-2SU;COUNT=3", null, "Every year on the 2nd last Sunday in March at 9 AM, 3 times"],
  ["FREQ=YEARLY;BYWEEKNO=53;BYDAY=SA", null, "Every year on Saturday in week 53 at 9 AM"],
  ["FREQ=MONTHLY;BYMONTHDAY=-3;UNTIL=20280101", null, "Every month on the 3rd last day at 9 AM, until 2028-01-01"],
  ["FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", null, "Every month on the 13th day if it is a Friday at 9 AM"],
  [
    "FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=-1",
    null,
    "Every month on each Monday and each Tuesday at 9 AM, only the last of these in the month",
  ],
  ["FREQ=DAILY;BYHOUR=0,12;BYMINUTE=30", null, "Every day at 12:30 AM and 12:30 PM"],
  ["FREQ=HOURLY;BYHOUR=9,17;BYMINUTE=5", null, "Every hour at 9:05 AM and 5:05 PM"],
  ["FREQ=MINUTELY;INTERVAL=15;BYHOUR=9", null, "Every 15 minutes in the hours from 9 AM"],
])("%s has the warning %s, and is described truly", (rrule, cure, words) => {
  const { value, problems } = readTrigger(rule(rrule));
  expect(problems).toMatchObject(cure ? [{ severity: "warning", message: expect.stringContaining(cure) }] : []);
  expect(describeTrigger(value)).toBe(`${words}, from 2027-03-07 (UTC)`);
});

test.each([
  ["0 9 1 */5 *", "January, June, and November"],
  ["0 9 */14 * *", "day 1, 15, and 29"],
  ["0 9 * * */2", "Sunday, Tuesday, Thursday, and Saturday"],
  ["0 9 * * 5#L", "the last Friday"],
])("the description of the cron %s names %s", (cron, words) => {
  expect(describeTrigger(trigger({ type: "cron", cron }))).toContain(words);
});

test.each([
  ["Monday 2027-01-05", "2027-01-05 is a Tue"],
  ["2027-01-05 09:00-17:00", "no range"],
])("the time %s is refused, since a part of it would be dropped", (text, why) => {
  expect(() => readInstant(text, "UTC")).toThrow(why);
});
