import type { JsonObject } from "../../common/json.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import { type EventEnvelope, timeOf, type ValueType } from "../event.ts";
import { attributesOf } from "../events/forge.ts";
import { Budget, ROUTING_WORK } from "../expressions/budget.ts";
import { type Path, Scope } from "../expressions/scope.ts";
import { DYN, listOf, TIMESTAMP } from "../expressions/types.ts";
import type { Cause } from "../plan.ts";
import { NOT_KNOWN, reaches, valuesOf } from "./evaluation.ts";
import { attributesType, paramsType } from "./scope-types.ts";

/** One event as the router sees it: with no context, no items and no way to complete a list. */
export class EventView {
  /** For reading attributes only. */
  readonly scope: Scope;
  readonly #event: EventEnvelope;
  readonly #attributes: JsonObject;
  readonly #cause: Cause;
  readonly #types: Record<string, ValueType>;
  readonly #converted = new Map<object, unknown>();

  constructor(event: EventEnvelope, vocabulary: Vocabulary) {
    const eventType = vocabulary.eventTypes.get(event.type);
    const type = eventType ? attributesType(eventType) : DYN;
    this.#event = event;
    this.#attributes = attributesOf(event);
    this.#cause = { kind: "event", now: timeOf(event), events: [event] };
    this.#types = { event: type, events: listOf(type), now: TIMESTAMP };
    this.scope = new Scope(
      { event: this.#attributes },
      { types: this.#types, converted: this.#converted, guard: this.#guard },
    );
  }

  scopeFor(definition: ActivityDefinition): Scope {
    return new Scope(valuesOf({ definition, cause: this.#cause }, [this.#attributes]), {
      types: { ...this.#types, params: paramsType(definition.params) },
      calendar: definition,
      budget: new Budget(ROUTING_WORK),
      converted: this.#converted,
      guard: this.#guard,
    });
  }

  readonly #guard = (path: Path): void => {
    const isCutShort = this.#event.incomplete?.some((name) => path[0] === "events" || reaches(path, "event", name));
    if (isCutShort || path[0] === "context" || path[0] === "item") throw NOT_KNOWN;
  };
}
