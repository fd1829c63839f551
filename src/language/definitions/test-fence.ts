import * as z from "zod";
import type { ContextSource, DefinitionTest } from "../definition.ts";
import type { EventType } from "../event.ts";
import { mapValues } from "../expressions/types.ts";
import type { Yaml } from "../files/yaml.ts";
import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { memoizeWeakly } from "../memoize.ts";
import { attributesType, causesOf, hasEvent } from "../planning/scope-types.ts";
import { unknownName } from "./messages.ts";
import { paramsSchema } from "./params.ts";
import type { Surroundings } from "./place.ts";
import { anyJson, anyObject, filled, text } from "./schema.ts";
import { standInSchema, timeIn, valueSchema } from "./typed-values.ts";
import { checkUntyped } from "./untyped.ts";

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

function listOf(shape: z.ZodRawShape): z.ZodType {
  return filled(z.array(z.strictObject(shape).partial())).optional();
}

export const expectSchema = z.strictObject({
  tasks: listOf(task),
  resolves: listOf({ ...origin, comment: textOrNone }),
  steps: listOf(step),
  refusals: listOf({ rule: anyText, step: anyText, reason: anyText, unless_private: textOrNone }),
  refused: filled(z.array(anyText)).optional(),
  rules: filled(anyJson).optional(),
});
const outcomeList = z.array(
  z.strictObject({ definition: anyText, rule: anyText, outcome, reason: anyText.nullable() }).partial(),
);
const outcomesById = z.record(z.string(), outcome);

export const testSchema = z.strictObject({
  name: text.optional(),
  event_type: text.optional(),
  event: z.array(anyObject).min(1).optional(),
  delivery: text.regex(/\.json$/i, "name a delivery file, which ends in .json").optional(),
  at: text.optional(),
  context: anyObject.default({}),
  params: anyObject.optional(),
  replies: anyObject.default({}),
  expect: expectSchema,
});
type Written = Partial<z.infer<typeof testSchema>>;

/** The ids and context sources that the file's other fences declare. Null: not all of them could be read. */
export type Declared = { ids: string[]; instructions: string[]; contexts: ContextSource[] } | null;

export function readTest(
  yaml: Yaml,
  line: number,
  surroundings: Surroundings,
  declared: Declared,
): DefinitionTest | null {
  const written = yaml.readKeys(testSchema);
  if (!written || surroundings.triggers.length === 0) return null;
  const { name = `the test in line ${line}`, replies = {} } = written;
  for (const id of Object.keys(replies)) {
    if (declared && !declared.instructions.includes(id)) {
      yaml.report(["replies", id], unknownName("instruction", id, declared.instructions));
    }
  }
  const { context: standIns = {} } = written;
  const context = declared ? readStandIns(yaml, standIns, declared.contexts) : standIns;
  const at = written.at ? yaml.read(timeIn(surroundings.timezone), ["at"], written.at) : DEFAULT_TIME;
  const given = readGiven(yaml, written, surroundings);
  const expect = written.expect && readExpect(yaml, written.expect as JsonObject, declared);
  return given && at && expect ? { name, line, given, at, context, replies, expect } : null;
}

function readStandIns(yaml: Yaml, written: JsonObject, sources: ContextSource[]): JsonObject {
  const names = sources.map(({ name }) => name);
  return mapValues(written, (value, name) => {
    const path = ["context", name];
    if (!names.includes(name)) {
      yaml.report(path, unknownName("context source", name, names));
      return value;
    }
    const read = yaml.read(standInSchema(sources.filter((source) => source.name === name)), path, value);
    checkUntyped(yaml, path, read, "warning");
    return read;
  });
}

function readGiven(yaml: Yaml, written: Written, surroundings: Surroundings): DefinitionTest["given"] | null {
  const { event, event_type, delivery, params } = written;
  const refuse = (key: string, message: string): null => {
    yaml.report([key], message);
    return null;
  };
  const causes = causesOf(surroundings);
  const types = causes.filter(hasEvent);

  if (delivery && (event || event_type)) return refuse("delivery", 'a test has either "event" or "delivery"');
  if (params && (delivery || event))
    return refuse("params", 'only a manual run has "params"; remove them or the event');
  if (delivery) return { kind: "delivery", file: delivery };
  if (!event && !event_type) {
    if (!params && causes.includes("schedule")) return { kind: "schedule" };
    if (params || causes.includes("manual")) {
      const values = yaml.read(paramsSchema(surroundings.params), ["params"], params ?? {});
      return values && { kind: "manual", params: values };
    }
  }

  const name = event_type ?? types[0];
  if (!name) return refuse("event", 'this definition has no event trigger; use "at" or "params"');
  const type = types.includes(name) ? surroundings.vocabulary.eventTypes.get(name) : undefined;
  if (!type) return refuse("event_type", `"${name}" is not among the triggers, which are ${causes.join(", ")}`);
  const events = yaml.read(eventsSchema(type), ["event"], event ?? [{}]);
  return events && { kind: "event", type: name, events };
}

function readExpect(yaml: Yaml, expect: JsonObject, declared: Declared): JsonObject | null {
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
