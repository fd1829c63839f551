/** Work that comes together is done together: many items cost one round trip, and a lone one waits for nothing. */

interface Batching {
  largest: number;
  /** After this long, the next batch begins although the one before it is still under way. By default, never. */
  patienceMs?: number;
  /** After a batch of several items, more are on their way, and the next one waits this long for them. */
  lingerMs?: number;
}

/**
 * Handles items in the order of their arrival, one batch at a time. A batch has the items that came in one turn of the
 * event loop, or while the batch before it was under way. An item's promise gives its entry of what `handle` returns.
 */
export function inBatches<Item, Result = undefined>(
  { largest, patienceMs, lingerMs }: Batching,
  handle: (batch: Item[]) => Promise<Result[] | undefined>,
): (item: Item) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  let open: { items: Item[]; done: Promise<Result[] | undefined> } | undefined;

  function begin(): NonNullable<typeof open> {
    const items: Item[] = [];
    const turn = last.then(() => new Promise((resolve) => setImmediate(resolve)));
    const done = turn.then(() => {
      if (open?.items === items) open = undefined;
      return handle(items);
    });
    last = turn
      .then(() => endOrTimeout(done, patienceMs))
      .then(() => lingerMs && items.length > 1 && new Promise((resolve) => setTimeout(resolve, lingerMs)));
    return { items, done };
  }

  return async (item) => {
    if (!open || open.items.length === largest) open = begin();
    const index = open.items.push(item) - 1;
    return (await open.done)?.[index] as Result;
  };
}

function endOrTimeout(work: Promise<unknown>, ms: number | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = ms === undefined ? undefined : setTimeout(resolve, ms);
    const end = (): void => {
      clearTimeout(timer);
      resolve();
    };
    work.then(end, end);
  });
}
