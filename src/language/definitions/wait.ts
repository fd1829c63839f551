/** Reads and checks a rule's `wait`. */
import * as z from "zod";
import { messageOf } from "../../common/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../common/json.ts";
import type { CancelOn, RuleWait } from "../definition.ts";
import { describedTypes, everyForge, knownNames, shortNames, typeNames } from "../events/forge-types.ts";
import type { Path } from "../files/yaml.ts";
import { needsNetwork } from "../planning/context.ts";
import { scopeTypes } from "../planning/scope-types.ts";
import { checkTemplate } from "../templates/check.ts";
import { isLiteral } from "../templates/template.ts";
import { deadlineOf } from "../waits/deadline.ts";
import { ExpressionChecker } from "./checker.ts";
import { keyTemplate } from "./issue-steps.ts";
import { unknownName } from "./messages.ts";
import { anyJson, filled, optional, text } from "./schema.ts";

const setting = filled<string | null>(text).default(null);

export const waitSchema = z.strictObject({
  for: optional(text).describe("How long it waits, such as `30m`, `2 working days` or `6mo`. It may be a template."),
  until: optional(text).describe(
    "A time, in place of `for`. Without an offset it is local. A past time ends the wait at once.",
  ),
  key: setting.describe(
    "What the wait is about. At most one wait is open for each rule and key. Without a key, each cause waits by itself.",
  ),
  on_repeat: z
    .enum(["keep", "restart"])
    .default("keep")
    .describe("What a further cause does to the open wait of its key: `keep` it, or `restart` it."),
  cancel_on: filled(z.array(anyJson).max(50))
    .default([])
    .describe(
      "The event types that cancel the wait, or entries with `event_type`, `key` and `condition`. It needs a `key`.",
    ),
  still: setting.describe(
    "An expression that is checked on fresh context when the time is up. If it is false, nothing happens.",
  ),
});

export const cancelOnSchema = z.strictObject({
  event_type: z
    .array(text)
    .min(1)
    .describe("One type or a list. It need not be in the trigger, and echoes of our own writes count."),
  key: setting.describe("Which wait it cancels. By default, the wait's `key` as made from the cancelling event."),
  condition: setting.describe("An expression about the cancelling event. It cancels only if this is true."),
});

/** `checker` sees what the rule's condition sees. */
export function readWait(checker: ExpressionChecker, value: JsonObject): RuleWait {
  const { yaml } = checker;
  const written = yaml.readKeys(waitSchema, ["wait"], value) ?? {};
  const { until = null, on_repeat = "keep", still = null } = written;
  const key = written.key ? keyTemplate(written.key) : null;

  if (written.for === null && written.until === null) {
    yaml.report(["wait"], 'a wait needs "for", a duration such as 30m, or "until", a time');
  }
  if (written.for && until) yaml.report(["wait", "until"], 'a wait has either "for" or "until"');
  for (const end of ["for", "until"] as const) checkEnd(checker, end, written[end]);
  const problemsBefore = yaml.errors;
  checker.template(["wait", "key"], key);
  const keyIsSound = written.key !== undefined && yaml.errors === problemsBefore;
  checker.condition(["wait", "still"], still);

  if (written.key === null && (on_repeat === "restart" || written.cancel_on?.length)) {
    const needing = on_repeat === "restart" ? "on_repeat" : "cancel_on";
    yaml.report(["wait", needing], `"${needing}" needs the wait to have a "key", which says what the wait is about`);
  }
  const cancel_on = (written.cancel_on ?? []).flatMap((entry, index) =>
    readCancelOn(checker, ["wait", "cancel_on", index], entry, keyIsSound ? key : null),
  );
  return { for: written.for ?? null, until, key, on_repeat, cancel_on, still };
}

function checkEnd(checker: ExpressionChecker, end: "for" | "until", value: string | null | undefined): void {
  if (!isLiteral(value)) {
    checker.template(["wait", end], value);
    return;
  }
  try {
    // Only its form and its length are in question. The real zone and days off would load libraries for nothing.
    deadlineOf(end, value, Date.now(), { timezone: "UTC", triggers: [] });
  } catch (error) {
    const hint = /^(event|item|params|context|now)\b/.test(value) ? `; for its value write "{{ ${value} }}"` : "";
    checker.yaml.report(["wait", end], messageOf(error) + hint);
  }
}

/** One for each event type that the entry names. */
function readCancelOn(outer: ExpressionChecker, path: Path, entry: Json, waitKey: string | null): CancelOn[] {
  const { yaml, fileScope } = outer;
  const { eventTypes } = fileScope.vocabulary;
  for (const at of [path, [...path, "event_type"]]) yaml.expect(at, { names: () => describedTypes(eventTypes) });
  const written = yaml.read(cancelOnSchema, path, isJsonObject(entry) ? entry : { event_type: entry });
  if (!written) return [];
  const named = written.event_type.flatMap((name) => {
    const known = typeNames(name, eventTypes);
    if (known.length === 0)
      yaml.report([...path, "event_type"], unknownName("event type", name, knownNames(eventTypes)));
    return known.map((event_type) => ({ event_type, ...everyForge([name], eventTypes) }));
  });
  const types = named.map(({ event_type }) => event_type);
  if (types.length === 0) return [];

  // Here `event` is the cancelling event, and there is neither an item nor any context that has to be fetched.
  const scope = {
    ...fileScope,
    triggers: [{ type: "event" as const, event_types: types, debounce: null, throttle: null }],
    context_sources: fileScope.context_sources.filter((source) => !needsNetwork(source)),
  };
  const checker = new ExpressionChecker(yaml, scope);
  const ownKey = written.key && keyTemplate(written.key);
  checker.condition([...path, "condition"], written.condition);
  checker.template([...path, "key"], ownKey);
  const inherits = !ownKey && waitKey !== null && !fileScope.unreadable;
  const [problem] = inherits ? checkTemplate(waitKey, scopeTypes(scope, scope.vocabulary)).problems : [];
  if (problem) {
    const names = shortNames(types, eventTypes);
    const cure = `Write this entry as { event_type: ${names[0]}, key: "…" }`;
    yaml.report(path, `the wait's key cannot be made from ${names.join(" or ")}: ${problem.message}. ${cure}`);
  }
  return named.map((type) => ({ ...type, key: ownKey ?? waitKey ?? "", condition: written.condition }));
}
