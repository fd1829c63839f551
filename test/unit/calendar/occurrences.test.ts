import { describe, expect, test } from "vitest";
import { causeAt, lastOccurrence } from "../../../src/language/calendar/occurrences.ts";
import { coming, trigger } from "../../support/calendar.ts";

const cron = (text, more = {}) => ({ type: "cron", cron: text, ...more });
const rule = (rrule, start, more = {}) => ({ type: "recurrence", rrule, start, ...more });
const dates = (times) => times.map((time) => time.slice(5, 10));
const berlin = { timezone: "Europe/Berlin" };

describe("cron", () => {
  test("day of month with day of week fires on either", () => {
    expect(dates(coming(cron("0 9 13 * 5"), "2027-04-01", 6))).toEqual([
      "04-02",
      "04-09",
      "04-13",
      "04-16",
      "04-23",
      "04-30",
    ]);
  });

  test.each([
    ["@daily", "2027-01-02T00:00:00Z"],
    ["@WEEKLY", "2027-01-03T00:00:00Z"],
    ["0  9 * * monday", "2027-01-04T09:00:00Z"],
    ["0 9 * * 7", "2027-01-03T09:00:00Z"],
    ["0 9 * FEB TUE#2", "2027-02-09T09:00:00Z"],
    ["0 9 L * *", "2027-01-31T09:00:00Z"],
    ["5/20 * * * *", "2027-01-01T00:05:00Z"],
    ["0 0 1 7 *", "2027-07-01T00:00:00Z"],
    ["0 0 29 2 *", "2028-02-29T00:00:00Z"],
  ])("%s", (text, first) => expect(coming(cron(text), "2027-01-01", 1)).toEqual([first]));
});

describe("clock changes", () => {
  test.each([cron("30 2 * * *", berlin), rule("FREQ=DAILY", "2026-03-29 02:30", berlin)])(
    "02:30 in Berlin, by $type",
    (raw) => {
      expect(coming(raw, "2027-03-27", 3)).toEqual([
        "2027-03-27T01:30:00Z",
        "2027-03-28T01:00:00Z",
        "2027-03-29T00:30:00Z",
      ]);
      expect(coming(raw, "2027-10-30", 3)).toEqual([
        "2027-10-30T00:30:00Z",
        "2027-10-31T00:30:00Z",
        "2027-11-01T01:30:00Z",
      ]);
      expect(coming(raw, "2027-10-31T01:10:00Z", 1)).toEqual(["2027-11-01T01:30:00Z"]);
    },
  );

  test("a half-hourly cron fires once at the end of the gap, and rests in the second pass", () => {
    const times = (from) => coming(cron("*/30 * * * *", berlin), from, 3).map((time) => time.slice(11, 16));
    expect(times("2027-03-28T00:00:00Z")).toEqual(["00:30", "01:00", "01:30"]);
    expect(times("2027-10-31T00:00:00Z")).toEqual(["00:30", "02:00", "02:30"]);
  });

  test("an interval goes by elapsed time, wherever it is asked from", () => {
    const hourly = { type: "interval", every: "1h", ...berlin };
    expect(coming(hourly, "2027-10-30T23:17:00Z", 2)).toEqual(["2027-10-31T00:00:00Z", "2027-10-31T01:00:00Z"]);
  });

  test("Lord Howe's half hour and Santiago's midnight", () => {
    expect(coming(cron("15 2 * * *", { timezone: "Australia/Lord_Howe" }), "2027-10-02", 2)).toEqual([
      "2027-10-02T15:30:00Z",
      "2027-10-03T15:15:00Z",
    ]);
    expect(coming(cron("@daily", { timezone: "America/Santiago" }), "2027-09-04T12:00Z", 2)).toEqual([
      "2027-09-05T04:00:00Z",
      "2027-09-06T03:00:00Z",
    ]);
  });
});

describe("recurrence", () => {
  test.each([
    ["FREQ=WEEKLY;INTERVAL=2;BYDAY=TU", ["01-05", "01-19", "02-02"]],
    ["rrule:freq=monthly; byday=2tu;", ["01-12", "02-09", "03-09"]],
    ["FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", ["01-29", "02-26", "03-31"]],
    ["FREQ=DAILY;UNTIL=99991231T235959Z", ["01-04", "01-05", "01-06"]],
    ["FREQ=DAILY;COUNT=2", ["01-04", "01-05"]],
    ["FREQ=DAILY;UNTIL=20270105", ["01-04", "01-05"]],
    ["FREQ=DAILY;UNTIL=20270105T080000Z", ["01-04", "01-05"]],
    ["FREQ=DAILY;UNTIL=20270105T075959Z", ["01-04"]],
  ])("%s", (text, expected) => {
    expect(dates(coming(rule(text, "2027-01-04 09:00", berlin), "2027-01-01", 3))).toEqual(expected);
  });

  test.each([
    ["FREQ=SECONDLY;INTERVAL=7", "2027-01-01T00:00:01Z"],
    ["FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", "2044-02-29T00:00:00Z"],
    ["FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=29;BYHOUR=9", "2028-02-29T09:00:00Z"],
    ["FREQ=SECONDLY;BYDAY=TH;BYHOUR=9", "2027-01-07T09:00:00Z"],
  ])("%s, begun in 1970", (text, first) => expect(coming(rule(text, "1970-01-01"), "2027-01-01", 1)).toEqual([first]));
});

describe("days off", () => {
  const off = (text, days_off) => cron(text, { ...berlin, days_off });

  test("skips weekends, a region's holidays and listed dates", () => {
    const raw = off("0 9 * * *", { weekends: true, holidays: "de-by", dates: ["5 Jan 2027"] });
    expect(dates(coming(raw, "2027-01-01", 3))).toEqual(["01-04", "01-07", "01-08"]);
  });

  test("the last working day of the month", () => {
    const raw = off("0 9 L * *", { weekends: true, holidays: "GB-ENG", move: "previous" });
    expect(dates(coming(raw, "2027-01-01", 5))).toEqual(["01-29", "02-26", "03-31", "04-30", "05-28"]);
  });

  test("one that was moved forward is still to come after its own day", () => {
    const raw = off("0 9 * * FRI", { weekends: true, holidays: "DE", move: "next" });
    expect(coming(raw, "2027-03-28", 1)).toEqual(["2027-03-30T07:00:00Z"]);
    expect(causeAt({ triggers: [trigger(raw)] }, Date.parse("2027-03-30T07:00:00Z")).nominal).toBe(
      "2027-03-26T08:00:00Z",
    );
  });

  test("several that land on one instant fire once", () => {
    const raw = off("0 9,17 * * *", { weekends: true, move: "next" });
    expect(coming(raw, "2027-01-02", 3)).toEqual([
      "2027-01-04T08:00:00Z",
      "2027-01-04T16:00:00Z",
      "2027-01-05T08:00:00Z",
    ]);
  });

  test("a time moved out of a gap keeps its time of day", () => {
    expect(coming(off("30 2 * * SUN", { weekends: true, move: "next" }), "2027-03-27", 1)).toEqual([
      "2027-03-29T00:30:00Z",
    ]);
  });

  test.each([
    ["CN", "2027-10-01", "10-04"],
    ["RU", "2027-01-01", "01-09"],
    ["AE", "2027-03-08", "03-08"],
    ["AE", "2027-03-09", "03-12"],
    ["IS", "2027-12-24", "12-24"],
  ])("holidays in %s from %s", (holidays, from, first) => {
    expect(dates(coming(cron("0 9 * * *", { days_off: { holidays } }), from, 1))).toEqual([first]);
  });

  test("intervals and one-offs", () => {
    const weekends = { weekends: true };
    expect(coming({ type: "interval", every: "1s", days_off: weekends, ...berlin }, "2027-01-02", 1)).toEqual([
      "2027-01-03T23:00:00Z",
    ]);
    const once = { type: "scheduled", at: "2027-01-09 09:00", days_off: { ...weekends, move: "next" } };
    expect(coming(once, "2027-01-01", 2)).toEqual(["2027-01-11T09:00:00Z"]);
  });
});

test("the latest of a year of seconds", () => {
  const until = Date.parse("2028-01-01T00:00:00.700Z");
  expect(lastOccurrence(trigger({ type: "interval", every: "1s" }), Date.parse("2027-01-01"), until).at).toBe(
    until - 700,
  );
});
