import { formatInstant } from "../../src/language/calendar/instant.ts";
import { occurrences } from "../../src/language/calendar/occurrences.ts";
import { readTimeTrigger } from "../../src/language/calendar/trigger.ts";

export const NEW_YEAR = Date.parse("2027-01-01T00:00:00Z");

/** A trigger from its keys as a file has them. */
export function trigger(raw) {
  const { value, problems } = readTimeTrigger(raw, { now: NEW_YEAR });
  if (!value) throw new Error(problems.map((problem) => problem.message).join("\n"));
  return value;
}

export function coming(raw, from, count) {
  const found = [];
  for (const { at } of occurrences(trigger(raw), Date.parse(from))) {
    if (found.push(formatInstant(at)) === count) break;
  }
  return found;
}
