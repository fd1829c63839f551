import { digest } from "../../common/json.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Template } from "../definition.ts";
import type { EventEnvelope } from "../event.ts";
import { fillText } from "../templates/fill.ts";
import { compiledFor } from "./compiled.ts";
import { EventView } from "./event-view.ts";

const MAX_KEY_LENGTH = 200;

/**
 * The key of a debounce or a throttle for one event. It never throws: events whose key cannot be worked out share the
 * empty one, so that they are still held together and still run.
 */
export function flowKey(
  definition: ActivityDefinition,
  template: Template,
  event: EventEnvelope,
  vocabulary: Vocabulary,
): string {
  try {
    const key = fillText(
      compiledFor(definition).template(template),
      new EventView(event, vocabulary).scopeFor(definition),
    );
    return key.length > MAX_KEY_LENGTH ? digest(key) : key;
  } catch {
    return "";
  }
}
