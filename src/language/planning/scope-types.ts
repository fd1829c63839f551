/** The variables that each part of a definition sees. The checker and the planner both go by these. */
import { findAction } from "../actions/find.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, ContextSource, Step } from "../definition.ts";
import type { EventType, ValueType } from "../event.ts";
import { checkExpression } from "../expressions/check.ts";
import {
  BOOL,
  commonType,
  DYN,
  INT,
  listOf,
  mapValues,
  memberType,
  objectOf,
  own,
  type ScopeTypes,
  STRING,
  TIMESTAMP,
  typeOfJson,
  typeOfSchema,
} from "../expressions/types.ts";
import { memoizeWeakly } from "../memoize.ts";

type Signature = Pick<ActivityDefinition, "triggers" | "params" | "context_sources">;

/** The parts of a rule that come before the expression in question. */
export interface Narrowing {
  on?: string[] | null;
  for_each?: string | null;
  context_sources?: ContextSource[];
  steps?: Step[];
}

function strings(...names: string[]): Record<string, ValueType> {
  return Object.fromEntries(names.map((name) => [name, STRING]));
}

const RUN = objectOf(strings("definition", "event_id", "event_type"));

const CONTEXT_TYPES: Record<Exclude<ContextSource["type"], "static">, ValueType> = {
  http: DYN,
  "repo-file": objectOf({ exists: BOOL, text: STRING, data: DYN }),
  repos: listOf(
    objectOf({
      ...strings("full_name", "name", "owner", "description", "html_url", "default_branch"),
      private: BOOL,
      archived: BOOL,
      fork: BOOL,
      topics: listOf(STRING),
    }),
  ),
  issues: listOf(
    objectOf({
      number: INT,
      ...strings("title", "body", "state", "url", "author"),
      labels: listOf(STRING),
      assignees: listOf(STRING),
      created_at: TIMESTAMP,
      updated_at: TIMESTAMP,
    }),
  ),
  rotation: objectOf(strings("current", "previous", "next")),
};

export const attributesType = memoizeWeakly((eventType: EventType) =>
  objectOf(mapValues(eventType.attributes, (attribute) => attribute.type)),
);

export const paramsType = memoizeWeakly((params: Signature["params"]) => objectOf(mapValues(params, typeOfSchema)));

export const contextType = memoizeWeakly((source: ContextSource) =>
  source.type === "static" ? typeOfJson(source.value) : CONTEXT_TYPES[source.type],
);

/** What can start a rule: event types, `schedule` and `manual`. */
export function causesOf({ triggers }: Pick<Signature, "triggers">, on: string[] | null = null): string[] {
  const all = triggers.flatMap((trigger) => {
    if (trigger.type === "event") return trigger.event_types;
    return trigger.type === "manual" ? "manual" : "schedule";
  });
  return [...new Set(on ?? all)];
}

export function hasEvent(cause: string): boolean {
  return cause !== "schedule" && cause !== "manual";
}

export function describeCause(cause: string): string {
  if (hasEvent(cause)) return cause;
  return cause === "manual" ? "a manual run" : "a scheduled run";
}

export function scopeTypes(definition: Signature, vocabulary: Vocabulary, place: Narrowing = {}): ScopeTypes {
  const absent: Record<string, string> = {
    item: "there is no item here: it exists only in a rule with for_each",
    steps: "there are no steps here: only a step can read those before it",
  };
  const contextOf = (sources: ContextSource[]): ValueType =>
    objectOf(Object.fromEntries(sources.map((source) => [source.name, contextType(source)])));
  const event = eventType(causesOf(definition, place.on), vocabulary, absent);
  const variables: Record<string, ValueType> = {
    ...(event && { event, events: listOf(event) }),
    context: contextOf(definition.context_sources),
    params: paramsType(definition.params),
    run: RUN,
    now: TIMESTAMP,
  };
  if (place.for_each) {
    variables.item = memberType(checkExpression(place.for_each, { variables }).type, 0) ?? DYN;
  }
  if (place.context_sources?.length) {
    variables.context = contextOf([...definition.context_sources, ...place.context_sources]);
  }
  if (place.steps?.length) {
    variables.steps = objectOf(Object.fromEntries(place.steps.map((step) => [step.id, resultType(step, vocabulary)])));
  }
  return { variables, absent };
}

function resultType(step: Step, vocabulary: Vocabulary): ValueType {
  const output = typeOfSchema(findAction(step.action, step.version, vocabulary)?.output);
  return objectOf({ status: STRING, code: INT, output, error: STRING });
}

/** The attributes that every cause has. Why the others are missing is noted in `absent`. */
function eventType(causes: string[], vocabulary: Vocabulary, absent: Record<string, string>): ValueType | null {
  const names = causes.filter(hasEvent);
  if (names.length < causes.length) {
    const how = causes.includes("schedule") ? "from a schedule" : "by hand";
    absent.event =
      names.length > 0
        ? `this can also run ${how}, where there is no event. Give the rule "on: ${names[0]}" to run it for events only`
        : `there is no event here, because this runs ${how}. Use now, params or context`;
    absent.events = absent.event;
    return null;
  }

  const types = names.flatMap((name) => vocabulary.eventTypes.get(name) ?? []);
  const [first] = types;
  if (!first || types.length < names.length) return DYN;
  if (types.length === 1) return attributesType(first);

  const fields: [string, ValueType][] = [];
  for (const name of new Set(types.flatMap((type) => Object.keys(type.attributes)))) {
    const declared = types.flatMap((type) => own(type.attributes, name)?.type ?? []);
    if (declared.length === types.length) {
      fields.push([name, commonType(declared)]);
      continue;
    }
    const having = types.filter((type) => own(type.attributes, name)).map((type) => type.type);
    const lacking = names.filter((type) => !having.includes(type));
    const on = having.length === 1 ? having[0] : `[${having.join(", ")}]`;
    absent[`event.${name}`] =
      `${lacking.join(" and ")} ${lacking.length === 1 ? "has" : "have"} no attribute "${name}". ` +
      `Give the rule "on: ${on}" to run it only where there is one`;
  }
  return objectOf(Object.fromEntries(fields));
}
