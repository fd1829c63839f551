/** Deliveries that gave no event. */
import { groupBy } from "../common/group-by.ts";
import { pick } from "../common/pick.ts";
import { NOT_TAKEN } from "../language/events/delivery.ts";
import type { RefusedDelivery } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { mapPage, newestFirst, type Page, type PageQuery, pageOf } from "./paging.ts";

export interface RefusalItem {
  id: string;
  source: string;
  /** The HTTP status of the reply. 200 is a ping. */
  status: number;
  reason: string;
  /** A ping, or an event that no event type takes. Nothing has to be mended. */
  harmless: boolean;
  /** The repository, or the issue as `acme/app#7`, that it names. With the status 401, anybody may have written that. */
  about: string | null;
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

/** For each source and status, the latest refusal that is not harmless, and how many of those are kept. Newest first. */
export async function seriousRefusals({ db }: CatalogueStore): Promise<(RefusalItem & { count: number })[]> {
  const kept = await db.refusedDelivery.findMany({ orderBy: { seq: "desc" } });
  const serious = kept.map(refusalItemOf).filter(({ harmless }) => !harmless);
  return [...groupBy(serious, ({ source, status }) => `${status} ${source}`).values()].flatMap((group) =>
    group.slice(0, 1).map((latest) => ({ ...latest, count: group.length })),
  );
}

export function refusalItemOf(row: RefusedDelivery): RefusalItem {
  return {
    id: String(row.seq),
    ...pick(row, "source", "status", "reason", "delivery_id"),
    harmless: (row.status === 200 && row.number === null) || row.reason.startsWith(NOT_TAKEN),
    about: row.repo && row.number ? `${row.repo}#${row.number}` : row.repo,
    received_at: row.received_at.toISOString(),
  };
}

/** What it is about, for people. Without a valid signature that is only a claim. */
export function describeAbout({ about, status }: RefusalItem): string | null {
  return about && (status === 401 ? `Unverified: it claims to be about ${about}.` : `It is about ${about}.`);
}
