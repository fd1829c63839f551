import * as z from "zod";
import type { Json } from "../../common/json.ts";
import type { EventTrigger, Rule, Trigger } from "../definition.ts";
import { describedTypes, everyForge, knownNames, shortNames, typeNames, typesNamed } from "../events/forge-types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { causesOf } from "../planning/scope-types.ts";
import { ExpressionChecker, type FileScope } from "./checker.ts";
import { keyTemplate } from "./issue-steps.ts";
import { unknownName } from "./messages.ts";
import { eventTriggerSchema, manualTriggerSchema } from "./schema.ts";
import { readTimeTrigger, TIME_TRIGGER_TYPES } from "./time-trigger.ts";

const typed = z.looseObject({
  type: z
    .enum(["event", ...TIME_TRIGGER_TYPES, "manual"])
    .describe("What starts the definition: an event, a calendar or a person."),
});
/** Without `max_wait`, a burst that never pauses is cut after this many times `wait`. */
const WAITS_PER_BURST = 10;

/** Empty when one of them is wrong. `timezone` is the frontmatter's own. */
export function readTriggers(
  yaml: Yaml,
  written: Json[],
  timezone: string | undefined,
  fileScope: FileScope,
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
      const trigger = readEventTrigger(yaml, path, raw, fileScope);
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

function readEventTrigger(yaml: Yaml, path: Path, raw: unknown, fileScope: FileScope): EventTrigger | null {
  const { event_type: names, echoes, debounce, throttle } = yaml.readKeys(eventTriggerSchema, path, raw) ?? {};
  const { eventTypes } = fileScope.vocabulary;
  yaml.expect([...path, "event_type"], { names: () => describedTypes(eventTypes) });
  if (!names) return null;
  const named = names.map((name, index) => {
    const types = typesNamed(name, eventTypes);
    if (types.length === 0) {
      yaml.report([...path, "event_type", index], unknownName("event type", name, knownNames(eventTypes)));
    }
    return types;
  });
  if (named.some((types) => types.length === 0)) return null;
  const known = named.flat();

  // Merging the events of different repositories is never what a missing key means.
  const defaultKey = known.every((type) => type.attributes.repo_full_name) ? "{{ event.repo_full_name }}" : "all";
  const trigger: EventTrigger = {
    type: "event",
    event_types: [...new Set(known.map(({ type }) => type))],
    ...everyForge(names, eventTypes),
    ...(echoes && { echoes }),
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
  const checker = new ExpressionChecker(yaml, { ...fileScope, triggers: [trigger] });
  checker.template([...path, "debounce", "key"], debounce?.key && keyTemplate(debounce.key));
  checker.template([...path, "throttle", "key"], throttle?.key && keyTemplate(throttle.key));
  return trigger;
}

/** A fence's `on`, null for every trigger, and the checker for the fence's expressions. */
export function readOn(
  yaml: Yaml,
  fileScope: FileScope,
  written: string[] | null | undefined,
): Pick<Rule, "on" | "every_forge"> & { checker: ExpressionChecker } {
  const causes = causesOf(fileScope);
  if (written === null || causes.length === 0) return { on: null, checker: new ExpressionChecker(yaml, fileScope) };
  const { eventTypes } = fileScope.vocabulary;
  yaml.expect(["on"], { names: () => describedTypes(eventTypes, causes) });
  const named = written?.map((name, index) => {
    const meant = [name, ...typeNames(name, eventTypes)].map((one) => one.toLowerCase());
    const found = causes.filter((cause) => meant.includes(cause.toLowerCase()));
    if (found.length === 0) yaml.report(["on", index], notATrigger(name, fileScope));
    return found;
  });
  if (written && named?.every((found) => found.length > 0)) {
    const on = named.flat();
    return { on, ...everyForge(written, eventTypes), checker: new ExpressionChecker(yaml, fileScope, { on }) };
  }
  // A wrong `on` leaves open which events the fence sees.
  return { on: null, checker: new ExpressionChecker(yaml, { ...fileScope, triggers: [] }) };
}

export function notATrigger(name: string, fileScope: FileScope): string {
  const causes = shortNames(causesOf(fileScope), fileScope.vocabulary.eventTypes);
  return `"${name}" is not among the triggers, which are ${causes.join(", ")}`;
}
