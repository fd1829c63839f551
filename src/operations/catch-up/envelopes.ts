/** Rebuilt deliveries become events through the same mappings as webhooks, and what cannot be rebuilt becomes gaps. */
import { breathe } from "../../breathe.ts";
import { MINUTE } from "../../language/duration.ts";
import type { EventEnvelope, EventType } from "../../language/event.ts";
import { normaliseDelivery } from "../../language/events/delivery.ts";
import { digest } from "../../language/json.ts";
import type { Database } from "../../store/database.ts";
import type { Gap } from "../../store/watches.ts";
import type { Findings, Rebuilt, Unrebuilt } from "../../trackers/gitea/history/reader.ts";
import { markedWrites } from "../../trackers/ledger/marker.ts";
import { sameName } from "../../trackers/losses.ts";

type EventTypes = ReadonlyMap<string, EventType>;

/** `skew` is how far the forge's clock is ahead. An event that has the time of its receipt gets that of its activity. */
export function mapDelivery(
  { at, event, payload }: Rebuilt,
  eventTypes: EventTypes,
  skew: number,
): { envelopes: EventEnvelope[]; failures: string[] } {
  const delivery = { source: "gitea", headers: { "x-gitea-event": event }, body: JSON.stringify(payload) };
  const result = normaliseDelivery(delivery, eventTypes, new Date(at - skew));
  return { envelopes: [], failures: [], ...result };
}

/** In the order in which things happened. Each has an id that a later round gives it again. */
export async function envelopesOf(
  { rebuilt, unrebuilt }: Findings,
  eventTypes: EventTypes,
  skew: number,
): Promise<EventEnvelope[]> {
  const all: EventEnvelope[] = [];
  const counts = new Map<string, number>();
  for (const delivery of rebuilt.toSorted((a, b) => a.at - b.at || a.rank - b.rank)) {
    await breathe();
    const { at, payload, includes = [] } = delivery;
    const { envelopes, failures } = mapDelivery(delivery, eventTypes, skew);
    for (const what of failures) {
      const unless = { type: envelopes[0]?.type ?? "gitea." };
      unrebuilt.push({ repo: payload.repository.full_name, from: at, until: at, what, unless });
    }
    const included = includes.flatMap(
      (part) => mapDelivery({ ...delivery, payload: { ...payload, ...part } }, eventTypes, skew).envelopes,
    );

    for (const { activity, ...envelope } of envelopes) {
      if (!activity || activity.once) {
        // Without an activity, only a declared identity keeps an event from being new in each round.
        const isKnown =
          activity || eventTypes.get(envelope.type)?.mappings.every(({ identity, subject }) => identity && !subject);
        if (isKnown) all.push({ ...envelope, id: activity?.key ?? envelope.id, activity, caught_up: true });
        continue;
      }
      const name = `${activity.key} ${at}`;
      // A new repository is found both in the feed and in the list.
      const count = delivery.event === "repository" ? 1 : (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      const keys = included.flatMap((one) => (one.type === envelope.type && one.activity ? one.activity.key : []));
      all.push({
        ...envelope,
        id: digest([name, count]),
        caught_up: true,
        activity: { key: activity.key, at: new Date(at).toISOString(), includes: keys },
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
    const { action, issue, comment, sender } = Object(delivery.payload);
    const isOurs = issue && sameName(sender?.login ?? "", login);
    const makes = action === "opened" || action === "created";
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
export async function gapsOf(db: Database, unrebuilt: Unrebuilt[], skew: number): Promise<Gap[]> {
  const gaps: Gap[] = [];
  for (const { repo: name, from, until, what, unless } of unrebuilt) {
    const from_at = new Date(from - skew);
    const arrived =
      unless &&
      (await db.$queryRaw<unknown[]>`
      SELECT 1 FROM events
      WHERE received_at > ${new Date(from_at.getTime() - MINUTE)} AND NOT caught_up AND starts_with(type, ${unless.type})
        AND attributes::jsonb @> ${JSON.stringify({ ...unless.attributes, repo_full_name: name })}::jsonb
      LIMIT 1`);
    if (!arrived?.length) gaps.push({ name, from_at, until_at: new Date(until - skew), what });
  }
  return gaps;
}
