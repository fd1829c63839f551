/** Which repositories of an owner a round reads, and from when. All times here are by the forge's clock. */
import { DAY, MINUTE, SECOND } from "../../../common/duration.ts";
import type { Database } from "../../../store/database.ts";
import type { Watch } from "../../../store/generated/client.ts";
import { addGaps } from "../../../store/watches.ts";
import type { Logger } from "../../../telemetry/log.ts";
import type { Owner } from "./owner.ts";
import type { ListedRepository, Reader } from "./reader.ts";

/** Each round reads this much of the last one's time again, since an entry can be stored some time after its own. */
export const OVERLAP_MS = MINUTE;
export const LONGEST_LOOK_BACK_MS = 30 * DAY;

export type Coverage = ReturnType<typeof coverageOf>;

/** What the parts of one round share. */
export interface OwnerView {
  /** Its name. */
  tracker: string;
  reader: Reader;
  owner: Owner;
  coverage: Coverage;
  /** Empty in a round without a listing. */
  repositories: ListedRepository[];
}

/** How far the forge's clock is ahead of ours. The Date header is cut to seconds, so a small difference says nothing. */
export function skewOf({ ahead }: ReturnType<Reader["clock"]>): number {
  return Math.abs(ahead) > 2 * SECOND ? ahead + SECOND / 2 : 0;
}

export function coverageOf(owner: string, watches: Watch[], clock: ReturnType<Reader["clock"]>, graceMs: number) {
  const skew = skewOf(clock);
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
    /** Both ends are included. */
    from: watches.reduce((least, watch) => Math.min(least, from(watch)), Infinity),
    until,
    /** How far the forge's clock is ahead of ours. */
    skew,
    /** Whether the owner as a whole is watched, and not only some of its repositories. */
    isWhole: byName.has(owner),
    /** The first second after the first contact. Infinity for a repository that is not watched. */
    firstOf: (repo: string) => earliest(repo, first),
    /** Where this round begins for the repository. */
    fromOf: (repo: string) => earliest(repo, from),
  };
}

/**
 * Corrects the start of a watch that has not been read yet: it must not be in the future. A watch that a migration made
 * starts after the last event that the earlier version stored, since a rebuilt copy of one would not be recognised.
 */
export async function withCheckedStart(db: Database, watch: Watch, log: Logger): Promise<Watch> {
  if (watch.read_until) return watch;
  const [row] = await db.$queryRaw<{ since: Date }[]>`
    UPDATE watches SET since = least(now(), CASE WHEN migrated THEN greatest(since,
      (SELECT max(restored_at) FROM restores),
      (SELECT max(least(timestamp, received_at)) FROM events
       WHERE received_at > since AND publisher = 'gitea/webhook' AND cause IS NULL
         AND type ~ '^gitea.(repo|push|branch|tag|issue|pull_request|release)')) ELSE since END)
    WHERE tracker = ${watch.tracker} AND name = ${watch.name} RETURNING since`;
  if (row && watch.migrated && (await db.restore.count({ where: { restored_at: { gt: watch.since } } })) > 0) {
    const what =
      "The database of an earlier release ends here, so its issues for later events would not be recognised.";
    await addGaps(db, watch.tracker, [{ name: watch.name, from_at: watch.since, until_at: row.since, what }], log);
  }
  return { ...watch, ...row };
}
