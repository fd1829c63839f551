import fc from "fast-check";
import { expect, test } from "vitest";
import { deadlineOf } from "../../../src/language/waits/deadline.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const ZONES = [
  "UTC",
  "Europe/Berlin",
  "America/New_York",
  "Australia/Lord_Howe",
  "Asia/Kathmandu",
  "Pacific/Kiritimati",
];
const formats = new Map(
  ZONES.map((timeZone) => [
    timeZone,
    new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }),
  ]),
);
const zones = fc.constantFrom(...ZONES);
/** Half of them are in the days before the clocks of one of the zones change. */
const times = fc.oneof(
  fc.nat(2 * 365 * 96).map((quarter) => Date.UTC(2027, 0, 1) + (quarter * HOUR) / 4),
  fc
    .tuple(fc.constantFrom("03-14", "03-28", "04-04", "10-03", "10-31", "11-07"), fc.integer({ min: -400, max: 40 }))
    .map(([day, quarter]) => Date.parse(`2027-${day}`) + (quarter * HOUR) / 4),
);
const options = { seed: 15, numRuns: 300 };

const clockAt = (time, zone) => formats.get(zone).format(time);
const calendar = (timezone) => ({ timezone, triggers: [] });
const isWeekday = (day) => new Date(day).getUTCDay() % 6 !== 0;

test("a duration is the same length in every zone", () => {
  fc.assert(
    fc.property(zones, times, fc.nat(2000), (zone, now, hours) => {
      expect(deadlineOf("for", `in ${hours} hours`, now, calendar(zone))).toBe(now + hours * HOUR);
    }),
    options,
  );
});

test("working days keep the local time of day, and pass over weekends", () => {
  fc.assert(
    fc.property(zones, times, fc.integer({ min: 1, max: 12 }), (zone, now, count) => {
      const [from, time] = clockAt(now, zone).split(" ");
      const [to, endTime] = clockAt(deadlineOf("for", `${count} working days`, now, calendar(zone)), zone).split(" ");
      const days = Array.from(
        { length: (Date.parse(to) - Date.parse(from)) / DAY },
        (_, n) => Date.parse(to) - n * DAY,
      );
      expect([endTime, isWeekday(to), days.filter(isWeekday).length]).toEqual([time, true, count]);
    }),
    options,
  );
});

test("a local time is when the zone's clock shows it, and a time that has passed is now", () => {
  fc.assert(
    fc.property(zones, times, fc.integer({ min: 2, max: 9000 }), (zone, time, hours) => {
      const text = clockAt(time, zone);
      const end = deadlineOf("until", text, time - hours * HOUR, calendar(zone));
      expect(clockAt(end, zone)).toBe(text);
      expect(deadlineOf("until", new Date(time).toISOString(), time - hours * HOUR, calendar(zone))).toBe(time);
      expect(deadlineOf("until", text, time + hours * HOUR, calendar(zone))).toBe(time + hours * HOUR);
    }),
    options,
  );
});

test("two years are allowed from any time, and more are refused", () => {
  fc.assert(
    fc.property(zones, times, (zone, now) => {
      expect(deadlineOf("for", "2 years", now, calendar(zone)) - now).toBeGreaterThan(729 * DAY);
      expect(() => deadlineOf("for", "25mo", now, calendar(zone))).toThrow("more than two years");
    }),
    options,
  );
});
