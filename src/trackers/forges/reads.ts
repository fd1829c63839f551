/** Reading repositories and files. */
import { posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import type { BoundedRead, Repository } from "../forge.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Dialect } from "./dialect.ts";
import { repositoryReply, toRepository, userReply } from "./replies.ts";

const MAX_SYMLINKS = 5;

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

export async function getRepository(
  { api }: Pick<Dialect, "api">,
  repo: string,
  { signal }: Call,
): Promise<Repository> {
  return toRepository(await api.read(repositoryReply, { path: repoPath(repo), signal }));
}

export async function listRepositories(forge: Dialect, owner: string, read: BoundedRead): Promise<Repository[]> {
  const found = new Map<string, Repository>();
  for await (const reply of forge.repositories(owner, read)) {
    if (found.set(reply.full_name, toRepository(reply)).size > read.max) {
      throw new TrackerError(
        "permanent",
        `${owner} has more than ${read.max} repositories, which is the most that can be listed.`,
      );
    }
  }
  return [...found.values()].sort((a, b) => a.full_name.localeCompare(b.full_name, "en"));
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
  const encoded = path
    .replace(/^\.?\//, "")
    .split("/")
    .map(component)
    .join("/");
  const entry = await api.find(contentsReply, {
    path: `${root}/contents/${encoded}`,
    query: { ref },
    tolerate: [404],
    signal,
  });
  if (!entry) {
    await requireCode(forge, repo, ref, read);
    return null;
  }
  if (entry.type === "symlink" && entry.target && symlinks < MAX_SYMLINKS) {
    return readFile(forge, repo, posix.join(posix.dirname(path), entry.target), ref, read, symlinks + 1);
  }
  if (entry.type !== "file") throw new TrackerError("permanent", `${path} in ${repo} is a ${entry.type}. Name a file.`);
  if (entry.size > read.max) {
    throw new TrackerError(
      "permanent",
      `${path} in ${repo} has ${entry.size} bytes, and at most ${read.max} are read. Name a smaller file.`,
    );
  }
  if (entry.size === 0 && !entry.content) return "";
  // A large file's content is left out of its entry.
  const content =
    entry.content || (await api.read(blobReply, { path: `${root}/git/blobs/${component(entry.sha)}`, signal })).content;
  return legacyHookDecode(Buffer.from(content, "base64"));
}

/** A missing ref, and code that we may not read, give the same 404 as a missing file. This throws for those. */
export async function requireCode(
  forge: Pick<Dialect, "api">,
  repo: string,
  ref: string | null,
  call: Call,
): Promise<void> {
  const query = { sha: ref, ...forge.api.server.shortList?.(1) };
  // 409 is an empty repository.
  const reply = await forge.api.send({
    path: `${repoPath(repo)}/commits`,
    query,
    tolerate: [404, 409],
    signal: call.signal,
  });
  if (reply.status !== 404) return;
  const { default_branch } = await getRepository(forge, repo, call);
  throw new TrackerError(
    "permanent",
    `${repo} has no branch, tag or commit "${ref ?? default_branch}", or our account may not read its code. Check both.`,
  );
}
