/** Checks a time trigger as it is written in a file. */
import * as z from "zod";
import { DAY, HOUR, parseDuration, SECOND } from "../../common/duration.ts";
import { refuse, UserError } from "../../common/errors.ts";
import { memoize } from "../../common/memoize.ts";
import { hasBothDayFields, readCron } from "../calendar/cron.ts";
import { readHolidayRegion } from "../calendar/days-off.ts";
import { formatDate, formatInstant, formatWall, readInstant, readWall } from "../calendar/instant.ts";
import { nextOccurrence } from "../calendar/occurrences.ts";
import { doubtAboutRecurrence, readRrule, recurrenceOptions } from "../calendar/recurrence.ts";
import { fromWall, readZone } from "../calendar/zone.ts";
import type { TimeTrigger } from "../definition.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import type { Problem } from "../problem.ts";
import { anyJson, listOfAtMost, optional, readBy } from "./schema.ts";

export const TIME_TRIGGER_TYPES = ["cron", "interval", "recurrence", "scheduled"] as const;

/** Where a problem with the calendar as a whole is shown. */
const MAIN_KEYS = { cron: "cron", interval: "every", recurrence: "rrule", scheduled: "at" };

export const zoneSchema = readBy(readZone);

/** The frontmatter's `days_off`. A time trigger's has the same keys, and `move`. */
export const daysOffIn = memoize(100, (zone: string) => {
  const date = readBy((text) => formatDate(readWall(text, zone)));
  return z.strictObject({
    weekends: z.boolean().default(true).describe("Whether Saturdays and Sundays are off."),
    holidays: optional(readBy(readHolidayRegion)).describe(
      "The public holidays of a country or region, such as `US`, `DE-BY` or `GB-SCT`.",
    ),
    dates: listOfAtMost(1000, date)
      .transform((dates) => [...new Set(dates)].sort())
      .default([])
      .describe("Further local dates that are off."),
  });
});

export const timeTriggerIn = memoize(100, (zone: string): z.ZodType<TimeTrigger> => {
  const daysOff = daysOffIn(zone).extend({
    weekends: z.boolean().default(false).describe("Whether Saturdays and Sundays are off."),
    move: z
      .enum(["skip", "next", "previous"])
      .default("skip")
      .describe(
        "`skip` drops an occurrence on a day off. `next` and `previous` move it to that working day, at the same local time.",
      ),
  });
  const shared = {
    timezone: anyJson
      .default(zone)
      .transform(() => zone)
      .describe("An IANA name such as `America/New_York`. By default the definition's, or else UTC."),
    missed: z
      .enum(["latest", "all", "skip"])
      .default("latest")
      .describe("Which missed occurrences run after downtime: the `latest`, `all` of them in order, or none (`skip`)."),
    days_off: optional(daysOff).describe("Days on which it does not fire."),
  };
  const start = readBy((text) => formatWall(readWall(text, zone)));
  const at = readBy((text) => formatInstant(readInstant(text, zone))).refine(
    (time) => time < "2100",
    "it must be before the year 2100",
  );
  return z.discriminatedUnion("type", [
    z.strictObject({
      type: z.literal("cron").describe("Runs when the local clock matches a cron expression."),
      cron: readBy(readCron).describe('Minute, hour, day of month, month and day of week, as in `"0 9 * * MON-FRI"`.'),
      ...shared,
    }),
    z.strictObject({
      type: z.literal("interval").describe("Runs at a fixed interval of elapsed time."),
      every: readBy(readEvery).describe("The interval, from `1s` to `8760h`."),
      ...shared,
    }),
    z.strictObject({
      type: z.literal("recurrence").describe("Runs by an RFC 5545 recurrence rule, on the local clock."),
      rrule: readBy(readRrule).describe("The rule, such as `FREQ=WEEKLY;INTERVAL=2;BYDAY=TU`."),
      start: start.describe(
        "The earliest time that can fire. It also gives what the rule leaves open, such as the time of day.",
      ),
      ...shared,
    }),
    z.strictObject({
      type: z.literal("scheduled").describe("Runs once."),
      at: at.describe("The time, such as `2027-01-14 09:00`."),
      ...shared,
    }),
  ]);
});

/** Null when it cannot be used. `timezone` is for a trigger that names none. */
export function readTimeTrigger(
  yaml: Yaml,
  path: Path,
  written: Record<string, unknown>,
  { now, timezone = "UTC" }: { now: number; timezone?: string },
): TimeTrigger | null {
  const zone = written.timezone == null ? timezone : yaml.read(zoneSchema, [...path, "timezone"], written.timezone);
  const trigger = yaml.read(timeTriggerIn(zone ?? timezone), path, written);
  if (!trigger || !zone) return null;
  const findings = findingsOf(trigger, now);
  for (const [severity, key, message] of findings) yaml.report([...path, key], `${key}: ${message}`, { severity });
  return findings.some(([severity]) => severity === "error") ? null : trigger;
}

type Finding = [severity: Problem["severity"], key: string, message: string];

function findingsOf(trigger: TimeTrigger, now: number): Finding[] {
  const key = MAIN_KEYS[trigger.type];
  const findings: Finding[] = [];
  try {
    const doubt = doubtAbout(trigger);
    if (doubt) findings.push(["warning", key, doubt]);
    if (!firesAllYear(trigger, now) && !nextOccurrence(trigger, now)) findings.push(whySilent(trigger, key, now));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    findings.push(["error", key, error.message]);
  }
  return findings;
}

function doubtAbout(trigger: TimeTrigger): string | null {
  if (trigger.type === "cron") return hasBothDayFields(trigger.cron) ? EITHER_DAY : null;
  if (trigger.type !== "recurrence") return null;
  return doubtAboutRecurrence(recurrenceOptions(trigger.rrule, trigger.start, trigger.timezone));
}

const EITHER_DAY =
  "it sets both day of month and day of week, so it fires when either matches: 0 9 13 * 5 is every 13th and every " +
  'Friday, not "Friday the 13th". To need both, use `type: recurrence` with FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13';

function readEvery(text: string): number {
  const every = parseDuration(text);
  if (every < SECOND || every > 8760 * HOUR) refuse(`"${text}" is out of range: it must be from 1s to 8760h`);
  return every % SECOND === 0 ? every : refuse(`"${text}" is not a whole number of seconds`);
}

/** Whether it fires in so many months that holidays cannot take them all. That spares loading them. */
function firesAllYear(trigger: TimeTrigger, now: number): boolean {
  if (!trigger.days_off?.holidays) return false;
  const plain = { ...trigger, days_off: { ...trigger.days_off, holidays: null } };
  let after = now;
  for (let months = 0; months < 8; months++) {
    const next = nextOccurrence(plain, after);
    if (!next) return false;
    after = next.at + 25 * DAY;
  }
  return after < now + 365 * DAY;
}

/** A calendar that has run its course is only a warning: time passing must not break a file. */
function whySilent(trigger: TimeTrigger, key: string, now: number): Finding {
  const { type, timezone } = trigger;
  const bare = { ...trigger, days_off: null };
  if (nextOccurrence(bare, now)) {
    const severity = type === "cron" || type === "interval" ? "error" : "warning";
    const why = trigger.days_off?.move === "previous" ? "is moved into the past" : "falls on a day off";
    return [severity, "days_off", `it never fires, because every coming occurrence ${why}`];
  }
  if (type === "scheduled") return ["warning", key, `${trigger.at} is in the past, so it will not fire`];
  if (type === "recurrence" && nextOccurrence(bare, fromWall(readWall(trigger.start, timezone), timezone) - 1)) {
    return ["warning", key, "its last occurrence is in the past, so it will not fire again"];
  }
  return ["error", key, "it never fires, because no date matches it"];
}
