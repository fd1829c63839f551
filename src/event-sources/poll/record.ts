/** Stores what a reply holds: its new events, their ids, what cannot be mapped and the poll's state, all in one transaction. */
import { isJsonObject, type Json, readJson, writeJson } from "../../common/json.ts";
import { lazily } from "../../common/memoize.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { mapValues } from "../../language/expressions/types.ts";
import { allowLongPauses, type Database, type Queries } from "../../store/database.ts";
import { type Arrival, type Parked, parkedArrival, parkedId, receivedOf, sendAllToRouter } from "../intake.ts";
import type { TypedMapping } from "../kind.ts";
import { describeFailures, type Item, itemsOf, newItems, oldestFirst } from "./items.ts";
import type { PollMapping } from "./kind.ts";

interface Polled extends TypedMapping<PollMapping> {
  /** A digest of the address and the event type. Where it is new, the poll is a first one. */
  start: string;
  /** A digest of those, and of what decides the mapping's identities. */
  baseline: string;
}

export interface PolledReply {
  /** The id of the poll's row. */
  id: string;
  payload: Json;
  /** What the next request is compared with. */
  version: object;
  mappings: Polled[];
}

export function arrivalOf(payload: Json): Arrival {
  return { id: "", payload, headers: {}, at: new Date() };
}

/** Gives the number of events, and why some items gave none. */
export function recordReply(db: Database, reply: PolledReply): Promise<{ events: number; trouble: string | null }> {
  const { id, payload, version } = reply;
  const failures: string[] = [];
  const arrival = arrivalOf(payload);
  const mapped = reply.mappings.map((one) => ({ ...one, items: itemsOf(one, receivedOf(arrival), failures) }));
  const aroundItems = lazily(() => withoutLists(payload));

  return db.$transaction(async (tx) => {
    await allowLongPauses(tx);
    // This locks the row, so that a reader which has been replaced and its successor take turns.
    const stored = await tx.poll.upsert({
      where: { id },
      create: { id },
      update: { retry_at: null },
      select: { baselines: true },
    });
    const found = new Set<string>();
    const envelopes = new Map<string, EventEnvelope>();
    const baselines: string[] = [];
    const parked: Parked[] = [];
    const mended: string[] = [];
    for (const { items, ...one } of mapped) {
      const isKnown = (digest: string): boolean => stored.baselines.includes(digest);
      baselines.push(...[one.start, one.baseline].filter((digest) => items || isKnown(digest)));
      if (!items) continue;
      const isFirst = !isKnown(one.baseline) && !(isKnown(one.start) && (await carryOver(tx, id, one, items)));
      // Where no item has an identity, it cannot be told which of them are new.
      const canPark = items.some(({ hasIdentity }) => hasIdentity);
      for (const item of newItems(items, await seenAmong(tx, items), one.mapping.poll.parse)) {
        const envelope = isFirst || envelopes.has(item.id) ? null : item.envelope();
        if (envelope) envelopes.set(item.id, envelope);
        if (envelope) mended.push(parkedId(one, item.id));
        // One that cannot be mapped stays new, and so gives its event once the mapping or the item is mended.
        if (envelope || isFirst || !item.hasIdentity) found.add(item.id);
        if (isFirst || !item.failure || !canPark) continue;
        const kept = item.value === undefined ? {} : { item: item.value, payload: aroundItems() };
        parked.push(parkedArrival(one, { ...arrival, id: item.id, ...kept }, item.failure));
      }
    }
    await markSeen(tx, [...found]);
    await sendAllToRouter(tx, oldestFirst([...envelopes.values()]));
    if (parked.length > 0) await tx.parkedMessage.createMany({ data: parked, skipDuplicates: true });
    if (mended.length > 0) await tx.$executeRaw`DELETE FROM parked_messages WHERE id = ANY(${mended}::text[])`;
    const trouble = describeFailures(failures);
    const kept = mapped.every(({ items }) => items) ? writeJson(payload) : undefined;
    await tx.poll.update({ where: { id }, data: { version, baselines, trouble, reply: kept }, select: { id: true } });
    return { events: envelopes.size, trouble };
  });
}

/**
 * Under a changed mapping old items can look new, so what it finds in the last reply is recorded as seen. Gives whether
 * the new ones can now be told from the old.
 */
async function carryOver(tx: Queries, id: string, one: Polled, items: Item[]): Promise<boolean> {
  const { reply } = await tx.poll.findUniqueOrThrow({ where: { id }, select: { reply: true } });
  const earlier = reply === null ? null : itemsOf(one, receivedOf(arrivalOf(readJson(reply))), []);
  const ids = earlier?.map((item) => item.id) ?? [];
  const rows = await tx.$queryRaw<{ id: string }[]>`
    SELECT id FROM parked_messages WHERE id = ANY(${ids.map((item) => parkedId(one, item))}::text[])`;
  const parked = new Set(rows.map((row) => row.id));
  await markSeen(
    tx,
    ids.filter((item) => !parked.has(parkedId(one, item))),
  );
  if (earlier?.length === 0 || earlier?.some(({ hasIdentity }) => hasIdentity)) return true;
  // The reply has changed its form. If an identity is known, it is the same list all the same.
  return (
    (
      await seenAmong(
        tx,
        items.filter(({ hasIdentity }) => hasIdentity),
      )
    ).size > 0
  );
}

/** What a parked item keeps of its reply. With the lists, each would have all the other items too. */
function withoutLists(value: Json): Json {
  if (Array.isArray(value)) return null;
  return isJsonObject(value) ? mapValues(value, withoutLists) : value;
}

async function seenAmong(tx: Queries, items: Item[]): Promise<Set<string>> {
  const ids = items.map(({ id }) => id);
  const rows = await tx.$queryRaw<{ id: string }[]>`SELECT id FROM polled_ids WHERE id = ANY(${ids}::text[])`;
  return new Set(rows.map(({ id }) => id));
}

export async function markSeen(tx: Queries, ids: string[]): Promise<void> {
  await tx.$executeRaw`INSERT INTO polled_ids SELECT unnest(${ids.toSorted()}::text[]) ON CONFLICT DO NOTHING`;
}
