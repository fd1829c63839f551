/**
 * A restored ledger lacks the writes that were made after its backup. The tracker still has them, and their markers
 * depend on nothing but their cause, so they are looked for before anything is written.
 */
import type { Database } from "../../store/database.ts";
import type { ForgottenIssue, Restore } from "../../store/generated/client.ts";
import type { Issue } from "../sink.ts";
import { markedWrites } from "./marker.ts";

export function latestRestore(db: Database): Promise<Restore | null> {
  return db.restore.findFirst({ orderBy: { seq: "desc" } });
}

export interface Search {
  tracker: string;
  repo: string;
  /** All of our issues in the repository that were made since then. */
  issuesSince(since: Date): Promise<Issue[]>;
}

/** The issues with this marker that the ledger has lost, oldest first. A repository is searched once for each restore. */
export async function forgottenIssues(db: Database, search: Search, marker: string): Promise<ForgottenIssue[]> {
  const place = { tracker: search.tracker, repo: search.repo.toLowerCase() };
  const searched = await db.restoreSearch.findFirst({ where: place });
  const { _min, _max } = await db.restore.aggregate({
    where: { seq: { gt: searched?.restore_seq ?? 0 } },
    _min: { known_until: true },
    _max: { seq: true },
  });
  if (_min.known_until && _max.seq) {
    const data = (await search.issuesSince(_min.known_until)).flatMap(({ body, number, url, created_at }) =>
      markedWrites(body).map((id) => ({ marker: id, number, url, created_at })),
    );
    await db.forgottenIssue.createMany({ data, skipDuplicates: true });
    const done = { restore_seq: _max.seq };
    await db.restoreSearch.upsert({ where: { tracker_repo: place }, create: { ...place, ...done }, update: done });
  }
  return db.forgottenIssue.findMany({ where: { marker }, orderBy: { number: "asc" } });
}
