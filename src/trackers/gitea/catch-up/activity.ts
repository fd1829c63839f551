/** Reads what was done in an owner's watched repositories during a round's time. */

import pMap from "p-map";
import { MINUTE } from "../../../common/duration.ts";
import { groupBy } from "../../../common/group-by.ts";
import { repoPath } from "../../http/url.ts";
import { TrackerError } from "../../sink.ts";
import type { OwnerView } from "./coverage.ts";
import { type FeedEntry, fromFeed, readFeed } from "./feed.ts";
import { fromTimeline } from "./history.ts";
import { AT_ONCE, type Findings, repository } from "./reader.ts";
import { type ChangedIssue, changedIssues } from "./timeline.ts";

export interface ActivityView extends OwnerView {
  /** The organisation's own. */
  feed: FeedEntry[];
  /** Since when each issue or feed has failed to be read, by `performance.now()`. It is kept from round to round. */
  unreadable: Map<string, number>;
}

const GIVE_UP_MS = 10 * MINUTE;

/** Also gives the names of the repositories that have an entry in a feed. */
export async function readActivity(view: ActivityView): Promise<Findings & { active: Set<string> }> {
  const { reader, owner, coverage } = view;
  const findings: Findings = { rebuilt: [], unrebuilt: [] };
  const isWatched = (name: string): boolean => coverage.fromOf(name) <= coverage.until;

  /** A repository or issue that stays unreadable is reported as a gap, so that the round can go on with the others. */
  async function orReport(repo: string, part: string, read: () => Promise<unknown>): Promise<void> {
    const key = `${repo} ${part}`;
    try {
      await read();
      view.unreadable.delete(key);
    } catch (error) {
      const since = view.unreadable.get(key) ?? performance.now();
      view.unreadable.set(key, since);
      const givesUp = performance.now() - since > GIVE_UP_MS;
      if (!(error instanceof TrackerError && (error.kind === "permanent" || givesUp))) throw error;
      const what = `${part} cannot be read: ${error.message}`;
      findings.unrebuilt.push({ repo, from: coverage.fromOf(repo), until: coverage.until, what });
    }
  }

  const feeds = groupBy(view.feed, ({ repo }) => repo.full_name);
  const unlisted = view.repositories.filter((repo) => !owner.isMember && (repo.private || !owner.isOrganisation));
  const readOwnFeed = (name: string): Promise<void> =>
    orReport(name, "Its feed", async () =>
      feeds.set(name, await readFeed(reader, repoPath(name), coverage.fromOf(name))),
    );
  await pMap(unlisted.map(({ full_name }) => full_name).filter(isWatched), readOwnFeed, AT_ONCE);
  for (const [name, entries] of feeds) {
    if (isWatched(name))
      await orReport(name, "A release", () => fromFeed(reader, entries, coverage.fromOf(name), findings));
  }

  const repositories = new Map(
    [...view.feed.map(({ repo }) => repo), ...view.repositories].map((repo) => [repo.full_name, repo]),
  );
  async function readIssue(issue: ChangedIssue): Promise<void> {
    const name = issue.repository.full_name;
    if (!isWatched(name)) return;
    await orReport(name, `#${issue.number}`, async () => {
      const found = repositories.get(name) ?? (await reader.find(repository, repoPath(name)));
      if (!found) return;
      repositories.set(name, found);
      // An imported repository has issues from before its creation, which are not news.
      const from = Math.max(coverage.fromOf(name), Date.parse(found.created_at));
      const context = { repository: found, feed: feeds.get(name) ?? [], from };
      findings.rebuilt.push(...(await fromTimeline(reader, issue, context)));
    });
  }
  await pMap(await changedIssues(reader, owner.name, coverage.from), readIssue, AT_ONCE);

  const isInRound = (repo: string, from: number): boolean => from >= coverage.fromOf(repo) && from <= coverage.until;
  return {
    rebuilt: findings.rebuilt.filter(({ at, payload }) => isInRound(payload.repository.full_name, at)),
    unrebuilt: findings.unrebuilt.filter(({ repo, from }) => isInRound(repo, from)),
    active: new Set([...feeds].filter(([, entries]) => entries.length > 0).map(([name]) => name)),
  };
}
