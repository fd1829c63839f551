/** Checks a time trigger as it is written in a file. */
import type { DaysOff, TimeTrigger } from "../definition.ts";
import { DAY, HOUR, parseDuration, SECOND } from "../duration.ts";
import type { Json, JsonObject } from "../json.ts";
import { hasBothDayFields, readCron } from "./cron.ts";
import { readHolidayRegion } from "./days-off.ts";
import { formatDate, formatInstant, formatWall, readInstant, readWall } from "./instant.ts";
import { asText, type Checked, Keys, oneOf, refuse } from "./keys.ts";
import { nextOccurrence } from "./occurrences.ts";
import { readRrule } from "./recurrence.ts";
import { fromWall, readZone } from "./zone.ts";

export const TIME_TRIGGER_TYPES = ["cron", "interval", "recurrence", "scheduled"] as const;

/** Each type's own keys, with an example. Problems with the calendar as a whole are shown at the first. */
const EXAMPLES = {
  cron: { cron: '"0 9 * * MON"' },
  interval: { every: "15m" },
  recurrence: { rrule: "FREQ=MONTHLY;BYDAY=2TU", start: "2027-01-04 09:00" },
  scheduled: { at: "2027-01-04 09:00" },
};
const MAX_DATES = 1000;

export function readTimeTrigger(raw: JsonObject, options: { now: number; timezone?: string }): Checked<TimeTrigger> {
  const type = oneOf(TIME_TRIGGER_TYPES)(String(raw.type));
  const own = Object.entries(EXAMPLES[type]);
  const keys = new Keys(raw, ["type", ...own.map(([key]) => key), "timezone", "missed", "days_off"]);
  for (const [key, example] of own) keys.require(key, example);

  const timezone = keys.text("timezone", readZone) ?? options.timezone ?? "UTC";
  const shared = {
    timezone,
    missed: keys.text("missed", oneOf(["latest", "all", "skip"] as const)) ?? "latest",
    days_off: keys.value("days_off", (value) => readDaysOff(keys, value, timezone)) ?? null,
  };
  const trigger = readCalendar(type, keys, shared);
  const key = own[0]?.[0] ?? "type";
  if (trigger && !keys.failed) keys.attempt([key], () => checkItFires(trigger, key, keys, options.now));
  return keys.result(trigger);
}

function readCalendar(
  type: TimeTrigger["type"],
  keys: Keys,
  shared: Pick<TimeTrigger, "timezone" | "missed" | "days_off">,
): TimeTrigger | undefined {
  switch (type) {
    case "cron": {
      const cron = keys.text("cron", readCron);
      if (cron && hasBothDayFields(cron)) keys.report("warning", "cron", EITHER_DAY);
      return cron ? { type, cron, ...shared } : undefined;
    }
    case "interval": {
      const every = keys.text("every", readEvery);
      return every ? { type, every, ...shared } : undefined;
    }
    case "recurrence": {
      const rrule = keys.text("rrule", readRrule);
      const start = keys.text("start", (text) => formatWall(readWall(text, shared.timezone)));
      return rrule && start ? { type, rrule, start, ...shared } : undefined;
    }
    case "scheduled": {
      const at = keys.text("at", (text) => formatInstant(readInstant(text, shared.timezone)));
      if (at && at >= "2100") keys.report("error", "at", "it must be before the year 2100");
      return at ? { type, at, ...shared } : undefined;
    }
  }
}

const EITHER_DAY =
  "it sets both day of month and day of week, so it fires when either matches: 0 9 13 * 5 is every 13th and every " +
  'Friday, not "Friday the 13th". To need both, use `type: recurrence` with FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13';

function readEvery(text: string): number {
  const every = parseDuration(text);
  if (every < SECOND || every > 8760 * HOUR) refuse(`"${text}" is out of range: it must be from 1s to 8760h`);
  return every % SECOND === 0 ? every : refuse(`"${text}" is not a whole number of seconds`);
}

function readDaysOff(parent: Keys, value: Json, zone: string): DaysOff {
  const keys = parent.nested(value, ["weekends", "holidays", "dates", "move"], "days_off");
  const dates = keys.list("dates", MAX_DATES, (date) => formatDate(readWall(asText(date), zone)));
  return {
    weekends: keys.value("weekends", readSwitch) ?? false,
    holidays: keys.text("holidays", readHolidayRegion) ?? null,
    dates: [...new Set(dates)].sort(),
    move: keys.text("move", oneOf(["skip", "next", "previous"] as const)) ?? "skip",
  };
}

function readSwitch(value: Json): boolean {
  if (/^(true|yes|on)$/i.test(String(value))) return true;
  return /^(false|no|off)$/i.test(String(value)) ? false : refuse("write true or false");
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
function checkItFires(trigger: TimeTrigger, key: string, keys: Keys, now: number): void {
  if (firesAllYear(trigger, now) || nextOccurrence(trigger, now)) return;
  const { timezone } = trigger;
  const bare = { ...trigger, days_off: null };
  if (nextOccurrence(bare, now)) {
    const severity = trigger.type === "cron" || trigger.type === "interval" ? "error" : "warning";
    const why = trigger.days_off?.move === "previous" ? "is moved into the past" : "falls on a day off";
    keys.report(severity, "days_off", `it never fires, because every coming occurrence ${why}`);
  } else if (trigger.type === "scheduled") {
    keys.report("warning", key, `${trigger.at} is in the past, so it will not fire`);
  } else if (
    trigger.type === "recurrence" &&
    nextOccurrence(bare, fromWall(readWall(trigger.start, timezone), timezone) - 1)
  ) {
    keys.report("warning", key, "its last occurrence is in the past, so it will not fire again");
  } else {
    keys.report("error", key, "it never fires, because no date matches it");
  }
}
