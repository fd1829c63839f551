/**
 * `acme/app#1` on two forges is two issues. So the key of a wait, a debounce or a throttle belongs to the forge of its
 * event, unless it is fixed text. The empty name stands for no forge in particular.
 */
import { FORGE_NAMES, kindOf } from "../../trackers/registry.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, CancelOn, Rule, Template } from "../definition.ts";
import { type EventEnvelope, OWN_PUBLISHER } from "../event.ts";
import { comesFromForge, forgeOf, senderOf } from "../events/forge.ts";
import { isLiteral } from "../templates/template.ts";
import { compiledFor, conditionOf, pathsIn } from "./compiled.ts";
import { causesOf } from "./scope-types.ts";

/** `causes` are all that can give this key. With one forge, an alert and that forge's event still share a key. */
export function forgeOfKey(
  key: Template,
  event: EventEnvelope | undefined,
  causes: string[],
  vocabulary: Vocabulary,
): string {
  const isForges = (cause: string): boolean => {
    const eventType = vocabulary.eventTypes.get(cause);
    return eventType !== undefined && comesFromForge(eventType);
  };
  if (!event || isLiteral(key) || !(hasSeveralForges(vocabulary) || causes.every(isForges))) return "";
  return forgeOfEvent(event, vocabulary);
}

/** The forge whose waits the event cancels through this entry. */
export function forgeOfCancellation(
  { definition, rule, cancelOn }: { definition: ActivityDefinition; rule: Rule; cancelOn: CancelOn },
  event: EventEnvelope,
  vocabulary: Vocabulary,
): string {
  return reachesOtherForges(definition, rule, cancelOn, vocabulary) ? "" : forgeOfEvent(event, vocabulary);
}

/** It does where its author has plainly meant that: it reads `event.forge`, or only another kind of forge can cancel. */
export function reachesOtherForges(
  definition: ActivityDefinition,
  rule: Rule,
  cancelOn: CancelOn,
  { eventTypes }: Vocabulary,
): boolean {
  const compiled = compiledFor(definition);
  const paths = [...pathsIn(cancelOn.key, compiled), ...(conditionOf(cancelOn, compiled)?.paths ?? [])];
  if (paths.some(([variable, attribute]) => variable === "event" && attribute === "forge")) return true;

  /** A task can be on any kind. */
  const kindsOf = (types: string[]): string[] =>
    types.flatMap((type) => {
      const { publisher, mappings = [] } = eventTypes.get(type) ?? {};
      return FORGE_NAMES.filter(
        (kind) => publisher === OWN_PUBLISHER || mappings.some(({ source }) => source === kind),
      );
    });
  const starting = kindsOf(causesOf(definition, rule.on));
  const cancelling = (rule.wait?.cancel_on ?? []).filter(
    ({ event_type }) => eventTypes.get(event_type)?.mappings.length,
  );
  const kinds = kindsOf([cancelOn, ...cancelling].map(({ event_type }) => event_type));
  return kinds.length > 0 && !kinds.some((kind) => starting.includes(kind));
}

/** A task's event counts as its tracker's only among several forges. A sole tracker may take the tasks of other forges. */
function forgeOfEvent(event: EventEnvelope, vocabulary: Vocabulary): string {
  const tracker = forgeOf(event);
  const isOwnForge = hasSeveralForges(vocabulary) && kindOf(tracker, vocabulary.trackers)?.forge;
  return (isOwnForge ? tracker : senderOf(event)) ?? "";
}

function hasSeveralForges({ trackers = [] }: Vocabulary): boolean {
  return trackers.filter(({ kind }) => kind.forge).length > 1;
}
