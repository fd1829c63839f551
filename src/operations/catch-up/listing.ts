/** What only a list of the owner's repositories shows, when it is compared with the last one. */
import pMap from "p-map";
import { asJson, type Queries } from "../../store/database.ts";
import type { WatchedRepository } from "../../store/generated/client.ts";
import { repositoryCreated } from "../../trackers/gitea/history/feed.ts";
import type { Owner } from "../../trackers/gitea/history/owner.ts";
import {
  type Findings,
  type Reader,
  type Rebuilt,
  type Repository,
  repository,
} from "../../trackers/gitea/history/reader.ts";
import { listReleases } from "../../trackers/gitea/history/releases.ts";
import { type Coverage, OVERLAP_MS } from "./coverage.ts";

export interface Listing {
  reader: Reader;
  owner: Owner;
  coverage: Coverage;
  repositories: Repository[];
  known: WatchedRepository[];
  /** When `known` was listed. Zero the first time. */
  listedAt: number;
  /** A promotion changes no count, so it takes a request for each repository whose newest release is a pre-release. */
  checkPrereleases: boolean;
}

export interface Comparison {
  /** Releases from before the first contact, as deliveries of their edits. */
  oldReleases: Rebuilt[];
  save(tx: Queries): Promise<void>;
}

const REQUESTS_AT_ONCE = 4;

export async function compareListing(listing: Listing, findings: Findings): Promise<Comparison> {
  const { reader, owner, coverage, listedAt } = listing;
  const known = new Map(listing.known.map((row) => [Number(row.id), row]));
  const oldReleases: Rebuilt[] = [];
  const changed: WatchedRepository[] = [];

  async function compare(repo: Repository): Promise<void> {
    const was = known.get(repo.id);
    const createdAt = Date.parse(repo.created_at);
    // One that was transferred or imported brings a past with it.
    const newFrom = Math.max(coverage.firstOf(repo.full_name), listedAt - OVERLAP_MS);
    if (!was && coverage.isWhole && createdAt >= newFrom) findings.rebuilt.push(repositoryCreated(repo, null));

    const row = {
      releases: [],
      prerelease: false,
      ...was,
      id: BigInt(repo.id),
      owner: owner.name,
      summary: summaryOf(repo),
      release_count: repo.release_counter,
    };
    const reread = repo.release_counter !== (was?.release_count ?? 0) || (was?.prerelease && listing.checkPrereleases);
    if (reread) {
      const releases = await listReleases(reader, repo);
      // The token may not read them. Once it may, they must not all be new.
      if (!was && releases.length === 0) return;
      for (const { delivery } of releases.filter(({ key }) => !was?.releases.includes(key))) {
        if (delivery.at < Math.max(was ? 0 : newFrom, createdAt)) oldReleases.push(delivery);
        else findings.rebuilt.push({ ...delivery, at: Math.max(delivery.at, listedAt) });
      }
      Object.assign(row, { releases: releases.map(({ key }) => key), prerelease: releases[0]?.prerelease ?? false });
    }
    if (reread || JSON.stringify(row.summary) !== JSON.stringify(was?.summary)) changed.push(row);
  }

  const watched = listing.repositories.filter(({ full_name }) => Number.isFinite(coverage.firstOf(full_name)));
  await pMap(watched, compare, { concurrency: REQUESTS_AT_ONCE });
  for (const { id } of listing.repositories) known.delete(id);
  // Only an owner's hook is told of a deletion.
  if (coverage.isWhole) for (const gone of known.values()) await noteGone(listing, gone, findings);

  return {
    oldReleases,
    async save(tx) {
      const ids = [...changed, ...known.values()].map(({ id }) => id);
      if (ids.length === 0) return;
      await tx.watchedRepository.deleteMany({ where: { owner: owner.name, id: { in: ids } } });
      const data = changed.map((row) => ({ ...row, summary: asJson(Object(row.summary)) }));
      await tx.watchedRepository.createMany({ data, skipDuplicates: true });
    },
  };
}

function summaryOf({
  id,
  name,
  full_name,
  html_url,
  internal,
  owner,
  ...rest
}: Repository): WatchedRepository["summary"] {
  const { login, visibility } = Object(owner);
  return {
    id,
    name,
    full_name,
    html_url,
    private: rest.private,
    internal: internal === true,
    owner: { login, visibility },
  };
}

async function noteGone(
  { reader, owner, coverage, listedAt }: Listing,
  row: WatchedRepository,
  findings: Findings,
): Promise<void> {
  // It may have been transferred, or have slipped between two pages of the list.
  if (await reader.find(repository, `/repositories/${row.id}`, {}, [403])) return;
  const summary = row.summary as Rebuilt["payload"]["repository"];
  if (owner.isAdministrator) {
    // The earliest that it can have been, so that it comes before a new repository of the same name.
    findings.rebuilt.push({
      at: listedAt,
      rank: -2,
      event: "repository",
      payload: { action: "deleted", repository: summary },
    });
  } else {
    const what =
      "The repository was deleted, or is hidden from the token now. Only an administrator's token can tell which.";
    findings.unrebuilt.push({
      repo: summary.full_name,
      from: listedAt,
      until: coverage.until,
      what,
      unless: { type: "gitea.repo.deleted" },
    });
  }
}
