/** Which forge an event comes from. Its type says only the kind, which several trackers can share. */
import type { JsonObject } from "../../common/json.ts";
import type { ForgeKind } from "../../trackers/kind.ts";
import { FORGE_NAMES, kindOf } from "../../trackers/registry.ts";
import { type Attribute, type EventEnvelope, type EventType, OWN_PUBLISHER } from "../event.ts";
import type { TrackerName } from "../task.ts";

type Sent = Pick<EventEnvelope, "forge" | "publisher">;

const BY_PUBLISHER = new Map(FORGE_NAMES.map((name) => [`${name}/webhook`, name]));

/** The name of the forge that has sent an event. */
export function senderOf({ forge, publisher }: Sent): TrackerName | null {
  return forge ?? BY_PUBLISHER.get(publisher) ?? null;
}

/** What an envelope has to hold so that `senderOf` gives this name. */
export function sentBy(name: TrackerName | undefined, publisher: string): Pick<EventEnvelope, "forge"> {
  return name === undefined || name === senderOf({ publisher }) ? {} : { forge: name };
}

/** The forge that sent an event, or the tracker of the task that one of our own is about. */
export function forgeOf(event: EventEnvelope): TrackerName | null {
  const { tracker } = event.attributes;
  return event.publisher === OWN_PUBLISHER && typeof tracker === "string" ? tracker || null : senderOf(event);
}

/** For an event of a forge: its tracker, and its type without the kind, such as `issue.closed`. */
export function forgeEvent(event: EventEnvelope): { tracker: string; forge: ForgeKind; name: string } | null {
  const kind = kindOf(event.type.split(".", 1)[0]);
  if (!kind?.forge) return null;
  return { tracker: event.forge ?? kind.name, forge: kind.forge, name: event.type.slice(kind.name.length + 1) };
}

const FORGE: Attribute = {
  type: { kind: "string" },
  description: "The name of the tracker that sent it",
  optional: true,
};

export function comesFromForge({ mappings }: EventType): boolean {
  return mappings.some(({ source }) => FORGE_NAMES.includes(source));
}

/** Whether its `forge` is an attribute that a user has mapped, and not the name of a tracker. */
export function mapsOwnForge({ mappings }: EventType): boolean {
  return mappings.some(({ attributes }) => "forge" in attributes);
}

/** Declares `event.forge`, which no mapping gives. A user's type that has such an attribute keeps its own. */
export function withForgeAttribute(eventType: EventType): EventType {
  if (!comesFromForge(eventType) || eventType.attributes.forge) return eventType;
  return { ...eventType, attributes: { forge: FORGE, ...eventType.attributes } };
}

/** What expressions see as `event`. */
export function attributesOf(event: EventEnvelope): JsonObject {
  const forge = senderOf(event);
  return forge === null ? event.attributes : { forge, ...event.attributes };
}
