/** `forge.NAME` stands for the event type `NAME` of every kind of forge that has one. */

import { KINDS } from "../../trackers/registry.ts";
import type { ActivityDefinition, CancelOn, Instruction, Rule } from "../definition.ts";
import type { EventType } from "../event.ts";
import type { Named } from "../files/observer.ts";

type EventTypes = ReadonlyMap<string, EventType>;

const PREFIX = "forge.";
const FORGE_PREFIXES = KINDS.filter(({ forge }) => forge).map(({ name }) => `${name}.`);

/** The types that a name stands for, which are none if it is unknown. A user's own type named `forge.x` is only itself. */
export function typesNamed(written: string, eventTypes: EventTypes): EventType[] {
  const name = written.toLowerCase();
  const exact = eventTypes.get(written) ?? eventTypes.get(name);
  if (exact) return [exact];
  if (!name.startsWith(PREFIX)) return [];
  return FORGE_PREFIXES.flatMap((prefix) => eventTypes.get(prefix + name.slice(PREFIX.length)) ?? []);
}

export function typeNames(written: string, eventTypes: EventTypes): string[] {
  return typesNamed(written, eventTypes).map(({ type }) => type);
}

/** Every name that `typesNamed` knows, for suggestions. */
export function knownNames(eventTypes: EventTypes): string[] {
  return [...new Set([...eventTypes.keys()].flatMap((type) => [type, forgeName(type)]))];
}

/** For an editor: these types with their descriptions, after each `forge.NAME` that stands for one of them. */
export function describedTypes(eventTypes: EventTypes, types: string[] = [...eventTypes.keys()]): Named[] {
  const general = types.map(forgeName).filter((name) => name.startsWith(PREFIX));
  return [...new Set([...general, ...types])].map((name) => {
    const meant = typesNamed(name, eventTypes);
    const twins = eventTypes.has(name) ? [] : meant.map(({ type }) => `\`${type}\``);
    const standsFor = twins.length > 0 ? `\n\nStands for ${twins.join(", ")}.` : "";
    return { name, description: (meant[0]?.description ?? "") + standsFor };
  });
}

/** For a message: the types, with `forge.NAME` in place of all of its twins. */
export function shortNames(types: string[], eventTypes: EventTypes): string[] {
  const short = types.map((type) => {
    const twins = typeNames(forgeName(type), eventTypes);
    return twins.length > 1 && twins.every((twin) => types.includes(twin)) ? forgeName(type) : type;
  });
  return [...new Set(short)];
}

function forgeName(type: string): string {
  const prefix = FORGE_PREFIXES.find((candidate) => type.startsWith(candidate));
  return prefix ? PREFIX + type.slice(prefix.length) : type;
}

/** The key `every_forge` for a part of a definition that names these types. */
export function everyForge(written: string[], eventTypes: EventTypes): { every_forge?: string[] } {
  const names = written.map((name) => name.toLowerCase());
  const every_forge = names.filter((name) => name.startsWith(PREFIX) && !eventTypes.has(name));
  return every_forge.length > 0 ? { every_forge } : {};
}

/** A stored definition, in which each `forge.NAME` also has the twins that were added after its file was read. */
export function withNewTwins<Definition extends ActivityDefinition>(
  definition: Definition,
  eventTypes: EventTypes,
): Definition {
  let isChanged = false;

  function missing(part: { every_forge?: string[] }, known: string[], isWanted = (_: string) => true): string[] {
    const twins = (part.every_forge ?? []).flatMap((name) => typeNames(name, eventTypes));
    const added = twins.filter((type) => !known.includes(type) && isWanted(type));
    isChanged ||= added.length > 0;
    return added;
  }

  const triggers = definition.triggers.map((trigger) =>
    trigger.type === "event"
      ? { ...trigger, event_types: [...trigger.event_types, ...missing(trigger, trigger.event_types)] }
      : trigger,
  );
  const isTrigger = (type: string): boolean =>
    triggers.some((trigger) => trigger.type === "event" && trigger.event_types.includes(type));
  const widenOn = <Part extends Rule | Instruction>(part: Part): Part =>
    part.on ? { ...part, on: [...part.on, ...missing(part, part.on, isTrigger)] } : part;

  /** One entry of the file is a CancelOn for each of its types, and those differ in nothing else. */
  function widenCancelOn(entries: CancelOn[]): CancelOn[] {
    const all = [...entries];
    for (const entry of entries) {
      const alike = all.filter(({ key, condition }) => key === entry.key && condition === entry.condition);
      const known = alike.map(({ event_type }) => event_type);
      all.push(...missing(entry, known).map((event_type) => ({ ...entry, event_type })));
    }
    return all;
  }

  const rules = definition.rules
    .map(widenOn)
    .map((rule) =>
      rule.wait ? { ...rule, wait: { ...rule.wait, cancel_on: widenCancelOn(rule.wait.cancel_on) } } : rule,
    );
  const instructions = definition.instructions.map(widenOn);
  // What is compiled from a definition is kept by its identity.
  return isChanged ? { ...definition, triggers, rules, instructions } : definition;
}
