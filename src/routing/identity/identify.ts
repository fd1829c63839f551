/**
 * Decides which arrivals are events that are stored already, where their ids alone do not show it. Routers take turns,
 * so nothing else writes these tables meanwhile. docs/architecture.md describes the whole design.
 */

import type { EventEnvelope } from "../../language/event.ts";
import { possibleIds } from "../../language/events/identity.ts";
import type { Queries } from "../../store/database.ts";
import { type ArrivingEvent, eventKey } from "../../store/events.ts";
import type { EventAlias } from "../../store/generated/client.ts";
import { readActivities } from "./activities.ts";
import { readSubjects } from "./subjects.ts";

/** A repeat gets the id of its stored event, and a new event its cause. What predates the first contact is left out. */
export async function identifyEvents(tx: Queries, events: ArrivingEvent[]): Promise<ArrivingEvent[]> {
  const envelopes = events.map(({ envelope }) => envelope);
  const known = await knownIds(tx, envelopes);
  const activities = await readActivities(tx, envelopes);
  const subjects = await readSubjects(tx, envelopes);
  const aliases: EventAlias[] = [];
  const identified: ArrivingEvent[] = [];

  for (const event of events) {
    const { envelope, received_at = new Date() } = event;
    const { id, publisher } = envelope;
    const found = possibleIds(envelope).map((one) => known.get(eventKey({ id: one, publisher })));
    const storedId = found.find((one) => one) ?? (found.includes(null) ? null : activities.pair(envelope));
    if (storedId === null) continue;

    const event_id = storedId ?? id;
    for (const alias of [id, ...(envelope.aliases ?? [])]) {
      const key = eventKey({ id: alias, publisher });
      if (!known.has(key) && alias !== event_id) aliases.push({ id: alias, publisher, event_id });
      known.set(key, event_id);
    }
    const decided = storedId
      ? { id: storedId }
      : { ...activities.add(envelope, received_at), ...subjects.add(envelope) };
    identified.push({ ...event, envelope: { ...envelope, ...decided } });
  }

  if (aliases.length > 0) await tx.eventAlias.createMany({ data: aliases, skipDuplicates: true });
  await activities.save();
  await subjects.save();
  return identified;
}

/** For each id that is known, the id of its stored event, or null when it predates the first contact. */
async function knownIds(tx: Queries, envelopes: EventEnvelope[]): Promise<Map<string, string | null>> {
  const rows = await tx.$queryRaw<EventAlias[]>`
    SELECT known.* FROM unnest(${envelopes.flatMap(possibleIds)}::text[]) AS wanted(id), LATERAL (
      SELECT id, publisher, event_id FROM event_aliases WHERE id = wanted.id
      UNION ALL SELECT id, publisher, id FROM events WHERE id = wanted.id) known`;
  return new Map(rows.map((row) => [eventKey(row), row.event_id]));
}
