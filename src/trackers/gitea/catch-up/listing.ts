/** What only a list of the owner's repositories shows, when it is compared with the last one. */

import pMap from "p-map";
import { asJson, type Queries } from "../../../store/database.ts";
import type { WatchedRepository } from "../../../store/generated/client.ts";
import { collect } from "../../forges/dialect.ts";
import { repoPath } from "../../http/url.ts";
import { OVERLAP_MS, type OwnerView } from "./coverage.ts";
import { repositoryCreated } from "./feed.ts";
import { AT_ONCE, type Findings, type ListedRepository, type Rebuilt, release, repository } from "./reader.ts";

interface Listing extends OwnerView {
  known: WatchedRepository[];
  /** When `known` was listed. Zero the first time. */
  listedAt: number;
  /** A promotion changes no count, so it takes a request for each repository whose newest release is a pre-release. */
  checkPrereleases: boolean;
}

export async function compareListing(listing: Listing, findings: Findings) {
  const { tracker, reader, owner, coverage, listedAt } = listing;
  const known = new Map(listing.known.map((row) => [Number(row.id), row]));
  /** Releases from before the first contact, as deliveries of their edits. */
  const oldReleases: Rebuilt[] = [];
  const changed: WatchedRepository[] = [];

  async function compare(repo: ListedRepository): Promise<void> {
    const was = known.get(repo.id);
    const createdAt = Date.parse(repo.created_at);
    // A repository that was transferred or imported has older releases, which are not news.
    const newFrom = Math.max(coverage.firstOf(repo.full_name), listedAt - OVERLAP_MS);
    if (!was && coverage.isWhole && createdAt >= newFrom) findings.rebuilt.push(repositoryCreated(repo, null));

    const row = {
      releases: [],
      prerelease: false,
      ...was,
      id: BigInt(repo.id),
      tracker,
      owner: owner.name,
      summary: summaryOf(repo),
      release_count: repo.release_counter,
    };
    const reread = repo.release_counter !== (was?.release_count ?? 0) || (was?.prerelease && listing.checkPrereleases);
    if (reread) {
      // Only this list shows a draft that is published on a tag that exists, and a pre-release that is promoted.
      const all = await collect(reader.list(release, `${repoPath(repo.full_name)}/releases`, {}, [403]));
      const releases = all.filter(({ draft }) => !draft);
      // The token may lack the right to read releases. Storing none would make them all seem new once it has it.
      if (!was && releases.length === 0) return;
      const keyOf = ({ id, prerelease }: (typeof all)[number]): string => `${id} ${prerelease}`;
      for (const one of releases.filter((listed) => !was?.releases.includes(keyOf(listed)))) {
        const payload = { action: "updated", release: one, repository: repo, sender: one.author };
        const delivery = { at: Date.parse(one.created_at), rank: Number.MAX_SAFE_INTEGER, event: "release", payload };
        if (delivery.at < Math.max(was ? 0 : newFrom, createdAt)) oldReleases.push(delivery);
        else findings.rebuilt.push({ ...delivery, at: Math.max(delivery.at, listedAt) });
      }
      Object.assign(row, { releases: releases.map(keyOf), prerelease: releases[0]?.prerelease ?? false });
    }
    if (reread || JSON.stringify(row.summary) !== JSON.stringify(was?.summary)) changed.push(row);
  }

  const watched = listing.repositories.filter(({ full_name }) => Number.isFinite(coverage.firstOf(full_name)));
  await pMap(watched, compare, AT_ONCE);
  for (const { id } of listing.repositories) known.delete(id);
  // Only an owner's hook is told of a deletion.
  if (coverage.isWhole) for (const gone of known.values()) await noteGone(listing, gone, findings);

  return {
    oldReleases,
    async save(tx: Queries): Promise<void> {
      const ids = [...changed, ...known.values()].map(({ id }) => id);
      if (ids.length === 0) return;
      await tx.watchedRepository.deleteMany({ where: { tracker, owner: owner.name, id: { in: ids } } });
      const data = changed.map((row) => ({ ...row, summary: asJson(Object(row.summary)) }));
      await tx.watchedRepository.createMany({ data, skipDuplicates: true });
    },
  };
}

function summaryOf(repo: ListedRepository): WatchedRepository["summary"] {
  const { id, name, full_name, html_url, internal } = repo;
  const { login, visibility } = Object(repo.owner);
  const owner = { login, visibility };
  return { id, name, full_name, html_url, private: repo.private, internal: internal === true, owner };
}

async function noteGone(listing: Listing, row: WatchedRepository, findings: Findings): Promise<void> {
  const { reader, owner, coverage, listedAt } = listing;
  // It may have been transferred, or have slipped between two pages of the list.
  if (await reader.find(repository, `/repositories/${row.id}`, {}, [403])) return;
  const summary = row.summary as Rebuilt["payload"]["repository"];
  if (owner.isAdministrator) {
    // The earliest that it can have been, so that it comes before a new repository of the same name.
    const payload = { action: "deleted", repository: summary };
    findings.rebuilt.push({ at: listedAt, rank: -2, event: "repository", payload });
  } else {
    const what =
      "The repository was deleted, or is hidden from the token now. Only an administrator's token can tell which.";
    const unless = { type: "gitea.repo.deleted" };
    findings.unrebuilt.push({ repo: summary.full_name, from: listedAt, until: coverage.until, what, unless });
  }
}
