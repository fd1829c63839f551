/** Keyset pages: a page costs the same however many rows there are. */
import { UserError } from "../language/errors.ts";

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
  throw new UserError(`The limit must be a whole number from 1 to ${MAX_PAGE}.`, "invalid");
}

/** Makes a page of rows that were read with a limit of one more. */
export function pageOf<Row, Item>(
  rows: Row[],
  query: PageQuery,
  cursorOf: (row: Row) => string | bigint,
  itemOf: (row: Row) => Item,
): Page<Item> {
  const shown = rows.slice(0, limitOf(query));
  const last = shown.at(-1);
  return { items: shown.map(itemOf), next: last && rows.length > shown.length ? String(cursorOf(last)) : null };
}

/** The part of a Prisma query that reads a table newest first, by its `seq`. */
export function newestFirst<Where extends object>(
  query: PageQuery,
  where: Where,
): { where: Where & { seq?: { lt: bigint } }; orderBy: { seq: "desc" }; take: number } {
  const { cursor } = query;
  if (cursor !== undefined && !/^\d{1,18}$/.test(cursor)) {
    throw new UserError("The cursor must be the `next` of an earlier page.", "invalid");
  }
  return {
    where: cursor ? { ...where, seq: { lt: BigInt(cursor) } } : where,
    orderBy: { seq: "desc" },
    take: limitOf(query) + 1,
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
  throw new UserError(`The ${name} must be one of ${all.join(", ")}.`, "invalid");
}
