/** Gitea takes labels by id, creates none by itself, and lets two labels have one name. */
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import pLimit, { type LimitFunction } from "p-limit";
import type { z } from "zod";
import { collect, type Pager } from "../forges/dialect.ts";
import { labelReply, repositoryReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import type { Call } from "../sink.ts";
import { sameName } from "../warnings.ts";

type Label = z.infer<typeof labelReply>;

const MAX_NAME_LENGTH = 255;

export function createLabels(api: Api, list: Pager) {
  const cache = new LRUCache<string, { labels: Label[]; inTurn: LimitFunction }>({ max: 2000 });

  /** The repository's own labels, oldest first, asked afresh. */
  async function own(repo: string, { signal }: Call): Promise<Label[]> {
    const labels = await collect(list(labelReply, { path: `${repoPath(repo)}/labels`, signal }));
    return labels.sort((a, b) => a.id - b.id);
  }

  async function inherited(repo: string, { signal }: Call): Promise<Label[]> {
    // The repository may have moved to another owner. 404 is an owner who is a user, 403 a token without the scope.
    const tolerate = [403, 404];
    const repository = await api.find(repositoryReply, { path: repoPath(repo), tolerate, signal });
    const owner = repository?.owner.login ?? repo.slice(0, repo.indexOf("/"));
    return collect(list(labelReply, { path: `/orgs/${component(owner)}/labels`, tolerate, signal }));
  }

  /** Another worker may create the same label at this moment. The oldest stays, and all agree on which that is. */
  async function create(repo: string, name: string, call: Call): Promise<Label[]> {
    const { signal } = call;
    const path = `${repoPath(repo)}/labels`;
    const color = `#${createHash("sha256").update(name.toLowerCase()).digest("hex").slice(0, 6)}`;
    const [attempt] = await Promise.allSettled([
      api.send({ method: "POST", path, body: { name, color }, tolerate: [400, 403, 404, 409, 422, 423], signal }),
    ]);
    const [oldest, ...duplicates] = (await own(repo, call)).filter((label) => sameName(label.name, name));
    for (const duplicate of duplicates.filter(({ id }) => id !== oldest?.id)) {
      await api.send({ method: "DELETE", path: `${path}/${duplicate.id}`, tolerate: [404], signal });
    }
    if (!oldest && attempt.status === "rejected") throw attempt.reason;
    return oldest ? [oldest] : [];
  }

  async function load(repo: string, names: string[], call: Call): Promise<Label[]> {
    const labels = await own(repo, call);
    if (names.some((name) => !pick(labels, name))) labels.push(...(await inherited(repo, call)));
    for (const name of names) {
      if (!pick(labels, name)) labels.push(...(await create(repo, name, call)));
    }
    return labels;
  }

  /** The ids for the names, creating the labels that are missing. One that cannot be created is left out. */
  async function ids(repo: string, wanted: string[], call: Call, { fresh = false } = {}): Promise<number[]> {
    const names = wanted.filter((name) => name.length <= MAX_NAME_LENGTH);
    const entry = cache.get(repo) ?? { labels: [], inTurn: pLimit(1) };
    cache.set(repo, entry);
    if (fresh) entry.labels = [];
    const incomplete = (): boolean => names.some((name) => !pick(entry.labels, name));
    const fill = async (): Promise<Label[]> => {
      if (incomplete()) entry.labels = await load(repo, names, call);
      return entry.labels;
    };
    const labels = incomplete() ? await entry.inTurn(fill) : entry.labels;
    return names.flatMap((name) => pick(labels, name)?.id ?? []);
  }

  return { own, ids };
}

function pick(labels: Label[], name: string): Label | undefined {
  return labels.find((label) => label.name === name) ?? labels.find((label) => sameName(label.name, name));
}
