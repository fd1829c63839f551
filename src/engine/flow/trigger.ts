import type { ActivityDefinition, EventTrigger } from "../../language/definition.ts";
import type { EventEnvelope } from "../../language/event.ts";

/** The trigger by which an event reaches a definition. */
export function triggerFor(definition: ActivityDefinition, event: EventEnvelope): EventTrigger | undefined {
  return definition.triggers
    .filter((trigger) => trigger.type === "event")
    .find((trigger) => trigger.event_types.includes(event.type));
}
