/**
 * Handles items in the order of their arrival, one batch at a time. An item that finds no batch under way waits for
 * nothing, and those that come meanwhile share the next one. An item's promise gives the outcome of its batch.
 */
export function inBatches<Item>(
  largest: number,
  handle: (batch: Item[]) => Promise<void>,
): (item: Item) => Promise<void> {
  let last: Promise<unknown> = Promise.resolve();
  let open: { items: Item[]; done: Promise<void> } | undefined;

  return (item) => {
    if (!open || open.items.length === largest) {
      const items: Item[] = [];
      const done = last.then(() => {
        if (open?.items === items) open = undefined;
        return handle(items);
      });
      last = done.catch(() => {});
      open = { items, done };
    }
    open.items.push(item);
    return open.done;
  };
}
