import type { EventType } from "../../language/event.ts";
import type { Tracker } from "../kind.ts";

/** The values of the forge's event header that these types take. */
export function hookEvents({ kind }: Tracker, eventTypes: Iterable<EventType>): string[] {
  const mappings = [...eventTypes].flatMap((type) => type.mappings);
  return [...new Set(mappings.flatMap(({ source, events }) => (source === kind.name ? events : [])))].sort();
}
