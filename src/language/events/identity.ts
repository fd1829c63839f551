/** What a delivery is known by when its mapping has no `identity`. Stored ids are made here, so none may ever change. */
import { createHash, randomUUID } from "node:crypto";
import { digest, type Json } from "../../common/json.ts";
import type { EventEnvelope } from "../event.ts";

export type Identity = Pick<EventEnvelope, "id" | "aliases" | "activity" | "report">;

export interface ForgeDelivery {
  /** The JSON text that gives the id, and after it other texts of the same delivery. */
  texts: [Buffer | string, ...(Buffer | string)[]];
  /** What was done, by the facts that both a webhook and catch-up give exactly. */
  activity?: Json[];
  /** When that was done, if it can be done again and the payload says. */
  at?: string;
  /** For an event `type` that happens once to a thing. Other deliveries than its announcement can show that it has. */
  once?: { type: string; identity: Json[]; isAnnouncement: boolean };
}

/** Two hooks, or a replay, send one event under several delivery ids. So a forge's event is known by its text. */
export function identifyDelivery(source: string, type: string, delivery?: ForgeDelivery): Identity {
  if (!delivery) return { id: randomUUID() };
  const hash = (text: Buffer | string): string =>
    createHash("sha256").update(`${source}\n${type}\n`).update(text).digest("hex").slice(0, 32);
  const { texts, activity, at, once } = delivery;
  const [first, ...others] = texts;
  const byText = { id: hash(first), ...(others.length > 0 && { aliases: others.map(hash) }) };
  if (once?.type === type) {
    const key = digest([type, once.identity]);
    if (once.isAnnouncement) return { ...byText, activity: { key, once: true } };
    return { id: key, aliases: [editAlias(key)], activity: { key, once: true } };
  }
  return activity ? { ...byText, activity: { key: digest([type, activity]), at } } : byText;
}

/** Once this alias is stored, only its announcement gives the event that happens once, and an edit gives none. */
export function editAlias(id: string): string {
  return `${id}-edit`;
}

/** The ids under which the event may be stored already. */
export function possibleIds({ id, aliases = [], activity, attributes }: EventEnvelope): string[] {
  // Events that happen once were first stored without an activity, and a migration gave each of them this alias.
  const migrated = id === activity?.key ? [`${attributes.html_url} ${attributes.prerelease}`] : [];
  return [id, ...aliases, ...migrated];
}

/** For one of the events that a mapping with `for_each` makes of a delivery. */
export function ofItem({ id, aliases, activity }: Identity, index: number): Identity {
  return {
    id: `${id}-${index}`,
    ...(aliases && { aliases: aliases.map((alias) => `${alias}-${index}`) }),
    ...(activity && { activity: { ...activity, key: `${activity.key}-${index}` } }),
  };
}

/**
 * Two forges of one kind can send the same text, and count their repositories and comments alike. So the ids from a
 * tracker that the operator has named begin with its name.
 */
export function ofTracker({ id, aliases, activity, report }: Identity, name: string): Identity {
  const own = (id: string): string => `${name}-${id}`;
  return {
    id: own(id),
    ...(aliases && { aliases: aliases.map(own) }),
    ...(activity && { activity: { ...activity, key: own(activity.key) } }),
    ...(report && { report: { subject: own(report.subject), state: own(report.state) } }),
  };
}
