/** Reading repositories, their files, and what a user may do in them. */

import { posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import pLimit from "p-limit";
import * as z from "zod";
import type { BoundedRead, Permission, Repository } from "../forge.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import type { Dialect } from "./dialect.ts";
import { type RepositoryReply, repositoryReply, toRepository, userReply } from "./replies.ts";

const PERMISSIONS: Record<string, Permission> = { read: "read", write: "write", admin: "admin", owner: "admin" };
const MAX_SYMLINKS = 5;
/** So few repositories are asked for by name, without a look at their owner's list. */
const FEW_REPOSITORIES = 20;
/** How many repositories a page of that list is taken to hold. */
const PAGE_SIZE = 50;
const REPOSITORIES_AT_ONCE = 4;

const blobReply = z.object({ encoding: z.literal("base64"), content: z.string() });
const entryReply = z.object({
  type: z.string(),
  sha: z.string().default(""),
  size: z.number().default(0),
  content: z.string().nullish(),
  target: z.string().nullish(),
});
const contentsReply = z.union([entryReply, z.array(z.unknown()).transform(() => entryReply.parse({ type: "folder" }))]);

/** The login of the token's user. */
export async function fetchUser(api: Api, { signal }: Call): Promise<string> {
  return (await api.read(userReply, { path: "/user", signal })).login;
}

export async function getRepository(api: Api, repo: string, { signal }: Call): Promise<Repository> {
  return toRepository(await api.read(repositoryReply, { path: repoPath(repo), signal }));
}

export async function listRepositories(forge: Dialect, owner: string, read: BoundedRead): Promise<Repository[]> {
  const found = new Map<string, Repository>();
  for await (const reply of forge.repositories(owner, read)) {
    const topics = reply.topics === undefined ? await forge.topicsOf?.(reply.full_name, read) : reply.topics;
    if (found.set(reply.full_name, toRepository({ ...reply, topics })).size > read.max) {
      throw refusal(`${owner} has more than ${read.max} repositories, which is the most that can be listed.`);
    }
  }
  return [...found.values()].sort((a, b) => a.full_name.localeCompare(b.full_name, "en"));
}

/**
 * Some of an owner's repositories, without those that are gone. The owner's list is read for as long as that has taken
 * fewer requests than asking for the rest would, so this never takes more than two requests for each name.
 */
export async function repositoriesNamed(
  forge: Dialect,
  owner: string,
  names: ReadonlySet<string>,
  { signal }: Call,
): Promise<Map<string, RepositoryReply>> {
  const found = new Map<string, RepositoryReply>();
  if (names.size > FEW_REPOSITORIES) {
    let listed = 0;
    for await (const reply of forge.repositories(owner, { signal })) {
      if (names.has(reply.full_name)) found.set(reply.full_name, reply);
      if (++listed >= (names.size - found.size) * PAGE_SIZE) break;
    }
  }
  const inTurn = pLimit(REPOSITORIES_AT_ONCE);
  const rest = [...names].filter((name) => !found.has(name));
  await inTurn
    .map(rest, async (name) => {
      const reply = await forge.api.find(repositoryReply, { path: repoPath(name), tolerate: [404], signal });
      if (reply) found.set(name, reply);
    })
    .finally(inTurn.clearQueue);
  return found;
}

/** GitHub itself gives `write` for its role maintain, `read` for triage, and for a custom role the one that it builds on. */
export async function permissionOf(forge: Dialect, repo: string, user: string, call: Call): Promise<Permission> {
  const { api } = forge;
  const path = `${repoPath(repo)}/collaborators/${component(user)}/permission`;
  const request = { path, tolerate: [403, 404], signal: call.signal };
  const reply = await api.send(request);
  if (reply.status === 403) {
    throw refusal(
      `${api.server.name} does not tell our account what ${user} may do in ${repo}. docs/reference/context.md lists the right that it needs for that.`,
    );
  }
  if (reply.status === 404) {
    // This throws if it is the repository that was not found, and not the user.
    await getRepository(api, repo, call);
    return "none";
  }
  const stated = PERMISSIONS[api.parse(z.object({ permission: z.string() }), request, reply).permission] ?? "none";
  return forge.correctPermission?.(repo, user, stated, call) ?? stated;
}

export async function readFile(
  forge: Dialect,
  repo: string,
  path: string,
  ref: string | null,
  read: BoundedRead,
  symlinks = 0,
): Promise<string | null> {
  const { api } = forge;
  const { signal } = read;
  const root = repoPath(repo);
  const parts = path.replace(/^\.?\//, "").split("/");
  const request = { path: `${root}/contents/${parts.map(component).join("/")}`, query: { ref }, signal };
  const entry = await api.find(contentsReply, { ...request, tolerate: [404] });
  if (!entry) {
    await requireCode(api, repo, ref, read);
    return null;
  }
  if (entry.type === "symlink" && entry.target && symlinks < MAX_SYMLINKS) {
    return readFile(forge, repo, posix.join(posix.dirname(path), entry.target), ref, read, symlinks + 1);
  }
  if (entry.type !== "file") throw refusal(`${path} in ${repo} is a ${entry.type}. Name a file.`);
  if (entry.size > read.max) {
    throw refusal(`${path} in ${repo} has ${entry.size} bytes, and at most ${read.max} are read. Name a smaller file.`);
  }
  if (entry.size === 0 && !entry.content) return "";
  // A large file's content is left out of its entry.
  const content =
    entry.content || (await api.read(blobReply, { path: `${root}/git/blobs/${component(entry.sha)}`, signal })).content;
  return legacyHookDecode(Buffer.from(content, "base64"));
}

/** A missing ref, and code that we may not read, give the same 404 as a missing file. This throws for those. */
export async function requireCode(api: Api, repo: string, ref: string | null, { signal }: Call): Promise<void> {
  const query = { sha: ref, ...api.server.shortList?.(1) };
  // 409 is an empty repository.
  const reply = await api.send({ path: `${repoPath(repo)}/commits`, query, tolerate: [404, 409], signal });
  if (reply.status !== 404) return;
  const { default_branch } = await getRepository(api, repo, { signal });
  throw refusal(
    `${repo} has no branch, tag or commit "${ref ?? default_branch}", or our account may not read its code. Check both.`,
  );
}
