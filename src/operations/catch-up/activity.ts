/** Reads what was done in an owner's watched repositories during a round's time. */
import pMap from "p-map";
import { MINUTE } from "../../language/duration.ts";
import { groupBy } from "../../language/group-by.ts";
import { type FeedEntry, fromFeed, readFeed } from "../../trackers/gitea/history/feed.ts";
import type { Owner } from "../../trackers/gitea/history/owner.ts";
import { type Findings, type Reader, type Repository, repository } from "../../trackers/gitea/history/reader.ts";
import { changedIssues, fromTimeline } from "../../trackers/gitea/history/timeline.ts";
import { repoPath } from "../../trackers/http/url.ts";
import { TrackerError } from "../../trackers/sink.ts";
import type { Coverage } from "./coverage.ts";

export interface Reading {
  reader: Reader;
  owner: Owner;
  coverage: Coverage;
  /** Empty in a round without a listing. */
  repositories: Repository[];
  /** The organisation's own. */
  feed: FeedEntry[];
  /** Since when each issue or feed has failed to be read, by `performance.now()`. It is kept from round to round. */
  unreadable: Map<string, number>;
}

const REQUESTS_AT_ONCE = 4;
const GIVE_UP_MS = 10 * MINUTE;

/** Also gives the names of the repositories that have an entry in a feed. */
export async function readActivity(reading: Reading): Promise<Findings & { active: Set<string> }> {
  const { reader, owner, coverage } = reading;
  const findings: Findings = { rebuilt: [], unrebuilt: [] };
  const isWatched = (name: string): boolean => coverage.fromOf(name) <= coverage.until;

  /** One repository or issue that cannot be read holds up no other for good. */
  async function orReport(repo: string, what: string, read: () => Promise<unknown>): Promise<void> {
    const key = `${repo} ${what}`;
    await read().then(
      () => reading.unreadable.delete(key),
      (error: unknown) => {
        const since = reading.unreadable.get(key) ?? performance.now();
        reading.unreadable.set(key, since);
        const givesUp = performance.now() - since > GIVE_UP_MS;
        if (!(error instanceof TrackerError && (error.kind === "permanent" || givesUp))) throw error;
        findings.unrebuilt.push({
          repo,
          from: coverage.fromOf(repo),
          until: coverage.until,
          what: `${what} cannot be read: ${error.message}`,
        });
      },
    );
  }

  const feeds = groupBy(reading.feed, ({ repo }) => repo.full_name);
  const unlisted = reading.repositories.filter((repo) => !owner.isMember && (repo.private || !owner.isOrganisation));
  await pMap(
    unlisted.map(({ full_name }) => full_name).filter(isWatched),
    (name) =>
      orReport(name, "Its feed", async () =>
        feeds.set(name, await readFeed(reader, repoPath(name), coverage.fromOf(name))),
      ),
    { concurrency: REQUESTS_AT_ONCE },
  );
  for (const [name, entries] of feeds) {
    if (isWatched(name))
      await orReport(name, "A release", () => fromFeed(reader, entries, coverage.fromOf(name), findings));
  }

  const repositories = new Map(
    [...reading.feed.map(({ repo }) => repo), ...reading.repositories].map((repo) => [repo.full_name, repo]),
  );
  const issues = (await changedIssues(reader, owner.name, coverage.from)).filter((issue) =>
    isWatched(issue.repository.full_name),
  );
  await pMap(
    issues,
    (issue) => {
      const name = issue.repository.full_name;
      return orReport(name, `#${issue.number}`, async () => {
        const found = repositories.get(name) ?? (await reader.find(repository, repoPath(name)));
        if (!found) return;
        repositories.set(name, found);
        // An imported repository brings a past with it.
        const from = Math.max(coverage.fromOf(name), Date.parse(found.created_at));
        findings.rebuilt.push(
          ...(await fromTimeline(reader, issue, { repository: found, feed: feeds.get(name) ?? [], from })),
        );
      });
    },
    { concurrency: REQUESTS_AT_ONCE },
  );

  const isInRound = (repo: string, from: number): boolean => from >= coverage.fromOf(repo) && from <= coverage.until;
  return {
    rebuilt: findings.rebuilt.filter(({ at, payload }) => isInRound(payload.repository.full_name, at)),
    unrebuilt: findings.unrebuilt.filter(({ repo, from }) => isInRound(repo, from)),
    active: new Set([...feeds].filter(([, entries]) => entries.length > 0).map(([name]) => name)),
  };
}
