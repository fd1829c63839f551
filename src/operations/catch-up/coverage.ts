/** Which repositories of an owner a round reads, and from when. All times here are by the forge's clock. */
import { DAY, MINUTE, SECOND } from "../../language/duration.ts";
import type { Logger } from "../../log.ts";
import type { Database } from "../../store/database.ts";
import type { Watch } from "../../store/generated/client.ts";
import { addGaps } from "../../store/watches.ts";
import type { Reader } from "../../trackers/gitea/history/reader.ts";

/** Each round reads this much of the last one's time again, since an entry can be stored some time after its own. */
export const OVERLAP_MS = MINUTE;
export const LONGEST_LOOK_BACK_MS = 30 * DAY;

export interface Coverage {
  /** Both ends are included. */
  from: number;
  until: number;
  /** How far the forge's clock is ahead of ours. */
  skew: number;
  /** Whether the owner as a whole is watched, and not only some of its repositories. */
  isWhole: boolean;
  /** The first second after the first contact. Infinity for a repository that is not watched. */
  firstOf(repo: string): number;
  /** Where this round begins for the repository. */
  fromOf(repo: string): number;
}

export function coverageOf(
  owner: string,
  watches: Watch[],
  clock: ReturnType<Reader["clock"]>,
  graceMs: number,
): Coverage {
  // The Date header is cut to seconds, so a small difference says nothing.
  const skew = Math.abs(clock.ahead) > 2 * SECOND ? clock.ahead + SECOND / 2 : 0;
  const until = clock.now - graceMs;
  const first = ({ since }: Watch): number => Math.floor((since.getTime() + skew) / SECOND) * SECOND + SECOND;
  const from = (watch: Watch): number =>
    Math.max(
      first(watch),
      Math.min(watch.read_until?.getTime() ?? 0, until) - OVERLAP_MS,
      until - LONGEST_LOOK_BACK_MS,
    );
  const byName = new Map(watches.map((watch) => [watch.name, watch]));
  const earliest = (repo: string, timeOf: (watch: Watch) => number): number => {
    const name = repo.toLowerCase();
    const covering = name.startsWith(`${owner}/`) ? [byName.get(owner), byName.get(name)] : [];
    return Math.min(...covering.flatMap((watch) => (watch ? timeOf(watch) : [])));
  };
  return {
    from: watches.reduce((least, watch) => Math.min(least, from(watch)), Infinity),
    until,
    skew,
    isWhole: byName.has(owner),
    firstOf: (repo) => earliest(repo, first),
    fromOf: (repo) => earliest(repo, from),
  };
}

/**
 * Corrects the first contact of a watch that has not been read yet. It cannot lie ahead. And a release without catch-up
 * knew events by their text alone, so nothing may be rebuilt that it has stored, or had stored before a restore.
 */
export async function withCheckedStart(db: Database, watch: Watch, log: Logger): Promise<Watch> {
  if (watch.read_until) return watch;
  const [row] = await db.$queryRaw<{ since: Date }[]>`
    UPDATE watches SET since = least(now(), CASE WHEN migrated THEN greatest(since,
      (SELECT max(restored_at) FROM restores),
      (SELECT max(least(timestamp, received_at)) FROM events
       WHERE received_at > since AND publisher = 'gitea/webhook' AND cause IS NULL
         AND type ~ '^gitea.(repo|push|branch|tag|issue|pull_request|release)')) ELSE since END)
    WHERE name = ${watch.name} RETURNING since`;
  if (row && watch.migrated && (await db.restore.count({ where: { restored_at: { gt: watch.since } } })) > 0) {
    const what =
      "The database of an earlier release ends here, so its issues for later events would not be recognised.";
    await addGaps(db, [{ name: watch.name, from_at: watch.since, until_at: row.since, what }], log);
  }
  return { ...watch, ...row };
}
