import { MONTHS } from "@temporalio/client";
import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { DAY, HOUR } from "../../../src/common/duration.ts";
import { dayOffTest } from "../../../src/language/calendar/days-off.ts";
import { occurrences } from "../../../src/language/calendar/occurrences.ts";
import { offsetAt } from "../../../src/language/calendar/zone.ts";
import { scheduleSpec } from "../../../src/routing/schedules/temporal-schedule.ts";
import { NEW_YEAR, readTrigger, trigger } from "../../support/calendar.ts";

const instantsOf = ({ calendars }) =>
  calendars.map((at) => Date.UTC(at.year, MONTHS.indexOf(at.month), at.dayOfMonth, at.hour, at.minute, at.second));

/** A time in the week before the zone's clocks next change, if they do within a year. */
function beforeClockChange(after, zone) {
  const weeks = Array.from({ length: 53 }, (_, week) => after + week * 7 * DAY);
  return weeks.find((at) => offsetAt(at, zone) !== offsetAt(at + 7 * DAY, zone));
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
  .tuple(fc.oneof(cron, recurrence, interval), zone, days_off, fc.nat(11), fc.nat(365), pick(true, true, false))
  .map(([calendar, timezone, days_off, year, day, nearChange]) => {
    const { value } = readTrigger({ ...calendar, timezone, days_off });
    const any = NEW_YEAR + (year * 365 + day) * DAY + day * 1000;
    const from = (nearChange && beforeClockChange(any, timezone)) || any;
    return { trigger: value, from, until: from + 21 * DAY };
  })
  .filter((each) => each.trigger !== null);
const options = { seed: 2027, numRuns: 60 };

test("a Schedule that is renewed when it asks to be acts at exactly the times that `next` lists", () => {
  const listed = cases.filter(({ trigger }) => trigger.type !== "interval" || trigger.days_off?.move === "next");
  fc.assert(
    fc.property(listed, ({ trigger, from, until }) => {
      const acted = [];
      for (let cursor = from; cursor <= until; ) {
        const { spec, renewAt } = scheduleSpec(trigger, cursor);
        cursor = renewAt?.getTime() ?? Infinity;
        acted.push(...instantsOf(spec).filter((at) => at <= Math.min(cursor, until)));
        if (renewAt) expect(instantsOf(spec).filter((at) => at > cursor)).toHaveLength(10);
      }
      expect(acted).toEqual([...occurrences(trigger, from, until)].map(({ at }) => at));
    }),
    options,
  );
}, 60_000);

test("days off give what moving each occurrence by itself gives", () => {
  const withoutGaps = cases.filter(
    ({ trigger, from }) => trigger.days_off && !beforeClockChange(from - 14 * DAY, trigger.timezone),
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
    options,
  );
}, 60_000);

test("a Schedule that covers every occurrence needs no renewal", () => {
  const specOf = (raw) => scheduleSpec(trigger(raw), NEW_YEAR);
  expect(specOf({ type: "interval", every: "7h" })).toEqual({
    spec: { intervals: [{ every: 7 * HOUR }] },
    renewAt: null,
  });
  const thrice = specOf({ type: "recurrence", rrule: "FREQ=DAILY;COUNT=3", start: "2027-01-01 09:00" });
  expect([thrice.spec.calendars.length, thrice.renewAt]).toEqual([3, null]);
  // Temporal's years end with 2100.
  const rare = specOf({ type: "recurrence", rrule: "FREQ=YEARLY;INTERVAL=30", start: "2030-01-01" });
  expect([rare.spec.calendars.map(({ year }) => year), rare.renewAt]).toEqual([[2030, 2060, 2090], null]);
});
