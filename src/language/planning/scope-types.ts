/** The variables that each part of a definition sees. The checker and the planner both go by these. */

import type { ActionSignature } from "../../actions/action.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { contextType, descriptorOf } from "../../context/lookup.ts";
import { findAction } from "../actions/find.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, ContextSource, Step } from "../definition.ts";
import type { EventType, ValueType } from "../event.ts";
import { shortNames } from "../events/forge-types.ts";
import { checkExpression } from "../expressions/check.ts";
import {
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
  typeOfProperties,
  typeOfSchema,
} from "../expressions/types.ts";

type Signature = Pick<ActivityDefinition, "triggers" | "params" | "context_sources">;

/** The parts of a rule that come before the expression in question. */
export interface RuleScope {
  on?: string[] | null;
  for_each?: string | null;
  context_sources?: ContextSource[];
  steps?: Step[];
}

const RUN = objectOf({ definition: STRING, event_id: STRING, event_type: STRING });

export const attributesType = memoizeWeakly((eventType: EventType) =>
  objectOf(
    mapValues(eventType.attributes, (attribute) => attribute.type),
    (name) => eventType.attributes[name]?.description,
  ),
);

export const paramsType = memoizeWeakly(typeOfProperties);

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

export function scopeTypes(definition: Signature, vocabulary: Vocabulary, rule: RuleScope = {}): ScopeTypes {
  const absent: Record<string, string> = {
    item: "there is no item here: it exists only in a rule with for_each",
    steps: "there are no steps here: only a step can read those before it",
  };
  const contextOf = (sources: ContextSource[]): ValueType =>
    objectOf(
      Object.fromEntries(sources.map((source) => [source.name, contextType(source)])),
      (name) => sources.filter((source) => source.name === name).map((source) => descriptorOf(source).description)[0],
    );
  const event = eventType(causesOf(definition, rule.on), vocabulary, absent);
  const variables: Record<string, ValueType> = {
    ...(event && { event, events: listOf(event) }),
    context: contextOf(definition.context_sources),
    params: paramsType(definition.params),
    run: RUN,
    now: TIMESTAMP,
  };
  if (rule.for_each) {
    variables.item = memberType(checkExpression(rule.for_each, { variables }).type, 0) ?? DYN;
  }
  if (rule.context_sources?.length) {
    variables.context = contextOf([...definition.context_sources, ...rule.context_sources]);
  }
  if (rule.steps?.length) {
    const actions = Object.fromEntries(
      rule.steps.map(({ id, action, version }) => [id, findAction(action, version, vocabulary)]),
    );
    variables.steps = objectOf(mapValues(actions, resultType), (id) => actions[id]?.description);
  }
  return { variables, absent };
}

function resultType(action: ActionSignature | undefined): ValueType {
  return objectOf({ status: STRING, code: INT, output: typeOfSchema(action?.output), error: STRING });
}

/** The attributes that every cause has. Why the others are missing is noted in `absent`. */
function eventType(causes: string[], vocabulary: Vocabulary, absent: Record<string, string>): ValueType | null {
  const names = causes.filter(hasEvent);
  const short = (types: string[]): string[] => shortNames(types, vocabulary.eventTypes);
  if (names.length < causes.length) {
    const how = causes.includes("schedule") ? "from a schedule" : "by hand";
    absent.event =
      names.length > 0
        ? `this can also run ${how}, where there is no event. Give the rule "on: ${short(names)[0]}" to run it for events only`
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
    const having = short(types.filter((type) => own(type.attributes, name)).map(({ type }) => type));
    const lacking = short(types.filter((type) => !own(type.attributes, name)).map(({ type }) => type));
    const on = having.length === 1 ? having[0] : `[${having.join(", ")}]`;
    absent[`event.${name}`] =
      `${lacking.join(" and ")} ${lacking.length === 1 ? "has" : "have"} no attribute "${name}". ` +
      `Give the rule "on: ${on}" to run it only where there is one`;
  }
  return objectOf(Object.fromEntries(fields), (name) => first.attributes[name]?.description);
}
