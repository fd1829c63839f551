/**
 * What a push changed on its branch: the paths at which two commits' trees differ. The files of its commits would not
 * do, since those of a merge include all that the other side had gained.
 */

import pLimit from "p-limit";
import * as z from "zod";
import type { BoundedRead, Forge, Push } from "../forge.ts";
import { refusal } from "../refusals.ts";
import type { Call, TrackerError } from "../sink.ts";
import type { GitDialect } from "./dialect.ts";
import { listReply } from "./replies.ts";

const MAX_COMMITS = 1000;
const MAX_TREES = 1000;
const TREES_AT_ONCE = 4;

export const commitReply = z.object({
  sha: z.string(),
  parents: listReply(z.object({ sha: z.string() }).transform(({ sha }) => sha)),
});
export type Commit = z.infer<typeof commitReply>;

const treeEntry = z.object({ path: z.string(), mode: z.string(), type: z.string(), sha: z.string() });
export type TreeEntry = z.infer<typeof treeEntry>;
export const treeReply = z.object({ tree: listReply(treeEntry), truncated: z.boolean().default(false) });

export async function changedFiles(
  forge: GitDialect & Pick<Forge, "getRepository">,
  repo: string,
  push: Push,
  read: BoundedRead,
): Promise<string[]> {
  const { before, after } = push;
  requireCommitIds(before, after);
  if (!/^0+$/.test(before)) return filesBetween(forge, repo, before, after, read);
  if (push.onDefaultBranch) return filesBetween(forge, repo, null, after, read);
  return filesOfBranch(forge, repo, (await forge.getRepository(repo, read)).default_branch, after, read);
}

/** What the commit `head` changes since it left `trunk`, which is a branch or a commit. */
export async function filesOfBranch(
  forge: GitDialect,
  repo: string,
  trunk: string,
  head: string,
  read: BoundedRead,
): Promise<string[]> {
  requireCommitIds(head);
  return filesBetween(forge, repo, await branchPoint(forge, repo, trunk, head, read), head, read);
}

function requireCommitIds(...ids: string[]): void {
  const wrong = ids.find((id) => !/^[0-9a-f]{7,64}$/i.test(id));
  if (wrong !== undefined) throw refusal(`${JSON.stringify(wrong)} is not a commit id.`);
}

async function filesBetween(
  forge: GitDialect,
  repo: string,
  base: string | null,
  after: string,
  read: BoundedRead,
): Promise<string[]> {
  const compared = base === null ? null : await forge.compare?.(repo, base, after, read);
  const paths = new Set(compared ?? (await compareTrees(forge, repo, base, after, read)));
  if (paths.size > read.max) throw tooLarge(repo, `${read.max} files`);
  return [...paths].sort();
}

function tooLarge(repo: string, limit: string): TrackerError {
  return refusal(`The change to ${repo} is too large to list: the limit is ${limit}.`);
}

/** The newest commit of `trunk` that a branch was built on. Null when they share none. */
async function branchPoint(
  forge: GitDialect,
  repo: string,
  trunk: string,
  head: string,
  call: Call,
): Promise<string | null> {
  /** The parents of each commit that `tip` has and `base` lacks. Null when there are too many. */
  async function commitsBetween(base: string, tip: string): Promise<Map<string, string[]> | null> {
    const found = new Map<string, string[]>();
    for await (const { sha, parents } of forge.commits(repo, base, tip, call)) {
      if (found.set(sha, parents).size > MAX_COMMITS) return null;
    }
    return found;
  }

  const own = await commitsBetween(trunk, head);
  if (!own) throw tooLarge(repo, `${MAX_COMMITS} commits on a new branch`);
  if (own.size === 0) {
    // It may have been merged since the push. Then the trunk's first parents lead past it, to where it began.
    const later = await commitsBetween(head, trunk);
    const parents = new Set([...(later?.values() ?? [])].flat());
    let point = [...(later?.keys() ?? [])].find((id) => !parents.has(id));
    while (point && later?.has(point)) point = later.get(point)?.[0];
    return point ?? head;
  }
  // There are several when the branch was updated from the trunk before its first push.
  const [first = null, ...others] = new Set([...own.values()].flat().filter((id) => !own.has(id)));
  let newest = first;
  for (const other of others) {
    if (newest && !(await forge.commits(repo, newest, other, call).next()).done) newest = other;
  }
  return newest;
}

/** Two requests where the forge lists each tree whole. Otherwise it goes down only into the folders that differ. */
async function compareTrees(
  forge: GitDialect,
  repo: string,
  base: string | null,
  head: string,
  read: BoundedRead,
): Promise<string[]> {
  const paths = new Set<string>();
  const inTurn = pLimit(TREES_AT_ONCE);
  let asked = 0;

  function ask<Entries>(list: () => Promise<Entries>): Promise<Entries> {
    return inTurn(() => {
      if (++asked > MAX_TREES) throw tooLarge(repo, `${MAX_TREES} listings of folders`);
      return list();
    });
  }

  function noteFiles(prefix: string, sides: TreeEntry[][]): void {
    for (const [path, was, is] of pairs(sides, ({ type }) => type !== "tree")) {
      if (was?.sha !== is?.sha || was?.mode !== is?.mode) paths.add(prefix + path);
    }
    if (paths.size > read.max) throw tooLarge(repo, `${read.max} files`);
  }

  async function compare(prefix: string, ids: (string | null | undefined)[]): Promise<void> {
    const whole = await Promise.all(ids.map((id) => (id ? ask(() => forge.wholeTree(repo, id, read)) : [])));
    if (whole.every((entries) => entries !== null)) return noteFiles(prefix, whole);
    const { treeLevel } = forge;
    if (!treeLevel) throw tooLarge(repo, "the files that one reply lists");
    const levels = await Promise.all(ids.map((id) => (id ? ask(() => treeLevel(repo, id, read)) : [])));
    noteFiles(prefix, levels);
    const differing = pairs(levels, ({ type }) => type === "tree").filter(([, was, is]) => was?.sha !== is?.sha);
    await Promise.all(differing.map(([path, was, is]) => compare(`${prefix}${path}/`, [was?.sha, is?.sha])));
  }

  await compare("", [base, head]).finally(inTurn.clearQueue);
  return [...paths];
}

/** Each path of the wanted entries, with its entry on the old side and on the new. */
function pairs(sides: TreeEntry[][], isWanted: (entry: TreeEntry) => boolean): [string, TreeEntry?, TreeEntry?][] {
  const maps = sides.map((entries) => new Map(entries.filter(isWanted).map((entry) => [entry.path, entry])));
  const [old, now] = maps;
  return [...new Set(maps.flatMap((map) => [...map.keys()]))].map((path) => [path, old?.get(path), now?.get(path)]);
}
