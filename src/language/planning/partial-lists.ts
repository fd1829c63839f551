/**
 * A rule of which some items have failed is evaluated again by `retry`, on a list that may have changed. An item's id is
 * the digest of its value, so a corrected item has a new id, and so has one that went ahead and has changed since. This
 * tells the two apart.
 */
import { groupBy } from "../../common/group-by.ts";
import { digest, type Json } from "../../common/json.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { PartialList } from "../plan.ts";

type Item = { id: string; value: Json };

const MAX_TRAITS = 20;

/** The digests of an item's fields, or of the words of a text. */
function traitsOf(value: Json): string[] {
  const parts = typeof value === "object" && value !== null ? Object.entries(value) : String(value).split(/[\s,;]+/);
  return [...new Set(parts.slice(0, 100).map((part) => digest(part).slice(0, 12)))];
}

function byTrait(items: Item[]): Map<string, { item: Item }[]> {
  const pairs = items.flatMap((item) => traitsOf(item.value).map((trait) => ({ trait, item })));
  return groupBy(pairs, ({ trait }) => trait);
}

export function partialList(rule: string, items: Item[], failed: Set<string>, earlier?: PartialList): PartialList {
  const holders = byTrait(items);
  const ownTraits = (value: Json): string[] => traitsOf(value).filter((trait) => holders.get(trait)?.length === 1);
  return {
    rule,
    length: items.length,
    settled: [...new Set([...(earlier?.settled ?? []), ...items.flatMap(({ id }) => (failed.has(id) ? [] : id))])],
    failed: items.flatMap(({ id, value }, index) =>
      failed.has(id) ? { id, index, traits: ownTraits(value).slice(0, MAX_TRAITS) } : [],
    ),
  };
}

/** The ids of the items that have not had their turn. With `mayRepeat`, a second turn does an item no harm. */
export function itemsLeft(items: Item[], earlier: PartialList, mayRepeat: boolean): Set<string> {
  const settled = new Set(earlier.settled);
  const others = items.filter(({ id }) => !settled.has(id));
  const changed = settled.size - (items.length - others.length);
  const ids = new Set(others.map(({ id }) => id));
  if (changed === 0 || mayRepeat) return ids;

  const left = new Set(earlier.failed.flatMap(({ id }) => (ids.has(id) ? id : [])));
  const holders = byTrait(others.filter(({ id }) => !left.has(id)));
  for (const { index, traits } of earlier.failed.filter(({ id }) => !ids.has(id))) {
    const alike = traits.flatMap((trait) => (holders.get(trait)?.length === 1 ? (holders.get(trait) ?? []) : []));
    const [best] = [...groupBy(alike, ({ item }) => item.id)].sort(([, a], [, b]) => b.length - a.length);
    // An item that has only one trait may have lost it by its correction, and is then known by its place.
    const id = best?.[0] ?? (traits.length <= 1 && items.length === earlier.length ? items[index]?.id : undefined);
    if (id && ids.has(id)) left.add(id);
  }
  if (left.size < earlier.failed.length && ids.size - left.size > changed) {
    throw new ExpressionError(
      "the list has changed too much to tell the items that failed from those that went ahead; " +
        'with a "key", an item is known however it changes',
    );
  }
  return left;
}
