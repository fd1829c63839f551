import { listRefusals } from "../../../operations/deliveries.ts";
import type { PageQuery } from "../../../operations/paging.ts";
import { type JsonOption, printPage, say, table, when } from "../../output.ts";
import { readStore } from "../../store.ts";

export function deliveries(options: JsonOption & PageQuery & { source?: string; status?: number }): Promise<void> {
  return readStore(async (store) => {
    const page = await listRefusals(store, options);
    if (!options.json && page.counts.length > 0) {
      const rows = page.counts.map((row) => [row.source, row.status, row.count]);
      say(`${table(["source", "status", "in all"], rows)}\n`);
    }
    printPage(options, page, "No delivery has been refused.", {
      received: (one) => when(one.received_at),
      source: (one) => one.source,
      status: (one) => one.status,
      delivery: (one) => one.delivery_id,
      reason: (one) => one.reason,
    });
  });
}
