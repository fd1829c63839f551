import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { descriptorOf } from "../../context/lookup.ts";
import { kindOf } from "../../trackers/registry.ts";
import type { ContextSource, Rule } from "../definition.ts";
import type { EventType } from "../event.ts";
import { comesFromForge, mapsOwnForge } from "../events/forge.ts";
import { describedTypes, shortNames, typesNamed } from "../events/forge-types.ts";
import { mapValues } from "../expressions/types.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { attributesType, causesOf, hasEvent } from "../planning/scope-types.ts";
import { cancellingTypesOf } from "../waits/cancellations.ts";
import { deadlineOf } from "../waits/deadline.ts";
import type { FileScope } from "./checker.ts";
import { unknownName } from "./messages.ts";
import { paramsSchema } from "./params.ts";
import { anyJson, anyObject, filled, listOfAtMost, readBy, text } from "./schema.ts";
import { checkTrackerName } from "./tracker-names.ts";
import { notATrigger } from "./triggers.ts";
import { standInSchema, timeIn, valueSchema } from "./typed-values.ts";
import { checkUntyped } from "./untyped.ts";

/** The attributes that a test gives: one event's, or a burst's. */
export interface GivenEvents {
  type: string;
  events: JsonObject[];
}

export interface StandIns {
  /** Values for context sources, by name. */
  context: JsonObject;
  /** Values for the `for_each` items that match `item`. */
  item_context: { item: Json; context: JsonObject }[];
}

/** A `test` fence. Tests are not stored. */
export interface DefinitionTest extends StandIns {
  name: string;
  line: number;
  /** What starts the run. */
  given:
    | ({ kind: "event" } & GivenEvents)
    | { kind: "delivery"; file: string; forge?: string }
    | { kind: "schedule" }
    | { kind: "manual"; params: JsonObject };
  /** What expressions see as `now`. */
  at: string;
  /** What happens `after` the start: an event, a change of the context from then on, or both. */
  later: ({ after: string; given: GivenEvents | null } & StandIns)[];
  /** What the model replies, by instruction: an object, or the reply's text. */
  replies: JsonObject;
  expect: JsonObject;
}

/** What `now` is in a test without `at`, so that a result never depends on the day. It is a Monday. */
const DEFAULT_TIME = "2027-01-04T09:00:00Z";

const anyText = z.string();
/** Null expects that there is none. */
const textOrNone = anyText.nullable();
const outcome = z.enum(["matched", "not_matched", "rule_eval_error"]);
const origin = {
  definition: anyText,
  rule: anyText,
  tracker: anyText,
  repo: anyText,
  key: textOrNone,
  order: z.number(),
};
const task = {
  ...origin,
  title: anyText,
  body: anyText,
  labels: filled(z.array(anyText)),
  assignees: filled(z.array(anyText)),
  milestone: textOrNone,
  due: textOrNone,
  on_repeat: anyText,
  carry_over: z.boolean(),
  on_closed: anyText,
  reopen_within: anyText,
};
const step = { rule: anyText, id: anyText, phase: anyText, action: anyText, with: anyObject };
const waitStatus = z.enum(["elapsed", "cancelled", "restarted", "repeat"], {
  error: ({ input }) =>
    input === "waiting" ? "a test is judged once all waits have ended, so write elapsed" : undefined,
});

function listOf(shape: z.ZodRawShape): z.ZodType {
  return filled(z.array(z.strictObject(shape).partial())).optional();
}

export const expectSchema = z.strictObject({
  tasks: listOf(task).describe("The tasks, each with any keys of a task, and `rule`."),
  resolves: listOf({ ...origin, comment: textOrNone }).describe(
    "The resolves, each with any keys of a resolve, and `rule`.",
  ),
  steps: listOf(step).describe(
    "Every step, with `rule`, `id`, `phase`, `action` and `with`. What depends on an earlier step stands as written.",
  ),
  refusals: listOf({ rule: anyText, step: anyText, reason: anyText, unless_private: textOrNone }).describe(
    "The steps that the policy would refuse, with `rule`, `step`, `reason` and `unless_private`. Without this key, a refusal fails the test.",
  ),
  refused: filled(z.array(anyText))
    .optional()
    .describe("What `allow` refused of the `replies`, in the words of `runs ID`."),
  waits: listOf({ rule: anyText, key: textOrNone, until: anyText, status: waitStatus }).describe(
    "Every wait in the order of their starts, with `rule`, `key`, `until` and `status` (`elapsed`, `cancelled`, `restarted` or `repeat`).",
  ),
  rules: filled(anyJson)
    .optional()
    .describe(
      "Outcomes by id, as in `{ open: matched }`, or a list with `rule`, `outcome` and `reason`. A rule's error fails the test unless it is expected here.",
    ),
});
const outcomeList = z.array(
  z.strictObject({ definition: anyText, rule: anyText, outcome, reason: anyText.nullable() }).partial(),
);
const outcomesById = z.record(z.string(), outcome);

const eventKeys = {
  forge: text
    .optional()
    .describe("The name of the tracker that sends the event. By default, the one that is named for its kind."),
  event_type: text.optional().describe("The type of `event`. By default, the first in the trigger."),
  event: z
    .array(anyObject)
    .min(1)
    .optional()
    .describe("The attributes that matter; the rest are empty. A list of these is a debounced burst."),
};
const standInKeys = {
  context: anyObject.default({}).describe("Values that stand in for context sources, by name."),
  item_context: listOfAtMost(1000, z.strictObject({ item: anyJson, context: anyObject }))
    .default([])
    .describe("Such values for single items of `for_each`, as a list of `item` and `context`."),
};
export const laterSchema = z.strictObject({
  after: text.describe("How long after the test's start it happens, such as `10m`."),
  forge: eventKeys.forge.describe("The tracker that sends the event. By default, that of the test's event."),
  event_type: eventKeys.event_type.describe(
    "A type in the trigger or in a `cancel_on`. By default, that of the test's event.",
  ),
  event: eventKeys.event.describe(
    "Its attributes. Those that a wait's key reads default to those of the test's event.",
  ),
  context: standInKeys.context.describe("New values for context sources from then on. An entry needs no event."),
  item_context: standInKeys.item_context,
});

export const testSchema = z.strictObject({
  name: text.optional().describe("What the report calls it."),
  ...eventKeys,
  delivery: text
    .regex(/\.json$/i, "name a delivery file, which ends in .json")
    .optional()
    .describe("A `.json` delivery file in place of `event`, by its path from the definition."),
  at: text
    .optional()
    .describe(
      "The value of `now`, by default `2027-01-04T09:00:00Z`. Without an event or params, the calendar fires at that time.",
    ),
  ...standInKeys,
  later: listOfAtMost(1000, anyJson).default([]).describe("What happens after the start, for rules that wait."),
  params: anyObject.optional().describe("The params of a manual run."),
  replies: anyObject
    .default({})
    .describe("What the model replies, by the id of an instruction. Without a reply, it proposes nothing."),
  expect: expectSchema.describe("What must come out."),
});
type Written = Partial<z.infer<typeof testSchema>>;

/** The ids and context sources that the file's other fences declare. Null: not all of them could be read. */
export type Declared = { ids: string[]; instructions: string[]; contexts: ContextSource[]; rules: Rule[] } | null;

export function readTest(yaml: Yaml, line: number, fileScope: FileScope, declared: Declared): DefinitionTest | null {
  const written = yaml.readKeys(testSchema);
  if (!written || fileScope.triggers.length === 0) return null;
  const { name = `the test in line ${line}`, replies = {} } = written;
  yaml.expect(["event_type"], {
    names: () => describedTypes(fileScope.vocabulary.eventTypes, causesOf(fileScope).filter(hasEvent)),
  });
  yaml.expect(["replies"], { keys: () => (declared?.instructions ?? []).map((name) => ({ name })) });
  yaml.expect(["expect", "rules"], { keys: () => (declared?.ids ?? []).map((name) => ({ name })) });
  for (const id of Object.keys(replies)) {
    if (declared && !declared.instructions.includes(id)) {
      yaml.report(["replies", id], unknownName("instruction", id, declared.instructions));
    }
  }
  const standIns = readStandIns(yaml, [], written, declared);
  const at = written.at ? yaml.read(timeIn(fileScope.timezone), ["at"], written.at) : DEFAULT_TIME;
  const given = readGiven(yaml, written, fileScope);
  const later = (written.later ?? []).map((entry, index) =>
    readLater(yaml, ["later", index], entry, given?.kind === "event" ? given.type : undefined, fileScope, declared),
  );
  const expect = written.expect && readExpect(yaml, written.expect as JsonObject, fileScope, declared);
  if (!given || !at || !expect || !later.every((entry) => entry !== null)) return null;
  return { name, line, given, at, ...standIns, later, replies, expect };
}

function readLater(
  yaml: Yaml,
  path: Path,
  entry: Json,
  firstType: string | undefined,
  fileScope: FileScope,
  declared: Declared,
): DefinitionTest["later"][number] | null {
  const written = yaml.read(laterSchema, path, entry);
  if (!written) return null;
  const { after, event, event_type } = written;
  yaml.read(
    readBy((length) => deadlineOf("for", length, Date.parse(DEFAULT_TIME), fileScope)),
    [...path, "after"],
    after,
  );
  const standIns = readStandIns(yaml, path, written, declared);
  if (!event && !event_type && !written.forge) {
    if (Object.keys(standIns.context).length + standIns.item_context.length > 0)
      return { after, given: null, ...standIns };
    yaml.report(path, 'nothing happens here; give an "event_type", an "event" or a "context"');
    return null;
  }

  const types = [...new Set([...causesOf(fileScope).filter(hasEvent), ...cancellingTypesOf(declared?.rules ?? [])])];
  const name = event_type ?? firstType ?? types[0] ?? "";
  const { eventTypes } = fileScope.vocabulary;
  yaml.expect([...path, "event_type"], { names: () => describedTypes(eventTypes, types) });
  const candidates = typesNamed(name, eventTypes).filter(({ type }) => !declared || types.includes(type));
  // Of a `forge.NAME`, it is the twin on the first event's forge.
  const type = candidates.find(({ type }) => type.split(".")[0] === firstType?.split(".")[0]) ?? candidates[0];
  if (!type) {
    const known =
      types.length > 0 ? `they name ${shortNames(types, eventTypes).join(", ")}` : "they name no event type";
    if (declared) yaml.report([...path, "event_type"], `"${name}" is in no trigger and no "cancel_on"; ${known}`);
    return null;
  }
  const given = readEvents(yaml, path, written, [...new Set([type, ...candidates])], fileScope);
  return given && { after, given, ...standIns };
}

function readStandIns(yaml: Yaml, path: Path, written: Partial<StandIns>, declared: Declared): StandIns {
  const { context = {}, item_context = [] } = written;
  if (!declared) return { context, item_context };
  const ofItems = declared.rules.flatMap((rule) => (rule.for_each === null ? [] : rule.context_sources));
  if (item_context.length > 0 && ofItems.length === 0) {
    yaml.report(
      [...path, "item_context"],
      'no rule has both "for_each" and "context_sources" of its own; use "context"',
    );
    return { context, item_context };
  }
  return {
    context: readContext(yaml, [...path, "context"], context, declared.contexts),
    item_context: item_context.map((entry, index) => ({
      item: entry.item,
      context: readContext(yaml, [...path, "item_context", index, "context"], entry.context, ofItems),
    })),
  };
}

function readContext(yaml: Yaml, parent: Path, written: JsonObject, sources: ContextSource[]): JsonObject {
  yaml.expect(parent, {
    keys: () => sources.map((source) => ({ name: source.name, description: descriptorOf(source).description })),
  });
  const names = sources.map(({ name }) => name);
  return mapValues(written, (value, name) => {
    const path = [...parent, name];
    if (!names.includes(name)) {
      yaml.report(path, unknownName("context source", name, names));
      return value;
    }
    const read = yaml.read(standInSchema(sources.filter((source) => source.name === name)), path, value);
    checkUntyped(yaml, path, read, "warning");
    return read;
  });
}

function readGiven(yaml: Yaml, written: Written, fileScope: FileScope): DefinitionTest["given"] | null {
  const { forge, event, event_type, delivery, params } = written;
  const refuse = (key: string, message: string): null => {
    yaml.report([key], message);
    return null;
  };
  const causes = causesOf(fileScope);
  const types = causes.filter(hasEvent);

  if (delivery && (event || event_type)) return refuse("delivery", 'a test has either "event" or "delivery"');
  if (params && (delivery || event))
    return refuse("params", 'only a manual run has "params"; remove them or the event');
  if (delivery) return { kind: "delivery", file: delivery, ...(forge && { forge }) };
  if (!event && !event_type && !forge) {
    if (!params && causes.includes("schedule")) return { kind: "schedule" };
    if (params || causes.includes("manual")) {
      const values = yaml.read(paramsSchema(fileScope.params), ["params"], params ?? {});
      return values && { kind: "manual", params: values };
    }
  }

  const named = event_type ? typesNamed(event_type, fileScope.vocabulary.eventTypes).map(({ type }) => type) : types;
  if (types.length === 0 && !event_type)
    return refuse("event", 'this definition has no event trigger; use "at" or "params"');
  const candidates = named.flatMap((type) => (types.includes(type) && fileScope.vocabulary.eventTypes.get(type)) || []);
  if (candidates.length === 0) return refuse("event_type", notATrigger(event_type ?? "", fileScope));
  const given = readEvents(yaml, [], written, candidates, fileScope);
  return given && { kind: "event", ...given };
}

/** Of the `candidates` it takes the first that the named forge can send. `forge` may also stand among the attributes. */
function readEvents(
  yaml: Yaml,
  path: Path,
  { forge, event = [{}] }: Pick<Written, "forge" | "event">,
  candidates: EventType[],
  { vocabulary: { trackers } }: FileScope,
): GivenEvents | null {
  const ofForges = candidates.filter(comesFromForge);
  const isUsersOwn = ofForges.some(mapsOwnForge);
  const name = forge ?? (ofForges.length > 0 && !isUsersOwn ? event[0]?.forge : undefined);
  const at = [...path, ...(forge ? [] : ["event", 0]), "forge"];
  checkTrackerName(yaml, at, name, trackers, "forge");
  const kind = typeof name === "string" ? kindOf(name, trackers) : undefined;
  const isSent = ({ mappings }: EventType): boolean =>
    !kind?.forge || mappings.some(({ source }) => source === kind.name);
  const type = name === undefined ? candidates[0] : ofForges.find(isSent);
  if (!type) {
    yaml.report(at, `${name} does not send ${candidates.map((one) => one.type).join(" or ")}`);
    return null;
  }
  const events = yaml.read(eventsSchema(type), [...path, "event"], event);
  return events && { type: type.type, events: forge ? events.map((attributes) => ({ forge, ...attributes })) : events };
}

function readExpect(yaml: Yaml, expect: JsonObject, { timezone }: FileScope, declared: Declared): JsonObject | null {
  for (const [index, wait] of ((expect.waits ?? []) as JsonObject[]).entries()) {
    if (wait.until !== undefined)
      wait.until = yaml.read(timeIn(timezone), ["expect", "waits", index, "until"], wait.until);
  }
  if (Object.keys(expect).length === 0) yaml.report(["expect"], '"expect" is empty; for no task, write "tasks: []"');
  if (expect.rules === undefined) return expect;
  const path = ["expect", "rules"];
  const rules = yaml.read<unknown>(
    Array.isArray(expect.rules) ? outcomeList : outcomesById,
    path,
    expect.rules,
  ) as Json;
  for (const id of isJsonObject(rules) ? Object.keys(rules) : []) {
    if (declared && !declared.ids.includes(id)) yaml.report([...path, id], unknownName("rule", id, declared.ids));
  }
  return rules ? { ...expect, rules } : null;
}

const eventsSchema = memoizeWeakly(
  (type: EventType) => z.array(valueSchema(attributesType(type))) as z.ZodType<JsonObject[]>,
);
