/** A step for one item of a list carries only that item's repository, unless its rule also reads the list elsewhere. */
import { digest, type Json } from "../../common/json.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import type { ActivityDefinition, Rule } from "../definition.ts";
import type { ContextRequest } from "../plan.ts";
import { readsSource, templatesOf } from "../planning/rule-reads.ts";
import type { Read } from "./reads.ts";

export type PrivateItem = { item: Json; read: Read };

const byDigest = memoizeWeakly((items: PrivateItem[]) => new Map(items.map(({ item, read }) => [digest(item), read])));

/**
 * Gives a function that says what a step has read through one of its requests, if that is no more than the step's item.
 * That holds when only `for_each` reads the request's list, and has passed on a private item of a list unchanged.
 */
export function ownItemReader(
  definition: ActivityDefinition,
  privateItemsOf: (request: ContextRequest) => PrivateItem[],
): (step: { rule: string; item: string; requests?: ContextRequest[] }, request: ContextRequest) => Read | undefined {
  const outsideList = memoizeWeakly((rule: Rule) => templatesOf(rule, definition).rest);
  return ({ rule: id, item, requests = [] }, request) => {
    const rule = definition.rules.find((one) => one.id === id);
    if (!rule || readsSource(outsideList(rule), request.name)) return undefined;
    return requests.map((one) => byDigest(privateItemsOf(one)).get(item)).find(Boolean);
  };
}
