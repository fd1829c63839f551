/** Deliveries that gave no event. */
import type { RefusedDelivery } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { mapPage, newestFirst, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface RefusalItem {
  id: string;
  source: string;
  /** The HTTP status of the reply. 200 is a ping. */
  status: number;
  reason: string;
  delivery_id: string | null;
  received_at: string;
}

export interface RefusalPage extends Page<RefusalItem> {
  /** Of all there have been, also those that are no longer listed. */
  counts: { source: string; status: number; count: number }[];
}

export async function listRefusals(
  { db }: CatalogueStore,
  query: PageQuery & { source?: string; status?: number } = {},
): Promise<RefusalPage> {
  const where = { source: query.source?.toLowerCase(), status: query.status };
  const rows = await db.refusedDelivery.findMany(newestFirst(query, where));
  const counts = await db.refusalCount.findMany({ where, orderBy: [{ source: "asc" }, { status: "asc" }] });
  return {
    ...mapPage(pageOf(rows, query, "seq"), refusalItemOf),
    counts: counts.map((row) => ({ ...row, count: Number(row.count) })),
  };
}

export function refusalItemOf({ seq, received_at, ...row }: RefusedDelivery): RefusalItem {
  return { id: String(seq), ...row, received_at: received_at.toISOString() };
}
