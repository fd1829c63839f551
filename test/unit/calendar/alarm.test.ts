import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { alarmOf } from "../../../src/language/calendar/alarm.ts";
import { dayOffTest } from "../../../src/language/calendar/days-off.ts";
import { occurrences } from "../../../src/language/calendar/occurrences.ts";
import { zoneRules } from "../../../src/language/calendar/zone-rules.ts";
import { DAY, HOUR, MINUTE } from "../../../src/language/duration.ts";
import { NEW_YEAR, readTrigger, trigger } from "../../support/calendar.ts";

/** Every ring in (from, until], by Temporal's rule: all fields of one calendar match, or one interval does. */
function rings(alarm, from, until) {
  const found = new Set<number>();
  for (let day = from - (from % DAY); day <= until; day += DAY) {
    const date = new Date(day);
    for (const { year, months, days, weekdays, hours, minutes, seconds } of alarm.calendars) {
      if (year && year !== date.getUTCFullYear()) continue;
      if (!months.includes(date.getUTCMonth() + 1) || !days.includes(date.getUTCDate())) continue;
      if (!weekdays.includes(date.getUTCDay())) continue;
      for (const h of hours)
        for (const m of minutes) for (const s of seconds) found.add(day + h * HOUR + m * MINUTE + s * 1000);
    }
  }
  for (const { every, offset } of alarm.intervals) {
    for (let at = from - (from % every) + offset; at <= until; at += every) found.add(at);
  }
  return [...found].filter((at) => at > from && at <= Math.min(until, alarm.endAt ?? until)).sort((a, b) => a - b);
}

const zone = fc.constantFrom(
  "Australia/Lord_Howe",
  "America/Santiago",
  "Europe/Berlin",
  "America/Nuuk",
  "America/St_Johns",
  "Pacific/Chatham",
  "Africa/Casablanca",
  "Asia/Kathmandu",
  "Pacific/Kiritimati",
  "UTC",
);
const pick = fc.constantFrom;
const cron = fc
  .tuple(
    pick("0", "30", "15", "5,50", "*/20"),
    pick("0", "2", "23", "1-3", "9", "*/5", "*"),
    pick("*", "*", "*", "1", "13", "31", "29", "L", "LW", "1W", "*/2"),
    pick("*", "*", "*", "2,3", "9-10", "*/3"),
    pick("*", "*", "SUN", "SAT", "MON-FRI", "5", "0#1", "6L"),
  )
  .map((fields) => ({ type: "cron", cron: fields.join(" ") }));
const recurrence = fc.record({
  type: pick("recurrence"),
  start: pick("2020-01-31 02:15", "2026-09-06", "2024-02-29 23:30:10"),
  rrule: pick(
    "FREQ=DAILY",
    "FREQ=DAILY;INTERVAL=3;BYHOUR=0,2",
    "FREQ=DAILY;UNTIL=20280402",
    "FREQ=WEEKLY",
    "FREQ=WEEKLY;INTERVAL=2;BYDAY=SU,TU",
    "FREQ=WEEKLY;COUNT=300",
    "FREQ=MONTHLY",
    "FREQ=MONTHLY;BYDAY=1SU,-1SU",
    "FREQ=MONTHLY;BYMONTHDAY=-1,1",
    "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
    "FREQ=MONTHLY;BYMONTH=3,10",
    "FREQ=YEARLY",
    "FREQ=YEARLY;BYMONTHDAY=1",
    "FREQ=YEARLY;BYDAY=13SU",
    "FREQ=YEARLY;BYMONTH=3,4,9;BYDAY=1SU",
    "FREQ=YEARLY;BYYEARDAY=90,-90",
    "FREQ=YEARLY;BYWEEKNO=13,40",
    "FREQ=HOURLY;INTERVAL=5",
    "FREQ=HOURLY;INTERVAL=6;BYMINUTE=10,40",
    "FREQ=MINUTELY;INTERVAL=90",
    "FREQ=MINUTELY;INTERVAL=25;BYHOUR=2",
  ),
});
const interval = fc.record({ type: pick("interval"), every: pick("50m", "1h", "7h", "24h", "1w") });
const days_off = fc.option(
  fc.record({
    weekends: fc.boolean(),
    holidays: pick(null, null, "DE-BY"),
    dates: pick([], [], ["2027-10-04", "2028-03-25"]),
    move: pick("skip", "next", "previous"),
  }),
);

/** A trigger and three weeks in one of twelve years, most often those around a clock change. */
const cases = fc
  .tuple(fc.oneof(cron, recurrence, interval), zone, days_off, fc.nat(11), fc.nat(365), pick("spring", "autumn", "any"))
  .map(([calendar, timezone, days_off, year, day, season]) => {
    const { value } = readTrigger({ ...calendar, timezone, days_off });
    const gap = zoneRules(timezone, 2027).gaps[year]?.at;
    let from = NEW_YEAR + (year * 365 + day) * DAY + day * 1000;
    if (gap && season === "spring") from = gap - 9 * DAY;
    if (gap && season === "autumn") {
      const offset = (at) => DateTime.fromMillis(at, { zone: timezone }).offset;
      for (from = gap; offset(from + 9 * DAY) === offset(gap) && from < gap + 365 * DAY; ) from += 7 * DAY;
    }
    return { trigger: value, from, until: from + 21 * DAY };
  })
  .filter((each) => each.trigger !== null);
const options = { seed: 2027, numRuns: 200 };

test("waking at each ring fires exactly what `next` lists, each at its own instant", () => {
  fc.assert(
    fc.property(cases, ({ trigger, from, until }) => {
      const fired = [];
      let cursor = from;
      for (const ring of rings(alarmOf(trigger, NEW_YEAR), from, until)) {
        for (const occurrence of occurrences(trigger, cursor, ring)) fired.push({ ...occurrence, at: ring });
        cursor = ring;
      }
      expect(fired).toEqual([...occurrences(trigger, from, until)]);
    }),
    options,
  );
}, 60_000);

test("days off give what moving each occurrence by itself gives", () => {
  const withoutGaps = cases.filter(
    ({ trigger }) => trigger.days_off && zoneRules(trigger.timezone, 2027).gaps.length === 0,
  );
  fc.assert(
    fc.property(withoutGaps, ({ trigger, from, until }) => {
      const isOff = dayOffTest(trigger.days_off);
      const step = { skip: 0, next: 1, previous: -1 }[trigger.days_off.move];
      const expected = new Set<number>();
      for (const { at } of occurrences({ ...trigger, days_off: null }, from - 7 * DAY, until + 7 * DAY)) {
        let local = DateTime.fromMillis(at, { zone: trigger.timezone });
        while (step && isOff(Date.parse(local.toISODate()))) local = local.plus({ days: step });
        if (!isOff(Date.parse(local.toISODate())) && +local > from && +local <= until) expected.add(+local);
      }
      expect([...occurrences(trigger, from, until)].map(({ at }) => at)).toEqual([...expected].sort((a, b) => a - b));
    }),
    { ...options, numRuns: 60 },
  );
}, 60_000);

test.each([
  [{ type: "cron", cron: "0 9 13 * 5" }, 1],
  [{ type: "cron", cron: "0 9 * * MON", timezone: "Europe/Berlin" }, 1.25],
  [{ type: "cron", cron: "30 2 * * *", timezone: "Australia/Lord_Howe" }, 1.35],
  [{ type: "cron", cron: "0 0 1 7 *", timezone: "Europe/Berlin" }, 1],
  [{ type: "cron", cron: "0 9 1 * *", days_off: { weekends: true, move: "next" } }, 1],
  [{ type: "recurrence", rrule: "FREQ=MONTHLY;BYDAY=2TU", start: "2027-01-01 09:00", timezone: "Asia/Tokyo" }, 1],
  [{ type: "recurrence", rrule: "FREQ=DAILY;COUNT=3", start: "2027-01-01 09:00" }, 1],
  [{ type: "scheduled", at: "2027-03-28 02:30", timezone: "Europe/Berlin" }, 1],
  [{ type: "interval", every: "7h", timezone: "Europe/Berlin" }, 1],
])("%j rings at most %d times for each occurrence", (raw, most) => {
  const until = NEW_YEAR + 730 * DAY;
  const ratio =
    rings(alarmOf(trigger(raw), NEW_YEAR), NEW_YEAR, until).length /
    [...occurrences(trigger(raw), NEW_YEAR, until)].length;
  expect(ratio).toBeGreaterThanOrEqual(1);
  expect(ratio).toBeLessThanOrEqual(most);
});
