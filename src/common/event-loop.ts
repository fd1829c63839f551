/** Long work shares the event loop with the receiver, and a forge gives a delivery only seconds. */

const SLICE_MS = 20;
const BATCH = 200;

let busySince: number | undefined;

/**
 * Await it before each piece of such work. It rests only when the event loop has had no turn for a while, and for longer
 * after a long piece, because answering a delivery takes several turns.
 */
export async function yieldToEventLoop(): Promise<void> {
  if (busySince !== undefined) {
    const busyMs = performance.now() - busySince;
    if (busyMs < SLICE_MS) return;
    await new Promise((resolve) => setTimeout(resolve, busyMs / SLICE_MS));
  }
  busySince = performance.now();
  setImmediate(() => {
    busySince = undefined;
  });
}

export async function mapYielding<Item, Result>(items: Iterable<Item>, map: (item: Item) => Result): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) {
    await yieldToEventLoop();
    results.push(map(item));
  }
  return results;
}

/** For rows to insert. Prisma prepares a statement in one go, which for thousands of documents takes seconds. */
export function* chunksOf<Item>(items: Item[], size = BATCH): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
