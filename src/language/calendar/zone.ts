/**
 * An *instant* is milliseconds since 1970. A *wall* time is what a local clock shows, held as the number whose UTC
 * fields spell it, so that calendar arithmetic meets no clock change. A *day* is the wall time of its midnight.
 */
import { DAY, MINUTE, SECOND } from "../../common/duration.ts";
import { refuse } from "../../common/errors.ts";
import { suggestion } from "../../common/nearest.ts";
import { lazy } from "../lazy.ts";

const luxon = lazy<typeof import("luxon")>("luxon");

/** A calendar in wall time: gives its first match after `wall`, or null when there is none. */
export type NextMatch = (wall: number) => number | null;

/** Returns the zone's name in its proper letter case. */
export function readZone(text: string): string {
  if (/^(utc|gmt|z|etc\/utc)$/i.test(text)) return "UTC";
  // ICU takes BST for Bangladesh and EST for a zone without summer time, which is seldom what was meant.
  if (/^(?![cew]et)[a-z]{2,3}t$/i.test(text)) {
    refuse(`"${text}" is an abbreviation that several zones share. Name a place, as in America/New_York`);
  }
  if (!luxon().IANAZone.isValidZone(text)) {
    const zones = Intl.supportedValuesOf("timeZone");
    const name = text.replaceAll(" ", "_");
    const ofCity = zones.find((zone) => zone.toLowerCase().endsWith(`/${name.toLowerCase()}`));
    const hint = suggestion(ofCity ?? name, zones) || "; use a name such as Europe/Berlin";
    refuse(`"${text}" is not a time zone${hint}`);
  }
  // ICU answers with an older name for some zones (Asia/Calcutta for Asia/Kolkata), so take only its letter case.
  const known = new Intl.DateTimeFormat("en", { timeZone: text }).resolvedOptions().timeZone;
  return known.toLowerCase() === text.toLowerCase() ? known : text;
}

export function offsetAt(instant: number, zone: string): number {
  return zone === "UTC" ? 0 : Math.round(luxon().IANAZone.create(zone).offset(instant) * MINUTE);
}

export function toWall(instant: number, zone: string): number {
  return instant + offsetAt(instant, zone);
}

/** The first instant at which the clock shows `wall` or later: the end of a gap, the first pass of a repeated hour. */
export function fromWall(wall: number, zone: string): number {
  const before = offsetAt(wall - DAY, zone);
  const after = offsetAt(wall + DAY, zone);
  if (before === after || offsetAt(wall - before, zone) === before) return wall - before;
  if (offsetAt(wall - after, zone) === after) return wall - after;
  return clockChange(wall - after, wall - before, zone);
}

/** The instant at which the offset changes, given one on each side of it. */
function clockChange(from: number, to: number, zone: string): number {
  const offset = offsetAt(from, zone);
  let low = Math.floor(from / SECOND);
  let high = Math.ceil(to / SECOND);
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(middle * SECOND, zone) === offset) low = middle;
    else high = middle;
  }
  return high * SECOND;
}

export function dayOf(wall: number): number {
  return Math.floor(wall / DAY) * DAY;
}

/** The 31st plus one month is the last day of a shorter month. */
export function addMonths(wall: number, months: number): number {
  return luxon().DateTime.fromMillis(wall, { zone: "utc" }).plus({ months }).toMillis();
}

/** The remainder that is never negative. */
export function modulo(value: number, divisor: number): number {
  return ((value % divisor) + divisor) % divisor;
}
