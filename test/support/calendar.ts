import { formatInstant } from "../../src/language/calendar/instant.ts";
import { occurrences } from "../../src/language/calendar/occurrences.ts";
import { readTimeTrigger } from "../../src/language/definitions/time-trigger.ts";
import { parseYaml } from "../../src/language/files/yaml.ts";

export const NEW_YEAR = Date.parse("2027-01-01T00:00:00Z");

/** What a reader of YAML makes of a value, and its problems with the path of each. */
export function readWith(reader, raw, surroundings) {
  const problems = [];
  const yaml = parseYaml({ file: "", line: 1, indent: 0, text: "{}" }, []);
  yaml.report = (path, message, { severity = "error" } = {}) => problems.push({ path, severity, message });
  return { value: reader(yaml, [], raw, surroundings), problems };
}

export const readTrigger = (raw) => readWith(readTimeTrigger, raw, { now: NEW_YEAR });

/** A trigger from its keys as a file has them. */
export function trigger(raw) {
  const { value, problems } = readTrigger(raw);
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
