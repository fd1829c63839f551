/** Reading files, and what a push or a merge request has changed. */
import { posix } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import type { BoundedRead, Forge } from "../forge.ts";
import type { GitDialect } from "../forges/dialect.ts";
import { changedFiles, filesOfBranch, type TreeEntry } from "../forges/pushes.ts";
import { listReply } from "../forges/replies.ts";
import { complaint } from "../http/failures.ts";
import { pages } from "../http/pages.ts";
import { component } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import { type GitLabApi, mergeRequestPath, projectPath } from "./api.ts";
import { readProject } from "./projects.ts";
import { issueReply } from "./replies.ts";

/** Older versions answer a larger page with 500. */
const DIFFS_PER_PAGE = 30;
const MAX_SYMLINKS = 5;
const SYMLINK_MODE = "120000";
/** GitLab gives a link's target as if it were the file's text. Only a text that could be a path is looked into. */
const MAY_BE_TARGET = /^[^\s]{1,1024}$/;

const fileReply = z.object({ size: z.number(), content: z.string() });
const entryReply = z
  .object({ id: z.string(), path: z.string(), mode: z.string(), type: z.string() })
  .transform(({ id, ...entry }): TreeEntry => ({ ...entry, sha: id }));
const commitReply = z
  .object({ id: z.string(), parent_ids: listReply(z.string()) })
  .transform(({ id, parent_ids }) => ({ sha: id, parents: parent_ids }));
const diffReply = z.object({ old_path: z.string(), new_path: z.string() }).transform(Object.values<string>);
/** `compare_timeout` also says that the list was cut at GitLab's limits. */
const comparisonReply = z.object({ diffs: listReply(diffReply), compare_timeout: z.boolean().default(false) });

export function gitlabCode(
  api: GitLabApi,
  getRepository: Forge["getRepository"],
): Pick<Forge, "readFile" | "changedFiles" | "pullFiles"> {
  const at = (repo: string, rest: string): string => `${projectPath(repo)}/repository/${rest}`;

  /** Empty where there is no such folder. */
  function folder(repo: string, path: string, ref: string | null, { signal }: Call): AsyncGenerator<TreeEntry> {
    const query = { path: path === "." ? null : path, ref };
    return api.list(entryReply, { path: at(repo, "tree"), query, tolerate: [404], signal });
  }

  async function isSymlink(repo: string, path: string, ref: string | null, call: Call): Promise<boolean> {
    for await (const entry of folder(repo, posix.dirname(path), ref, call)) {
      if (entry.path === path) return entry.mode === SYMLINK_MODE;
    }
    return false;
  }

  async function readFile(
    repo: string,
    given: string,
    ref: string | null,
    read: BoundedRead,
    links = 0,
  ): Promise<string | null> {
    const path = given.replace(/^\.?\//, "");
    const encoded = path.split("/").map(component).join("%2F");
    const request = {
      path: at(repo, `files/${encoded}`),
      query: { ref: ref ?? "HEAD" },
      tolerate: [404],
      signal: read.signal,
    };
    const reply = await api.send(request);
    if (/File Not Found/i.test(reply.status === 404 ? complaint(reply) : "")) {
      if ((await folder(repo, path, ref, read).next()).done) return null;
      throw refusal(`${path} in ${repo} is a folder. Name a file.`);
    }
    if (reply.status === 404) {
      const { empty_repo, default_branch } = await readProject(api, repo, read);
      if (empty_repo) return null;
      throw refusal(`${repo} has no branch, tag or commit "${ref ?? default_branch}".`);
    }
    const { size, content } = api.parse(fileReply, request, reply);
    const text = legacyHookDecode(Buffer.from(content, "base64"));
    if (MAY_BE_TARGET.test(text) && (await isSymlink(repo, path, ref, read))) {
      if (links >= MAX_SYMLINKS) throw refusal(`${path} in ${repo} is a symlink. Name a file.`);
      return readFile(repo, posix.join(posix.dirname(path), text), ref, read, links + 1);
    }
    if (size <= read.max) return text;
    throw refusal(`${path} in ${repo} has ${size} bytes, and at most ${read.max} are read. Name a smaller file.`);
  }

  const git: GitDialect = {
    commits: (repo, base, head, { signal }) =>
      api.list(commitReply, { path: at(repo, "commits"), query: { ref_name: `${base}..${head}` }, signal }),

    async compare(repo, from, to, { signal }) {
      const query = { from, to, straight: "true" };
      const { diffs, compare_timeout } = await api.read(comparisonReply, { path: at(repo, "compare"), query, signal });
      return compare_timeout ? null : diffs.flat();
    },

    wholeTree(repo, ref, { signal }) {
      const query = { ref, recursive: "true", pagination: "none" };
      return api.read(z.array(entryReply), { path: at(repo, "tree"), query, signal });
    },
  };

  return {
    readFile,
    changedFiles: (...args) => changedFiles({ ...git, getRepository }, ...args),

    async pullFiles(ref, head, read) {
      const { signal } = read;
      const { changes_count, target_branch, diff_refs } = await api.read(issueReply, {
        path: mergeRequestPath(ref),
        signal,
      });
      // GitLab works the list out a while after a push, and cuts it at its limits.
      if (!/^\d+$/.test(changes_count ?? "") || (head && diff_refs?.head_sha !== head)) {
        return filesOfBranch(git, ref.repo, target_branch, head || (diff_refs?.head_sha ?? ""), read);
      }
      const paths = new Set<string>();
      const request = { path: `${mergeRequestPath(ref)}/diffs`, signal };
      for await (const diffs of pages(api, z.array(diffReply), request, DIFFS_PER_PAGE)) {
        for (const name of diffs.flat()) paths.add(name);
        if (paths.size > read.max) throw refusal(`${ref.repo}!${ref.number} changes more than ${read.max} files.`);
      }
      return [...paths].sort();
    },
  };
}
