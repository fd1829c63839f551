/** What catch-up has to tell a person, for `doctor` and the Overview. */

import { groupBy } from "../common/group-by.ts";
import type { Queries } from "../store/database.ts";
import { ownerOf, recentGaps } from "../store/watches.ts";
import { placeName } from "../trackers/registry.ts";

/** A time in which events may have been missed. */
export interface MissedPeriod {
  /** The organisation, user or repository. Where the operator has named its tracker, that stands before it. */
  id: string;
  from: string;
  /** Null while catch-up is failing. It goes on from `from` once that is mended. */
  until: string | null;
  reason: string;
}

/** Those that still last, and then those of the last seven days, newest first. */
export async function missedPeriods(db: Queries): Promise<MissedPeriod[]> {
  const gone = await db.namedTracker.findMany({ where: { received: false } });
  const failing = await db.watch.findMany({
    where: { error: { not: null }, tracker: { notIn: gone.map(({ name }) => name) } },
    orderBy: { read_until: "asc" },
  });
  const lasting = [...groupBy(failing, ({ tracker, name }) => placeName(tracker, ownerOf(name)))].flatMap(
    ([id, [watch]]) =>
      watch
        ? {
            id,
            from: (watch.read_until ?? watch.since).toISOString(),
            until: null,
            reason: `Catch-up fails: ${watch.error}`,
          }
        : [],
  );
  const past = (await recentGaps(db)).map(({ tracker, name, from_at, until_at, what }) => ({
    id: placeName(tracker, name),
    from: from_at.toISOString(),
    until: until_at.toISOString(),
    reason: what,
  }));
  return [...lasting, ...past];
}
