/** A draft that is published on a tag that exists, and a pre-release that is promoted, show only in the list of releases. */
import * as z from "zod";
import { collect } from "../../forges/dialect.ts";
import { repoPath } from "../../http/url.ts";
import { account, type Reader, type Rebuilt, type Repository, time } from "./reader.ts";

export const release = z.looseObject({
  id: z.number(),
  tag_name: z.string(),
  draft: z.boolean(),
  prerelease: z.boolean(),
  /** When the draft was last saved, or the time of the tag's commit. */
  created_at: time,
  author: account.nullish(),
});

export interface ListedRelease {
  /** Another one once it is promoted. */
  key: string;
  prerelease: boolean;
  delivery: Rebuilt;
}

/** Those that are published, newest first. */
export async function listReleases(reader: Reader, repository: Repository): Promise<ListedRelease[]> {
  // A token that may not read them gets 403.
  const all = await collect(reader.list(release, `${repoPath(repository.full_name)}/releases`, {}, [403]));
  return all
    .filter(({ draft }) => !draft)
    .map((one) => ({
      key: `${one.id} ${one.prerelease}`,
      prerelease: one.prerelease,
      delivery: {
        at: Date.parse(one.created_at),
        rank: Number.MAX_SAFE_INTEGER,
        event: "release",
        payload: { action: "updated", release: one, repository, sender: one.author },
      },
    }));
}
