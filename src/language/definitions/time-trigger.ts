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
    weekends: z.boolean().default(true),
    holidays: optional(readBy(readHolidayRegion)),
    dates: listOfAtMost(1000, date)
      .transform((dates) => [...new Set(dates)].sort())
      .default([]),
  });
});

const schemaIn = memoize(100, (zone: string): z.ZodType<TimeTrigger> => {
  const daysOff = daysOffIn(zone).extend({
    weekends: z.boolean().default(false),
    move: z.enum(["skip", "next", "previous"]).default("skip"),
  });
  const shared = {
    timezone: anyJson.default(zone).transform(() => zone),
    missed: z.enum(["latest", "all", "skip"]).default("latest"),
    days_off: optional(daysOff),
  };
  const start = readBy((text) => formatWall(readWall(text, zone)));
  const at = readBy((text) => formatInstant(readInstant(text, zone))).refine(
    (time) => time < "2100",
    "it must be before the year 2100",
  );
  return z.discriminatedUnion("type", [
    z.strictObject({ type: z.literal("cron"), cron: readBy(readCron), ...shared }),
    z.strictObject({ type: z.literal("interval"), every: readBy(readEvery), ...shared }),
    z.strictObject({ type: z.literal("recurrence"), rrule: readBy(readRrule), start, ...shared }),
    z.strictObject({ type: z.literal("scheduled"), at, ...shared }),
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
  const trigger = yaml.read(schemaIn(zone ?? timezone), path, written);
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
