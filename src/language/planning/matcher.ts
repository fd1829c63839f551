/**
 * Finds the definitions that an event needs a run of. One is skipped only when the event alone shows the condition of
 * every rule and instruction to be false. A condition that fails, or reads context or an incomplete list, may still be true.
 * It is also skipped when the policy does not let it read the event's repository, and for an echo that it does not take.
 */

import { append } from "../../common/group-by.ts";
import type { Catalogue } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { EventEnvelope } from "../event.ts";
import type { Expression } from "../expressions/expression.ts";
import type { Path, Scope } from "../expressions/scope.ts";
import { whyNotSee } from "../policy/refusals.ts";
import { compiledFor } from "./compiled.ts";
import { allEqualities, type Equality, indexKey, necessaryEqualities } from "./equalities.ts";
import { whyNotOn } from "./evaluation.ts";
import { EventView } from "./event-view.ts";
import { isFalse } from "./why-false.ts";

export interface Matcher {
  /** The active definitions that need a run, in the catalogue's order. */
  match(event: EventEnvelope): ActivityDefinition[];
}

/** A definition, for one of the event types that trigger it. */
interface Candidate {
  definition: ActivityDefinition;
  position: number;
  /** Null when every event needs a run. */
  conditions: Expression[] | null;
}

interface AttributeIndex {
  path: Path;
  byValue: Map<string, Candidate[]>;
}

interface TypeIndex {
  unindexed: Candidate[];
  attributes: AttributeIndex[];
}

export function createMatcher(catalogue: Catalogue): Matcher {
  const candidates = new Map<string, Candidate[]>();
  for (const [position, definition] of [...catalogue.definitions.values()].entries()) {
    if (definition.status !== "active") continue;
    for (const trigger of definition.triggers) {
      if (trigger.type !== "event") continue;
      for (const type of trigger.event_types) {
        // An event that matches nothing by itself still belongs to its burst, and may be the newest of it.
        const conditions = trigger.debounce ? null : conditionsFor(definition, type);
        append(candidates, type, { definition, position, conditions });
      }
    }
  }
  const indexes = new Map([...candidates].map(([type, ofType]) => [type, buildIndex(ofType)]));

  return {
    match(event) {
      const index = indexes.get(event.type);
      if (!index) return [];
      const view = new EventView(event, catalogue);
      const found = new Set([...index.unindexed, ...index.attributes.flatMap((by) => lookUp(by, view.scope))]);
      const needed = [...found].filter(
        (candidate) =>
          takesEvent(candidate.definition, event) &&
          !whyNotSee(candidate.definition.source, event, catalogue) &&
          needsRun(candidate, view),
      );
      return [...new Set(needed.sort((a, b) => a.position - b.position).map(({ definition }) => definition))];
    },
  };
}

/** False for an echo, unless the definition's trigger asks for echoes and the write was another definition's. */
export function takesEvent(
  { id, renamed_from, triggers }: ActivityDefinition,
  { type, written_by }: Pick<EventEnvelope, "type" | "written_by">,
): boolean {
  if (written_by === undefined) return true;
  if (["", id, ...renamed_from].includes(written_by)) return false;
  return triggers.some((trigger) => trigger.type === "event" && trigger.echoes && trigger.event_types.includes(type));
}

function conditionsFor(definition: ActivityDefinition, type: string): Expression[] | null {
  const sources = [...definition.rules, ...definition.instructions]
    .filter(({ on }) => whyNotOn(definition, on, type) === null)
    .map(({ condition }) => condition);
  try {
    return sources.every((source) => source !== null) ? sources.map(compiledFor(definition).expression) : null;
  } catch {
    // The run reports what is wrong with the condition.
    return null;
  }
}

function buildIndex(candidates: Candidate[]): TypeIndex {
  const uses = new Map<string, number>();
  const nameOf = ({ attribute, value }: Equality): string => `${attribute} ${value}`;
  const shared = (equality: Equality): number => uses.get(nameOf(equality)) ?? 0;
  for (const condition of candidates.flatMap(({ conditions }) => conditions ?? [])) {
    for (const equality of allEqualities(condition.node)) uses.set(nameOf(equality), shared(equality) + 1);
  }

  const unindexed: Candidate[] = [];
  const attributes = new Map<string, AttributeIndex>();
  for (const candidate of candidates) {
    const necessary = candidate.conditions?.map((condition) => necessaryEqualities(condition.node, shared));
    if (!necessary?.every((equalities) => equalities !== null)) {
      unindexed.push(candidate);
      continue;
    }
    for (const { attribute, path, value } of necessary.flat()) {
      const index = attributes.get(attribute) ?? { path, byValue: new Map() };
      attributes.set(attribute, index);
      append(index.byValue, value, candidate);
    }
  }
  return { unindexed, attributes: [...attributes.values()] };
}

function lookUp({ path, byValue }: AttributeIndex, scope: Scope): Candidate[] {
  try {
    const key = indexKey(scope.read(path, "value"));
    if (key !== null) return byValue.get(key) ?? [];
  } catch {
    // Comparing a value that cannot be read is an error, which proves nothing false.
  }
  return [...byValue.values()].flat();
}

function needsRun({ definition, conditions }: Candidate, view: EventView): boolean {
  if (conditions === null) return true;
  const scope = view.scopeFor(definition);
  return !conditions.every((condition) => isFalse(condition, scope));
}
