// One backtest in a process of its own. The live heap is measured after a full collection, twenty times along the way.
import { definition } from "../lib/history.js";
import { timed } from "../lib/measure.js";
import { importSource } from "../lib/product.js";

const product = await importSource("store/database", "store/catalogue", "operations/history/backtest");
const db = product.createDatabase(process.env.DATABASE_URL);
let [heap, next] = [0, 0];

function onProgress(_definition, share) {
  if (share < next) return;
  next = share + 0.05;
  globalThis.gc();
  heap = Math.max(heap, process.memoryUsage().heapUsed);
}

const files = [{ path: "rule3.md", content: definition(3, "Look at {{ event.branch }}") }];
const since = new Date(Date.now() - 30 * 86_400_000);
const ms = await timed(() =>
  product.backtest({ db, catalogues: product.createCatalogues(db) }, { files, since, onProgress }),
);
console.log(JSON.stringify({ heap: heap / 2 ** 20, rss: process.resourceUsage().maxRSS / 1024, seconds: ms / 1000 }));
await db.$disconnect();
