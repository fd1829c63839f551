/** Files, trees and commits. */
import { createHash } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { page, refuse, repoRoutes } from "./http.ts";
import type { FakeCommit, FakeIssue, FakeRepo, GitHubState } from "./state.ts";

type Files = FakeCommit["files"];

const hash = (text: string) => createHash("sha1").update(text).digest("hex");

function commitAt(repo: FakeRepo, ref = "main"): FakeCommit {
  const commit = repo.branches[ref] ?? repo.commits.find(({ sha }) => sha === ref);
  return commit ?? refuse(404, `No commit found for the ref ${ref}`);
}

/** Newest first. */
function history(repo: FakeRepo, ref?: string): FakeCommit[] {
  const reached = new Set([commitAt(repo, ref)]);
  for (const { parents } of reached) for (const parent of parents) reached.add(parent);
  return repo.commits.filter((commit) => reached.has(commit)).reverse();
}

const showCommit = ({ sha, parents }: FakeCommit) => ({ sha, parents: parents.map((one) => ({ sha: one.sha })) });

/** A file that is gone while its content appears under a new name counts as renamed. */
function differences(before: Files, after: Files) {
  const gone = Object.keys(before).filter((path) => !(path in after));
  const present = Object.keys(after)
    .filter((path) => before[path] !== after[path])
    .map((filename) => {
      if (filename in before) return { filename, status: "modified" };
      const source = gone.findIndex((path) => before[path] === after[filename]);
      if (source < 0) return { filename, status: "added" };
      return { filename, status: "renamed", previous_filename: gone.splice(source, 1)[0] };
    });
  return [...present, ...gone.map((filename) => ({ filename, status: "removed" }))];
}

/** What a pull request changes since it left `main`. */
export function filesOfPull(repo: FakeRepo, { head }: FakeIssue) {
  if (!head) return [];
  const [ours, base] = [history(repo, head), history(repo)];
  return differences(ours.find((commit) => base.includes(commit)).files, ours[0].files);
}

export function contentRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);
  const blobs = new Map<string, string>();
  const trees = new Map<string, Files>();

  function entriesOf(files: Files, recursive: boolean, prefix = ""): object[] {
    const folders: Record<string, Files> = {};
    const entries = [];
    for (const [path, content] of Object.entries(files)) {
      const [name, ...below] = path.split("/");
      if (below.length > 0) folders[name] = Object.assign(folders[name] ?? {}, { [below.join("/")]: content });
      else entries.push({ path: prefix + name, mode: "100644", type: "blob", sha: hash(content) });
    }
    for (const [name, inside] of Object.entries(folders)) {
      const sha = hash(JSON.stringify(Object.entries(inside).sort()));
      trees.set(sha, inside);
      entries.push({ path: prefix + name, mode: "040000", type: "tree", sha });
      if (recursive) entries.push(...entriesOf(inside, true, `${prefix}${name}/`));
    }
    return entries;
  }

  route("GET", "/contents/*", (repo, request) => {
    const path = request.params["*"];
    const { files } = commitAt(repo, request.query.ref);
    if (Object.keys(files).some((name) => name.startsWith(`${path}/`))) return [];
    const bytes = Buffer.from(files[path] ?? refuse());
    const sha = hash(files[path]);
    blobs.set(sha, bytes.toString("base64").replace(/.{60}/g, "$&\n"));
    const inline = bytes.length <= 1024 * 1024;
    const content = inline ? { encoding: "base64", content: blobs.get(sha) } : { encoding: "none", content: "" };
    return { type: "file", sha, size: bytes.length, ...content };
  });

  route("GET", "/git/blobs/:sha", (_repo, request) => ({
    encoding: "base64",
    content: blobs.get(request.params.sha) ?? refuse(),
  }));

  route("GET", "/git/trees/:sha", (repo, { params: { sha }, query }) => {
    const recursive = "recursive" in query;
    const entries = entriesOf(trees.get(sha) ?? commitAt(repo, sha).files, recursive);
    const tree = recursive ? entries.slice(0, state.treeLimit) : entries;
    return { sha, tree, truncated: tree.length < entries.length };
  });

  route("GET", "/commits", (repo, request, reply) => {
    if (repo.commits.length === 0) refuse(409, "Git Repository is empty.");
    return page(request, reply, history(repo, request.query.sha)).map(showCommit);
  });

  route("GET", "/compare/:range", (repo, request, reply) => {
    const [base, head] = request.params.range.split("...").map((ref) => history(repo, ref));
    const shared = new Set(base);
    const fork = head.find((commit) => shared.has(commit)) ?? refuse(404, "No common ancestor between the two.");
    const ahead = head.filter((commit) => !shared.has(commit)).reverse();
    const behind = base.length - (head.length - ahead.length);
    const isFirstPage = Number(request.query.page ?? 1) === 1;
    return {
      status: [
        ["identical", "behind"],
        ["ahead", "diverged"],
      ][Math.sign(ahead.length)][Math.sign(behind)],
      ...{ ahead_by: ahead.length, behind_by: behind, total_commits: ahead.length },
      ...{ base_commit: showCommit(base[0]), merge_base_commit: showCommit(fork) },
      commits: page(request, reply, ahead, 250).map(showCommit),
      files: isFirstPage ? differences(fork.files, head[0].files).slice(0, 300) : undefined,
    };
  });
}
