/**
 * Statements that many runs make at the same time. Each is written once, for a list, and the calls that come together
 * share it. A call that comes alone is a list of one.
 */
import { inBatches } from "../common/batches.ts";
import { memoizeWeakly } from "../common/memoize.ts";
import type { Queries } from "./database.ts";
import { Prisma } from "./generated/client.ts";

/** A statement that is slow holds up later calls for no longer than this. */
const BATCHING = { largest: 128, patienceMs: 100 };
const LINGER_MS = 20;

/**
 * Makes a function for one item from one for many. The statement begins after the call, so a read is as fresh as one
 * of its own. An item that gets no result among others is tried alone, and so is each item of a statement that fails.
 * One that `lingers` gathers more items under load, which suits it when no turn at a tracker is held meanwhile.
 */
export function together<Item, Result, Client extends Queries = Queries>(
  handle: (queries: Client, items: Item[]) => Promise<Result[]>,
  { lingers = false } = {},
): (queries: Client, item: Item) => Promise<Result> {
  const batchesOf = memoizeWeakly((queries: Client) =>
    inBatches(
      { ...BATCHING, lingerMs: lingers ? LINGER_MS : 0 },
      async (items: Item[]): Promise<(Result | Promise<Result>)[]> => {
        if (items.length === 1) return handle(queries, items);
        const results = await handle(queries, items).catch((error: unknown): Result[] => {
          if (isTransaction(queries)) throw error;
          return [];
        });
        return items.map(
          (item, index) => results[index] ?? handle(queries, [item]).then(([result]) => result as Result),
        );
      },
    ),
  );
  return async (queries, item) => batchesOf(queries)(item);
}

/** One ends with its first error, which its owner has to see. */
function isTransaction(queries: Queries): boolean {
  return !Reflect.get(queries, "$disconnect");
}

/**
 * Ends a SELECT that locks the rows of these items. Only a lone item waits for a row that somebody else holds, so a
 * shared statement is held up by nobody and cannot deadlock.
 */
export function locking(items: unknown[]): Prisma.Sql {
  return Prisma.raw(`FOR NO KEY UPDATE ${items.length > 1 ? "SKIP LOCKED" : ""}`);
}

/** Gives each id its row. Of a repeated id only the first gets it, since a row changes once in a statement. */
export function rowOfEach<Row extends { id: string }>(ids: string[], rows: Row[]): (Row | undefined)[] {
  const left = new Map(rows.map((row) => [row.id, row]));
  return ids.map((id) => {
    const row = left.get(id);
    left.delete(id);
    return row;
  });
}
