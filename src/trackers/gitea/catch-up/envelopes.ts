/** Rebuilt deliveries become events through the same mappings as webhooks, and what cannot be rebuilt becomes gaps. */

import { MINUTE } from "../../../common/duration.ts";
import { yieldToEventLoop } from "../../../common/event-loop.ts";
import { digest } from "../../../common/json.ts";
import type { EventEnvelope, EventType } from "../../../language/event.ts";
import { normaliseDelivery } from "../../../language/events/delivery.ts";
import type { Database } from "../../../store/database.ts";
import type { Gap } from "../../../store/watches.ts";
import { markedWrites } from "../../ledger/marker.ts";
import { sameName } from "../../warnings.ts";
import type { Findings, Rebuilt, Unrebuilt } from "./reader.ts";

interface Sender {
  tracker: string;
  eventTypes: ReadonlyMap<string, EventType>;
  /** How far the forge's clock is ahead. */
  skew: number;
}

/** An event that has the time of its receipt gets that of its activity. */
export function mapDelivery(
  { at, event, payload }: Rebuilt,
  { tracker: forge, eventTypes, skew }: Sender,
): { envelopes: EventEnvelope[]; failures: string[] } {
  const delivery = { source: "gitea", forge, headers: { "x-gitea-event": event }, body: JSON.stringify(payload) };
  const result = normaliseDelivery(delivery, eventTypes, new Date(at - skew));
  return { envelopes: [], failures: [], ...result };
}

export function isProvisional(eventType: EventType | undefined): boolean {
  return eventType?.mappings.some(({ provisional }) => provisional) ?? false;
}

/** In the order in which things happened. Each has an id that a later round gives it again. */
export async function envelopesOf({ rebuilt, unrebuilt }: Findings, sender: Sender): Promise<EventEnvelope[]> {
  const all: EventEnvelope[] = [];
  const counts = new Map<string, number>();
  for (const delivery of rebuilt.toSorted((a, b) => a.at - b.at || a.rank - b.rank)) {
    await yieldToEventLoop();
    const { at, payload } = delivery;
    const { envelopes, failures } = mapDelivery(delivery, sender);
    for (const what of failures) {
      const unless = { type: envelopes[0]?.type ?? "gitea." };
      unrebuilt.push({ repo: payload.repository.full_name, from: at, until: at, what, unless });
    }

    for (const { activity, ...envelope } of envelopes) {
      // A webhook cannot be paired with a single change. Only where it is provisional does the change take its place.
      if (payload.change && !isProvisional(sender.eventTypes.get(envelope.type))) continue;
      if (!activity || activity.once) {
        // Without an activity, only a declared identity keeps an event from being new in each round.
        const isKnown =
          activity ||
          sender.eventTypes.get(envelope.type)?.mappings.every(({ identity, subject }) => identity && !subject);
        if (isKnown) all.push({ ...envelope, id: activity?.key ?? envelope.id, activity, caught_up: true });
        continue;
      }
      const name = `${activity.key} ${at}`;
      // A new repository is found both in the feed and in the list.
      const count = delivery.event === "repository" ? 1 : (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      all.push({
        ...envelope,
        id: digest([name, count]),
        caught_up: true,
        activity: { key: activity.key, at: new Date(at).toISOString() },
      });
    }
  }
  return all;
}

/** Leaves out our own writes that a restored ledger has lost, and so would not recognise as echoes. */
export async function withoutLostEchoes(
  db: Database,
  rebuilt: Rebuilt[],
  login: string,
  skew: number,
): Promise<Rebuilt[]> {
  const restoredAt = (await db.restore.aggregate({ _max: { restored_at: true } }))._max.restored_at?.getTime() ?? 0;
  const kept: Rebuilt[] = [];
  for (const delivery of rebuilt) {
    const { action, issue, pull_request, comment, sender } = Object(delivery.payload);
    const makes = action === "opened" || action === "created";
    const changesPull =
      pull_request && !pull_request.merged && !["opened", "synchronized", "reviewed"].includes(action);
    const isOurs = (issue || changesPull) && sameName(sender?.login ?? "", login);
    const markers = isOurs && makes ? markedWrites((comment ?? issue).body ?? "") : [];
    const isLost =
      markers.length > 0
        ? (await db.trackerWrite.count({ where: { id: { in: markers } } })) === 0
        : isOurs && !makes && delivery.at - skew < restoredAt;
    if (!isLost) kept.push(delivery);
  }
  return kept;
}

/** Without those whose webhook has arrived. */
export async function gapsOf(db: Database, tracker: string, unrebuilt: Unrebuilt[], skew: number): Promise<Gap[]> {
  const gaps: Gap[] = [];
  for (const { repo: name, from, until, what, unless } of unrebuilt) {
    const from_at = new Date(from - skew);
    const arrived =
      unless &&
      (await db.$queryRaw<unknown[]>`
      SELECT 1 FROM events
      WHERE received_at > ${new Date(from_at.getTime() - MINUTE)} AND NOT caught_up AND starts_with(type, ${unless.type})
        AND coalesce(forge, 'gitea') = ${tracker}
        AND attributes::jsonb @> ${JSON.stringify({ ...unless.attributes, repo_full_name: name })}::jsonb
      LIMIT 1`);
    if (!arrived?.length) gaps.push({ name, from_at, until_at: new Date(until - skew), what });
  }
  return gaps;
}
