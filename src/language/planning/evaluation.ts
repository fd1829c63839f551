/** What a cause gives to the expressions of a run. */

import type { JsonObject } from "../../common/json.ts";
import { isRepository } from "../../trackers/registry.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Instruction, Rule } from "../definition.ts";
import type { EventEnvelope, ValueType } from "../event.ts";
import { forgeOf } from "../events/forge.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import type { Path } from "../expressions/scope.ts";
import { DYN, listOf, mapValues, own } from "../expressions/types.ts";
import type { Cause } from "../plan.ts";
import type { TrackerName } from "../task.ts";
import { attributesType, causesOf, describeCause, hasEvent, type RuleScope, scopeTypes } from "./scope-types.ts";

/** A definition, and why it runs. */
export interface Evaluation {
  definition: ActivityDefinition;
  cause: Cause;
  vocabulary: Vocabulary;
}

/** Something needs the event, and the run has none. */
export class NoEventError extends ExpressionError {}

/** Thrown for a value that has not been loaded. It never leaves the planner, so one instance serves. */
export const NOT_KNOWN = new ExpressionError("a value is not known yet");

/** The cause's events that a rule with this `on` sees, the newest last. */
export function eventsOf(cause: Cause, on: string[] | null = null): EventEnvelope[] {
  return cause.kind === "event" ? cause.events.filter((event) => on?.includes(event.type) ?? true) : [];
}

export function originOf(cause: Cause): TrackerName | null {
  const event = eventsOf(cause).at(-1);
  return event ? forgeOf(event) : null;
}

/** The repository that was named, or else the event's. */
export function repositoryOf(named: string | undefined, cause: Cause): string {
  const event = eventsOf(cause).at(-1);
  if (named === undefined && !event)
    throw new NoEventError('there is no event to take the repository from: add "repo"');
  const repo = named ?? own(event?.attributes ?? {}, "repo_full_name");
  if (typeof repo !== "string") throw new ExpressionError(`${event?.type} has no repo_full_name: add "repo"`);
  if (isRepository(repo)) return repo;
  throw new ExpressionError(`"${shorten(repo, 80)}" is not a repository: it must be owner/name`);
}

/** Whether the path leads to or through `variable.name`. */
export function reaches(path: Path, variable: string, name: string): boolean {
  return path[0] === variable && (path[1] ?? name) === name;
}

/** Every variable but `context`, `item` and `steps`. `attributes` are those of the events, the newest last. */
export function valuesOf({ definition, cause }: Omit<Evaluation, "vocabulary">, attributes: JsonObject[]): JsonObject {
  const newest = cause.kind === "event" ? cause.events.at(-1) : undefined;
  const defaults = mapValues(definition.params, (schema) => schema.default ?? null);
  return {
    event: attributes.at(-1) ?? null,
    events: attributes,
    params: cause.kind === "manual" ? { ...defaults, ...cause.params } : defaults,
    run: { definition: definition.id, event_id: newest?.id ?? "", event_type: newest?.type ?? "" },
    now: cause.now,
  };
}

/** The checker's types, but with all of the actual event's attributes, so that every rule converts it alike. */
export function typesOf(
  { definition, cause, vocabulary }: Evaluation,
  rule: RuleScope = {},
): Record<string, ValueType> {
  const eventType = vocabulary.eventTypes.get(eventsOf(cause).at(-1)?.type ?? "");
  const event = eventType ? attributesType(eventType) : DYN;
  return { ...scopeTypes(definition, vocabulary, rule).variables, event, events: listOf(event) };
}

/** Why a rule or an instruction with this `on` does not run for the cause, or null when it does. */
export function whyNotOn(definition: ActivityDefinition, on: string[] | null, cause: string): string | null {
  const causes = causesOf(definition, on);
  // A manual run tries every rule that may do without an event. One with no `on` stops if it turns out to read one.
  const byHand = cause === "manual" && (on === null || !causes.every(hasEvent));
  return byHand || causes.includes(cause)
    ? null
    : `it runs on ${causes.join(" or ")}, and this is ${describeCause(cause)}`;
}

/** The rules and instructions to evaluate: all of them, or at the end of a wait the one that has waited. */
export function partsOf({ definition: { rules, instructions }, cause: { wait } }: Evaluation): (Rule | Instruction)[] {
  return wait ? rules.filter(({ id }) => id === wait.rule) : [...rules, ...instructions];
}
