/** What a mapping makes of a reply, item by item, so that one which cannot be mapped holds up no other. */
import { groupBy } from "../../common/group-by.ts";
import { digest, type Json } from "../../common/json.ts";
import type { EventEnvelope } from "../../language/event.ts";
import { mapItems, mappingFailure, type Received } from "../../language/events/mapping.ts";
import type { TypedMapping } from "../kind.ts";

export interface Item {
  /** That of its event. One without an identity has a digest of its value. */
  id: string;
  hasIdentity: boolean;
  /** Undefined without `for_each`. */
  value?: Json;
  /** Null when it cannot be mapped. It is made only on demand, since most items have been seen before. */
  envelope(): EventEnvelope | null;
  /** Why it cannot be mapped, once that has been tried. */
  failure?: string;
}

/** The items that `when` takes, in the reply's order. Null when `for_each` fails. Each failure is added to `failures`. */
export function itemsOf({ eventType, mapping }: TypedMapping, received: Received, failures: string[]): Item[] | null {
  function attempt<Result>(where: string, work: () => Result, item?: Item): Result | null {
    try {
      return work();
    } catch (error) {
      const failure = mappingFailure(eventType, error, where);
      failures.push(failure);
      if (item) item.failure = failure;
      return null;
    }
  }
  const mapped = attempt("", () => mapItems(eventType, mapping, received));
  return (
    mapped?.flatMap(({ item: value, isTaken, identity, envelope }, index) => {
      const where = mapping.for_each ? ` for item ${index + 1}` : "";
      // An item whose `when` fails still has an identity, and its failure matters only if it is new.
      if (isLeftOut(isTaken)) return [];
      const id = attempt(where, identity)?.id;
      if (!id) {
        const id = digest([mapping.source, eventType.type, "item", value]);
        return { id, hasIdentity: false, value, envelope: () => null, failure: failures.at(-1) };
      }
      const map = (): EventEnvelope | null => (isTaken() ? envelope() : null);
      const item: Item = { id, hasIdentity: true, value, envelope: () => attempt(where, map, item) };
      return item;
    }) ?? null
  );
}

function isLeftOut(isTaken: () => boolean): boolean {
  try {
    return !isTaken();
  } catch {
    return false;
  }
}

/**
 * The items that are not among `seen`, once each and oldest first. A list grows at the end where they are. When all are new, a feed is
 * taken to have its newest first, and any other list its oldest.
 */
export function newItems(items: Item[], seen: ReadonlySet<string>, format: string | null): Item[] {
  const places = (isSeen: boolean): number[] =>
    items.flatMap(({ id }, place) => (seen.has(id) === isSeen ? place : []));
  const mean = (numbers: number[]): number => numbers.reduce((sum, one) => sum + one, 0) / numbers.length;
  const old = places(true);
  const isNewestFirst = old.length > 0 ? mean(places(false)) < mean(old) : format === "feed";
  const fresh = items.filter(({ id }) => !seen.has(id));
  const byId = groupBy(isNewestFirst ? fresh.reverse() : fresh, ({ id }) => id);
  return [...byId.values()].flatMap((same) => same.slice(0, 1));
}

export function oldestFirst(envelopes: EventEnvelope[]): EventEnvelope[] {
  return envelopes.toSorted((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp));
}

export function describeFailures([first, ...others]: string[]): string | null {
  return first ? first + (others.length > 0 ? ` (and ${others.length} more)` : "") : null;
}
