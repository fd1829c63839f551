import fc from "fast-check";
import { DateTime } from "luxon";
import { describe, expect, test } from "vitest";
import { resolveDue } from "../../../src/language/calendar/due.ts";
import { nextOccurrence } from "../../../src/language/calendar/occurrences.ts";
import { compileExpression } from "../../../src/language/expressions/expression.ts";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { TIMESTAMP } from "../../../src/language/expressions/types.ts";
import { deadlineOf } from "../../../src/language/waits/deadline.ts";
import { fence, markdown, parse } from "../../support/definitions.ts";

const THURSDAY = "2027-03-25T09:00:00Z";
const read = (head: string) => parse(markdown(head, fence("rule", "id: a\ntask: { repo: a/b, title: T }")));
const MANUAL = "trigger: { type: manual }\n";
const daily = (daysOff: string) => `trigger: { type: cron, cron: "0 9 * * *", days_off: ${daysOff} }\n`;

test.each([
  [MANUAL, "2027-03-26"],
  [`${MANUAL}days_off: { holidays: de }`, "2027-03-30"],
  [`${MANUAL}days_off: { dates: [2027-03-26] }`, "2027-03-29"],
  [`${MANUAL}days_off: { dates: 2027-03-26, weekends: false }`, "2027-03-27"],
  [daily("{ holidays: DE }"), "2027-03-30"],
  [`${daily("{ holidays: DE }")}days_off: { dates: [2027-03-30] }`, "2027-03-31"],
])("one working day after the Thursday before Easter, with %j", (head, date) => {
  const { definition } = read(head);
  expect(resolveDue("1 working day", THURSDAY, definition)).toBe(date);
  expect(deadlineOf("for", "1 working day", Date.parse(THURSDAY), definition)).toBe(Date.parse(`${date}T09:00:00Z`));
});

test("the frontmatter's days off leave the calendar alone, and are stored only where they are written", () => {
  const { definition } = read(`${daily("null")}days_off: { holidays: DE }`);
  expect(nextOccurrence(definition.triggers[0], Date.parse(THURSDAY)).at).toBe(Date.parse("2027-03-26T09:00:00Z"));
  expect(read(MANUAL).definition).not.toHaveProperty("days_off");
});

test.each([
  ["{ holidays: Germany }", 'did you mean "DE"'],
  ["{ dates: [2027-02-30] }", "2027-02-30"],
  ["{ move: next }", "move"],
])("days_off: %s is refused at its line", (value, message) => {
  expect(read(`${MANUAL}days_off: ${value}`).problems).toMatchObject([
    { line: 3, message: expect.stringContaining(message) },
  ]);
});

describe("in expressions", () => {
  const calendarIn = (zone: string) => read(`${MANUAL}timezone: ${zone}\ndays_off: { holidays: DE }`).definition;
  const evaluate = (source: string, calendar, values = {}): any =>
    compileExpression(source).json(new Scope(values, { calendar, types: { a: TIMESTAMP, b: TIMESTAMP } }));

  test.each([
    // Easter, over which the clocks also change.
    ['timestamp("2027-03-25T10:00").addWorkingDays(1)', "2027-03-30T08:00:00Z"],
    ['timestamp("2027-03-30T10:00").addWorkingDays(-1)', "2027-03-25T09:00:00Z"],
    ['timestamp("2027-01-09T10:00").addWorkingDays(0)', "2027-01-11T09:00:00Z"],
    // Friday in UTC, and Saturday in Berlin.
    ['timestamp("2027-01-08T23:30:00Z").addWorkingDays(1)', "2027-01-10T23:30:00Z"],
    ['workingDaysBetween(timestamp("2027-01-08T10:00"), timestamp("2027-01-11T10:00"))', 1],
    ['workingDaysBetween(timestamp("2027-01-08T10:00"), timestamp("2027-01-11T09:59"))', 0],
    ['workingDaysBetween(timestamp("2027-04-05"), timestamp("2027-03-22"))', -8],
  ])("%s", (source, expected) => expect(evaluate(source, calendarIn("Europe/Berlin"))).toBe(expected));

  test.each([
    ['timestamp("2027-01-01").addWorkingDays(-1001)', "at most 1000 days"],
    ['workingDaysBetween(timestamp("1000-01-01"), timestamp("9000-01-01"))', "more work than is allowed"],
  ])("%s is refused", (source, message) => expect(() => evaluate(source, calendarIn("UTC"))).toThrow(message));

  const iso = (ms: number) => new Date(ms).toISOString();
  const times = fc.integer({ min: 0, max: 365 * 48 }).map((halves) => Date.UTC(2027, 0) + halves * 1_800_000);
  // Cairo changes its clocks on Thursdays and Fridays, and so on working days.
  const zones = ["UTC", "Europe/Berlin", "America/Santiago", "Africa/Cairo", "Pacific/Kiritimati"];

  test("adding ends when a wait would, and counting is its inverse", () => {
    const calendars = fc.constantFrom(...zones.map(calendarIn));
    const property = fc.property(calendars, times, fc.integer({ min: 1, max: 40 }), (calendar, start, n) => {
      const end = Date.parse(evaluate("a.addWorkingDays(n)", calendar, { a: iso(start), n }));
      const count = (a, b) => evaluate("workingDaysBetween(a, b)", calendar, { a: iso(a), b: iso(b) });
      expect(end).toBe(deadlineOf("for", `${n} working days`, start, calendar));
      expect([count(start, end - 1), count(start, end), count(end, start)]).toEqual([n - 1, n, -n]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("adding gives the date that stepping through a calendar gives, in both directions", () => {
    const dates = ["2027-05-06", "2027-05-07", "2027-12-24"];
    const counts = fc.integer({ min: -30, max: 30 }).filter(Boolean);
    const property = fc.property(fc.constantFrom(...zones), times, counts, (timezone, start, n) => {
      let day = DateTime.fromISO(DateTime.fromMillis(start, { zone: timezone }).toISODate(), { zone: "UTC" });
      for (let left = Math.abs(n); left > 0; left -= Number(day.weekday < 6 && !dates.includes(day.toISODate()))) {
        day = day.plus({ days: Math.sign(n) });
      }
      const calendar = { timezone, triggers: [], days_off: { weekends: true, holidays: null, dates } };
      expect(evaluate("a.addWorkingDays(n).date()", calendar, { a: iso(start), n })).toBe(day.toISODate());
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
