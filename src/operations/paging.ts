/** Keyset pages: a page costs the same however many rows there are. */
import { refuse } from "../common/errors.ts";

export const DEFAULT_PAGE = 100;
export const MAX_PAGE = 1000;

export interface PageQuery {
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function limitOf({ limit = DEFAULT_PAGE }: PageQuery): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= MAX_PAGE) return limit;
  refuse(`The limit must be a whole number from 1 to ${MAX_PAGE}.`);
}

/** Makes a page of rows that were read with a limit of one more, in the order of the column `sortedBy`. */
export function pageOf<Row>(rows: Row[], query: PageQuery, sortedBy: keyof Row): Page<Row> {
  const items = rows.slice(0, limitOf(query));
  const last = items.at(-1);
  return { items, next: last && rows.length > items.length ? String(last[sortedBy]) : null };
}

export function mapPage<Row, Item>({ items, next }: Page<Row>, itemOf: (row: Row) => Item): Page<Item> {
  return { items: items.map(itemOf), next };
}

/**
 * The part of a Prisma query that reads a table newest first, by its `seq`.
 *
 * `indexed` names the column that comes before `seq` in the index to use. Its value is asked for as a range, and
 * sorted by. Otherwise Postgres may go through all rows by `seq`, in the hope of meeting enough that match.
 */
export function newestFirst<Where extends object>(
  query: PageQuery,
  filter: Where,
  indexed?: keyof Where,
): { where: Where & { seq?: { lt: bigint } }; orderBy: { seq?: "desc" }[]; take: number } {
  const { cursor } = query;
  if (cursor !== undefined && !/^\d{1,18}$/.test(cursor)) refuse("The cursor must be the `next` of an earlier page.");
  const where = cursor ? { ...filter, seq: { lt: BigInt(cursor) } } : filter;
  const take = limitOf(query) + 1;
  const value = indexed && filter[indexed];
  if (!indexed || typeof value !== "string") return { where, orderBy: [{ seq: "desc" }], take };
  return {
    where: { ...where, [indexed]: { gte: value, lte: value } },
    orderBy: [{ [indexed]: "desc" }, { seq: "desc" }],
    take,
  };
}

/** A filter's value, which must be one of those that can occur: a typing mistake must not look like "none". */
export function oneOf<Value extends string>(
  name: string,
  value: string | undefined,
  all: readonly Value[],
): Value | undefined {
  const found = all.find((each) => each === value?.toLowerCase().replace(/[ -]/g, "_"));
  if (value === undefined || found) return found;
  refuse(`The ${name} must be one of ${all.join(", ")}.`);
}
