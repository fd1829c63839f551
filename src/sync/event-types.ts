import type { EventType } from "../language/event.ts";
import type { EventTypeReading } from "../language/events/registry.ts";
import { asJson } from "../store/database.ts";
import type { Revision } from "./revise.ts";

/** Makes the stored event types agree with the files, and gives those in force afterwards. */
export async function syncEventTypes(revision: Revision, reading: EventTypeReading): Promise<Map<string, EventType>> {
  const { tx, before } = revision;
  const updated_at = new Date();
  const types = new Map(reading.eventTypes.map((eventType) => [eventType.type, eventType]));
  const changed = reading.eventTypes.filter((eventType) => revision.put("event_type", eventType.type, eventType));
  await tx.eventType.deleteMany({ where: { type: { in: changed.map(({ type }) => type) } } });
  await tx.eventType.createMany({
    data: changed.map(({ type, version, publisher, attributes, mappings }) => ({
      type,
      version,
      publisher,
      status: "active",
      attributes_json: asJson(attributes),
      mapping_json: asJson(mappings),
      updated_at,
    })),
  });

  // A file that is too broken to name its type could be the file of any type that seems gone.
  const complete = reading.unreadable.length === 0 && reading.broken.length === 0;
  if (!complete) return new Map([...types, ...[...before.eventTypes].filter(([type]) => !types.has(type))]);
  for (const type of [...before.eventTypes.keys()].filter((type) => !types.has(type))) {
    revision.remove("event_type", type);
    await tx.eventType.update({ where: { type }, data: { status: "inactive", updated_at } });
  }
  return types;
}
