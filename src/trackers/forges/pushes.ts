/**
 * What a push changed on its branch: the paths at which two commits' trees differ. The files of its commits would not
 * do, since those of a merge include all that the other side had gained.
 */
import pLimit from "p-limit";
import * as z from "zod";
import type { BoundedRead, Push } from "../forge.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Dialect } from "./dialect.ts";
import { getRepository } from "./reads.ts";
import { listOf } from "./replies.ts";

const MAX_COMMITS = 1000;
const MAX_TREES = 1000;
const TREES_AT_ONCE = 4;

export const commitReply = z.object({
  sha: z.string(),
  parents: listOf(z.object({ sha: z.string() }).transform(({ sha }) => sha)),
});
export type Commit = z.infer<typeof commitReply>;

const treeEntry = z.object({ path: z.string(), mode: z.string(), type: z.string(), sha: z.string() });
export type TreeEntry = z.infer<typeof treeEntry>;
export const treeReply = z.object({ tree: listOf(treeEntry), truncated: z.boolean().default(false) });

export async function changedFiles(forge: Dialect, repo: string, push: Push, read: BoundedRead): Promise<string[]> {
  const { before, after } = push;
  const wrong = [before, after].find((id) => !/^[0-9a-f]{7,64}$/i.test(id));
  if (wrong !== undefined) throw new TrackerError("permanent", `${JSON.stringify(wrong)} is not a commit id.`);

  let base: string | null = before;
  if (/^0+$/.test(before)) base = push.onDefaultBranch ? null : await branchPoint(forge, repo, after, read);
  const compared = base === null ? null : await forge.compare?.(repo, base, after, read);
  const paths = new Set(compared ?? (await compareTrees(forge, repo, base, after, read)));
  if (paths.size > read.max) throw tooLarge(repo, `${read.max} files`);
  return [...paths].sort();
}

function tooLarge(repo: string, limit: string): TrackerError {
  return new TrackerError("permanent", `The push to ${repo} is too large to list: the limit is ${limit}.`);
}

/** The newest commit of the default branch that a new branch was built on. Null when they share none. */
async function branchPoint(forge: Dialect, repo: string, head: string, call: Call): Promise<string | null> {
  const { default_branch } = await getRepository(forge, repo, call);
  const own = await commitsBetween(forge, repo, default_branch, head, call);
  if (!own) throw tooLarge(repo, `${MAX_COMMITS} commits on a new branch`);
  if (own.size === 0) {
    // It may have been merged since the push. Then the default branch's first parents lead past it, to where it began.
    const later = await commitsBetween(forge, repo, head, default_branch, call);
    const parents = new Set([...(later?.values() ?? [])].flat());
    let point = [...(later?.keys() ?? [])].find((id) => !parents.has(id));
    while (point && later?.has(point)) point = later.get(point)?.[0];
    return point ?? head;
  }
  // There are several when the branch was updated from the default one before its first push.
  const [first = null, ...others] = new Set([...own.values()].flat().filter((id) => !own.has(id)));
  let newest = first;
  for (const other of others) {
    if (newest && !(await forge.commits(repo, newest, other, call).next()).done) newest = other;
  }
  return newest;
}

/** The parents of each commit that `head` has and `base` lacks. Null when there are too many. */
async function commitsBetween(
  forge: Dialect,
  repo: string,
  base: string,
  head: string,
  call: Call,
): Promise<Map<string, string[]> | null> {
  const found = new Map<string, string[]>();
  for await (const { sha, parents } of forge.commits(repo, base, head, call)) {
    if (found.set(sha, parents).size > MAX_COMMITS) return null;
  }
  return found;
}

/** Two requests where the forge lists each tree whole. Otherwise it goes down only into the folders that differ. */
async function compareTrees(
  forge: Dialect,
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
    const [old, now] = sides.map((entries) => byPath(entries.filter(({ type }) => type !== "tree")));
    for (const [path, was, is] of pairs(old, now)) {
      if (was?.sha !== is?.sha || was?.mode !== is?.mode) paths.add(prefix + path);
    }
    if (paths.size > read.max) throw tooLarge(repo, `${read.max} files`);
  }

  async function compare(prefix: string, ids: (string | null | undefined)[]): Promise<void> {
    const whole = await Promise.all(ids.map((id) => (id ? ask(() => forge.wholeTree(repo, id, read)) : [])));
    if (whole.every((entries) => entries !== null)) return noteFiles(prefix, whole);
    const levels = await Promise.all(ids.map((id) => (id ? ask(() => forge.treeLevel(repo, id, read)) : [])));
    noteFiles(prefix, levels);
    const [old, now] = levels.map((entries) => byPath(entries.filter(({ type }) => type === "tree")));
    const differing = pairs(old, now).filter(([, was, is]) => was?.sha !== is?.sha);
    await Promise.all(differing.map(([path, was, is]) => compare(`${prefix}${path}/`, [was?.sha, is?.sha])));
  }

  await compare("", [base, head]).finally(inTurn.clearQueue);
  return [...paths];
}

type Entries = Map<string, TreeEntry>;

function byPath(entries: TreeEntry[]): Entries {
  return new Map(entries.map((entry) => [entry.path, entry]));
}

function pairs(old: Entries = new Map(), now: Entries = new Map()): [string, TreeEntry?, TreeEntry?][] {
  return [...new Set([...old.keys(), ...now.keys()])].map((path) => [path, old.get(path), now.get(path)]);
}
