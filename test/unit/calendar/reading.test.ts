import Holidays from "date-holidays";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatDuration, parseDuration } from "../../../src/common/duration.ts";
import { describeTrigger } from "../../../src/language/calendar/describe.ts";
import { formatInstant, readInstant } from "../../../src/language/calendar/instant.ts";
import { readTrigger, trigger } from "../../support/calendar.ts";

describe("durations", () => {
  test.each([
    ["90s", 90_000],
    ["1h30m", 5_400_000],
    ["1.5H", 5_400_000],
    [" 2 weeks ", 1_209_600_000],
  ])("%s", (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  test.each([
    ["30", "a number and a unit"],
    ["-1s", "a number and a unit"],
    ["1M", "minutes or months"],
    ["1mo", "vary"],
    ["3x", "the units are"],
    ["999999d", "100 years"],
  ])("%s is refused", (text, why) => expect(() => parseDuration(text)).toThrow(why));

  test("what is written reads back", () => {
    fc.assert(
      fc.property(fc.nat(), (ms) => parseDuration(formatDuration(ms)) === ms),
      { seed: 1 },
    );
  });
});

test("naming the zone that a trigger has anyway changes nothing of what is stored and hashed", () => {
  const stored = '{"type":"cron","cron":"0 9 * * *","timezone":"UTC","missed":"latest","days_off":null}';
  for (const zone of [{}, { timezone: null }, { timezone: "UTC" }]) {
    expect(JSON.stringify(trigger({ type: "cron", cron: "0 9 * * *", ...zone }))).toBe(stored);
  }
});

describe("times as people type them", () => {
  test.each([
    "2027-01-14 09:00",
    "2027-01-14T09:00:00",
    "2027/1/14 9:00",
    "14.1.2027 09:00",
    "14/01/2027 09:00",
    "1/14/2027 9am",
    "14 Jan 2027, 9:00 AM",
    "Thursday, January 14th, 2027 at 9am",
    "20270114T080000Z",
    "2027-01-14t08:00z",
    "2027-01-14 08:00 UTC",
    "2027-01-14T03:00:00.000-05:00",
    "2027-01-14 13:30 +0530",
  ])("%s", (text) => expect(formatInstant(readInstant(text, "Europe/Berlin"))).toBe("2027-01-14T08:00:00Z"));

  test.each([
    ["01/02/2027", "could mean 2027-01-02 or 2027-02-01"],
    ["2027-02-30", "no day of the calendar"],
    ["2027-01-04 25:00", "no such time"],
    ["2027-01-04 09:00 EST", "no readable time"],
    ["4 Foo 2027", "no day of the calendar"],
    ["tomorrow", "not a date"],
    ["1/2/27", "not a date"],
  ])("%s is refused", (text, why) => expect(() => readInstant(text, "UTC")).toThrow(why));
});

describe("checking a time trigger", () => {
  const cron = (more) => ({ type: "cron", cron: "0 9 * * *", ...more });
  const rule = (rrule, start = "2027-01-04 09:00") => ({ type: "recurrence", rrule, start });

  test("fills in defaults and tidies spellings", () => {
    expect(
      trigger(
        cron({ timezone: "europe/berlin", days_off: { weekends: "yes", holidays: "de_by", dates: "24.12.2027" } }),
      ),
    ).toEqual({
      type: "cron",
      cron: "0 9 * * *",
      timezone: "Europe/Berlin",
      missed: "latest",
      days_off: { weekends: true, holidays: "DE-BY", dates: ["2027-12-24"], move: "skip" },
    });
  });

  test.each([
    [cron({ cron: "0 9 13 * 5" }), "warning", "cron", 'not "Friday the 13th"'],
    [cron({ cron: "0 0 30 2 *" }), "error", "cron", "never fires"],
    [cron({ cron: "0 0 9 * * *" }), "error", "cron", "6 fields"],
    [cron({ cron: "61 * * * *" }), "error", "cron", "minute: 61"],
    [cron({ cron: "0 9 * * FRI-MON" }), "error", "cron", "not valid cron"],
    [cron({ cron: "@dialy" }), "error", "cron", '"@daily"?'],
    [cron({ cron: "1,".repeat(600) }), "error", "cron", "1000 characters"],
    [{ type: "cron" }, "error", "cron", '"cron" is required'],
    [cron({ timzone: "UTC" }), "error", "timzone", '"timezone"?'],
    [cron({ timezone: "Europe/Berln" }), "error", "timezone", '"Europe/Berlin"?'],
    [cron({ timezone: "New York" }), "error", "timezone", '"America/New_York"?'],
    [cron({ timezone: "BST" }), "error", "timezone", "abbreviation"],
    [cron({ missed: "lastest" }), "error", "missed", '"latest"?'],
    [cron({ days_off: { holidays: "Germany" } }), "error", "days_off.holidays", '"DE"?'],
    [cron({ days_off: { holidays: "DE-Bayern" } }), "error", "days_off.holidays", '"DE-BY"?'],
    [cron({ days_off: { holidays: "GB-XX" } }), "error", "days_off.holidays", "ENG, NIR"],
    [cron({ days_off: { dates: ["2027-01-01", "01/02/2027"] } }), "error", "days_off.dates.1", "ambiguous"],
    [cron({ days_off: { dates: Array(1001).fill("2027-01-01") } }), "error", "days_off.dates", "at most 1000"],
    [cron({ cron: "0 9 25 12 *", days_off: { holidays: "DE" } }), "error", "days_off", "never fires"],
    [cron({ days_off: true }), "error", "days_off", "must be a mapping"],
    [cron({ cron: "0 9 * * SAT", days_off: { weekends: true } }), "error", "days_off", "never fires"],
    [{ type: "interval", every: "500ms" }, "error", "every", "1s to 8760h"],
    [{ type: "interval", every: "8761h" }, "error", "every", "1s to 8760h"],
    [{ type: "interval", every: 60 }, "error", "every", "a number and a unit"],
    [{ type: "scheduled", at: "2026-12-31" }, "warning", "at", "in the past"],
    [{ type: "scheduled", at: "2100-01-01" }, "error", "at", "2100"],
    [rule("FREQ=DAILY;COUNT=2", "2020-01-01"), "warning", "rrule", "in the past"],
    [rule("FREQ=DAILY;UNTIL=20260101"), "error", "rrule", "never fires"],
    [rule("FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30"), "error", "rrule", "never matches"],
    [rule(`FREQ=YEARLY;BYHOUR=9,17;BYMINUTE=${[...Array(60).keys()]}`), "error", "rrule", "limit is 100"],
    [rule(`FREQ=DAILY;BYHOUR=${"1,".repeat(1000)}1`), "error", "rrule", "2000 characters"],
    [rule("FREQ=DAILY;BYHOUR=25"), "error", "rrule", "0 to 23"],
    [rule("FREQ=DAILY;INTERVALL=2"), "error", "rrule", '"INTERVAL"?'],
    [rule("FREQ=DAILY;COUNT=10000"), "error", "rrule", "1 to 9999"],
    [rule("FREQ=WEEKLY;BYDAY=2TU"), "error", "rrule", "MONTHLY or YEARLY"],
    [rule("DTSTART:20270101\nRRULE:FREQ=DAILY"), "error", "rrule", "`start`"],
  ])("case %#", (raw, severity, path, words) => {
    const { value, problems } = readTrigger(raw);
    expect(problems.map((problem) => ({ ...problem, path: problem.path.join(".") }))).toEqual([
      { severity, path, message: expect.stringContaining(words) },
    ]);
    // An unknown key is left out, so that the rest can be checked.
    expect(value === null).toBe(severity === "error" && path !== "timzone");
  });

  test("the list of holiday regions is the library's (renew it with vitest -u)", async () => {
    const library = new Holidays();
    const below = (...codes) =>
      Object.keys((codes.length < 3 && library.query(...codes)) || {}).flatMap((code) => [
        [...codes, code].join("-"),
        ...below(...codes, code),
      ]);
    await expect(`"${below().join(" ")}"\n`).toMatchFileSnapshot("../../../src/language/calendar/holiday-regions.json");
  });

  test("any text gives a trigger or a problem, never a crash", () => {
    const field = fc.stringMatching(/^[*0-9LW#?/,-]{1,4}$/);
    const crons = fc
      .array(fc.oneof(field, fc.constant("*")), { minLength: 5, maxLength: 5 })
      .map((fields) => cron({ cron: fields.join(" ") }));
    const others = fc.record({
      type: fc.constantFrom("scheduled", "interval", "recurrence"),
      at: fc.string(),
      rrule: fc.string(),
      days_off: fc.jsonValue(),
    });
    fc.assert(
      fc.property(fc.oneof(crons, others), (raw) => {
        const { value, problems } = readTrigger(raw);
        expect(value ? describeTrigger(value) : problems[0].message).toMatch(/\w/);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

test.each([
  [{ type: "cron", cron: "0 9 13 * 5" }, "At 09:00, on day 13 of the month, and also on Friday (UTC)"],
  [{ type: "interval", every: "15 minutes", days_off: { weekends: true } }, "Every 15m (UTC), but not on weekends"],
  [
    { type: "scheduled", at: "2027-01-04T08:00Z", timezone: "Europe/Berlin" },
    "Once, on Mon 2027-01-04 09:00 (Europe/Berlin)",
  ],
  [
    {
      type: "recurrence",
      rrule: "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU",
      start: "2027-01-04 09:00",
      days_off: { weekends: true, holidays: "DE", move: "next" },
    },
    "Every 2 weeks on Tuesday at 9 AM, from 2027-01-04 (UTC), moved from weekends and public holidays in DE to the next working day",
  ],
])("describes %j", (raw, words) => expect(describeTrigger(trigger(raw))).toBe(words));
