import * as z from "zod";
import type { EventTrigger, Trigger } from "../definition.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import type { Json } from "../json.ts";
import { causesOf } from "../planning/scope-types.ts";
import { keyTemplate } from "./issue-steps.ts";
import { unknownName } from "./messages.ts";
import { Place, type Surroundings } from "./place.ts";
import { eventTriggerSchema, manualTriggerSchema } from "./schema.ts";
import { readTimeTrigger, TIME_TRIGGER_TYPES } from "./time-trigger.ts";

const typed = z.looseObject({ type: z.enum(["event", ...TIME_TRIGGER_TYPES, "manual"]) });
/** Without `max_wait`, a burst that never pauses is cut after this many times `wait`. */
const WAITS_PER_BURST = 10;

/** Empty when one of them is wrong. `timezone` is the frontmatter's own. */
export function readTriggers(
  yaml: Yaml,
  written: Json[],
  timezone: string | undefined,
  surroundings: Surroundings,
): Trigger[] {
  const taken = new Set<string>();

  function claim(path: Path, name: string, message: string): void {
    if (taken.has(name)) yaml.report(path, message);
    taken.add(name);
  }

  const triggers = written.map((value, index): Trigger | null => {
    const path = ["trigger", index];
    const raw = yaml.read(typed, path, value);
    if (!raw) return null;
    if (raw.type === "manual") return yaml.read(manualTriggerSchema, path, raw);
    if (raw.type === "event") {
      const trigger = readEventTrigger(yaml, path, raw, surroundings);
      for (const type of trigger?.event_types ?? []) {
        claim([...path, "event_type"], type, `${type} is in an earlier trigger too; name it once`);
      }
      return trigger;
    }
    claim(path, "schedule", "a definition takes at most one time trigger; put this one in a file of its own");
    const trigger = readTimeTrigger(yaml, path, raw, { now: Date.now(), timezone });
    if (trigger && timezone && trigger.timezone !== timezone) {
      yaml.report([...path, "timezone"], `the definition's timezone is ${timezone}; keep one of the two`);
    }
    return trigger;
  });
  return triggers.every((trigger) => trigger !== null) ? triggers : [];
}

function readEventTrigger(yaml: Yaml, path: Path, raw: unknown, surroundings: Surroundings): EventTrigger | null {
  const { event_type: names, debounce, throttle } = yaml.readKeys(eventTriggerSchema, path, raw) ?? {};
  if (!names) return null;
  const { eventTypes } = surroundings.vocabulary;
  const known = names.map((name, index) => {
    const type = eventTypes.get(name) ?? eventTypes.get(name.toLowerCase());
    if (!type) yaml.report([...path, "event_type", index], unknownName("event type", name, eventTypes.keys()));
    return type;
  });
  if (!known.every((type) => type !== undefined)) return null;

  // Merging the events of different repositories is never what a missing key means.
  const defaultKey = known.every((type) => type.attributes.repo_full_name) ? "{{ event.repo_full_name }}" : "all";
  const trigger: EventTrigger = {
    type: "event",
    event_types: [...new Set(known.map(({ type }) => type))],
    debounce: debounce
      ? {
          ...debounce,
          key: keyTemplate(debounce.key ?? defaultKey),
          max_wait: debounce.max_wait ?? WAITS_PER_BURST * debounce.wait,
        }
      : null,
    throttle: throttle ? { ...throttle, key: keyTemplate(throttle.key ?? defaultKey) } : null,
  };
  if (trigger.debounce && trigger.debounce.max_wait < trigger.debounce.wait) {
    yaml.report([...path, "debounce", "max_wait"], '"max_wait" cannot be shorter than "wait"');
  }
  const place = new Place(yaml, { ...surroundings, triggers: [trigger] });
  place.template([...path, "debounce", "key"], debounce?.key && keyTemplate(debounce.key));
  place.template([...path, "throttle", "key"], throttle?.key && keyTemplate(throttle.key));
  return trigger;
}

/** A fence's `on`, null for every trigger, and the place that it makes for the fence's expressions. */
export function readOn(
  yaml: Yaml,
  surroundings: Surroundings,
  written: string[] | null | undefined,
): { on: string[] | null; place: Place } {
  const causes = causesOf(surroundings);
  if (written === null || causes.length === 0) return { on: null, place: new Place(yaml, surroundings) };
  const on = written?.map((name, index) => {
    const cause = causes.find((candidate) => candidate.toLowerCase() === name.toLowerCase());
    if (!cause) yaml.report(["on", index], `"${name}" is not among the triggers, which are ${causes.join(", ")}`);
    return cause;
  });
  if (on?.every((cause) => cause !== undefined)) return { on, place: new Place(yaml, surroundings, { on }) };
  // A wrong `on` leaves open which events the fence sees.
  return { on: null, place: new Place(yaml, { ...surroundings, triggers: [] }) };
}
