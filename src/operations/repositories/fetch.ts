/**
 * Reads the definition files at the tip of a branch. They come straight out of git's objects and nothing is checked
 * out, so no link is followed and no hook, filter or submodule runs.
 */
import { mkdir, mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { expiring } from "../../common/deadline.ts";
import { HOUR, SECOND } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import type { Settings } from "../../config/settings.ts";
import { isIgnored, isMarkdown } from "../../language/files/folder.ts";
import { MAX_FILE_BYTES, TOO_LARGE } from "../../language/files/text.ts";
import type { DefinitionRepository } from "../../language/repositories.ts";
import { makeDataFolder } from "../../local-servers/private-files.ts";
import { type Git, gitFor } from "./git.ts";

export type Location = Pick<DefinitionRepository, "name" | "url" | "branch" | "folder">;

export interface CommitFiles {
  commit: string;
  /** Whether the commit has the folder at all. */
  hasFolder: boolean;
  /** By their path inside the folder: the bytes, or why they are not read. */
  files: Map<string, Uint8Array | string>;
  /** Links and submodules, which may stand for folders. */
  skipped: string[];
}

/** Runs git in the clone, with these objects' ids as its input. */
type GitWithIds = (args: string[], ids?: string[]) => Promise<Buffer>;

const MIB = 1024 * 1024;
const LIMITS = { askMs: 20 * SECOND, fetchMs: 120 * SECOND, download: 256 * MIB, files: 10_000, content: 32 * MIB };
const LINK = "120000";
const SUBMODULE = "160000";

/** The commit that the branch is at. */
export async function tipOf(settings: Settings, { url, branch }: Location, stop?: AbortSignal): Promise<string> {
  const ref = branch === null ? "HEAD" : `refs/heads/${branch}`;
  const refs = await gitFor(settings, url)(["ls-remote", "--", url, ref], { signal: timeLimit(LIMITS.askMs, stop) });
  const tip = lines(refs).find((line) => line.endsWith(`\t${ref}`));
  if (tip) return tip.slice(0, tip.indexOf("\t"));
  throw new UserError(branch === null ? "it has no default branch yet" : `it has no branch ${branch}`);
}

/** Each fetch has a folder of its own, so processes never get in each other's way and nothing grows. */
export async function fetchSnapshot(settings: Settings, location: Location, stop?: AbortSignal): Promise<CommitFiles> {
  const scratch = await scratchFolder(settings, location.name);
  const tooLarge = new AbortController();
  const watch = setInterval(async () => {
    if ((await sizeOf(join(scratch, "objects/pack"))) <= LIMITS.download) return;
    tooLarge.abort(new UserError("fetching it takes more than 256 MiB; keep the definitions in a smaller one"));
  }, 200);
  try {
    const signal = timeLimit(LIMITS.fetchMs, stop, tooLarge.signal);
    return await readSnapshot(gitFor(settings, location.url), location, scratch, signal);
  } finally {
    clearInterval(watch);
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function readSnapshot(run: Git, location: Location, scratch: string, signal: AbortSignal): Promise<CommitFiles> {
  const { url, branch, folder } = location;
  const git: GitWithIds = (args, ids = []) =>
    run([`--git-dir=${scratch}`, ...args], { signal, input: ids.map((id) => `${id}\n`).join("") });
  // One commit, and where the server allows it, at first without the content of any file.
  const shallow = ["--quiet", "--no-tags", "--filter=blob:none"];
  const clone = ["clone", "--bare", "--no-local", "--template=", "--depth=1", ...shallow];
  await run([...clone, ...(branch === null ? [] : [`--branch=${branch}`]), "--", url, scratch], { signal });
  const commit = (await git(["rev-parse", "HEAD"])).toString().trim();

  const prefix = folder && `${folder}/`;
  const tree = lines(await git(["ls-tree", "-r", "-z", commit, ...(prefix ? ["--", prefix] : [])]), "\0");
  const entries = tree.flatMap((line) => {
    const [, mode, id = "", path = ""] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(line) ?? [];
    const file = path.slice(prefix.length);
    return file.split("/").some(isIgnored) ? [] : [{ file, id, regular: mode !== LINK && mode !== SUBMODULE }];
  });
  const wanted = entries.filter(({ file }) => isMarkdown(file));
  if (wanted.length > LIMITS.files) throw new UserError(`its folder has more than ${LIMITS.files} Markdown files`);
  const ids = wanted.filter(({ regular }) => regular).map(({ id }) => id);

  if (ids.length > 0) {
    const objects = new Set(lines(await git(["rev-list", "--objects", "--missing=print", `${commit}:${folder}`])));
    const missing = [...new Set(ids)].filter((id) => objects.has(`?${id}`));
    const fetch = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", ...shallow, "--recurse-submodules=no", "--stdin"];
    if (missing.length > 0) await git([...fetch, "origin"], missing);
  }
  const blobs = await readBlobs(git, ids);
  const link = "this is a link, and links in a repository are not followed; put the file itself here";
  return {
    commit,
    hasFolder: tree.length > 0,
    files: new Map(wanted.map(({ file, id, regular }) => [file, regular ? (blobs.get(id) ?? TOO_LARGE) : link])),
    skipped: entries.filter(({ file, regular }) => !regular && !isMarkdown(file)).map(({ file }) => file),
  };
}

/** Leaves out those that are too large for a definition. */
async function readBlobs(git: GitWithIds, ids: string[]): Promise<Map<string, Uint8Array>> {
  const described = lines(await git(["cat-file", "--batch-check=%(objectsize)"], ids));
  const sizes = new Map(ids.map((id, index) => [id, Number(described[index])]));
  const sizeOfBlob = (id: string): number => sizes.get(id) ?? 0;
  const small = ids.filter((id) => sizeOfBlob(id) <= MAX_FILE_BYTES);
  if (small.reduce((sum, id) => sum + sizeOfBlob(id), 0) > LIMITS.content) {
    throw new UserError("the Markdown files in its folder are more than 32 MiB in all");
  }
  // Each is a line that describes it, its bytes, and a line feed.
  let rest = await git(["cat-file", "--batch"], small);
  const blobs = new Map<string, Uint8Array>();
  for (const id of small) {
    const start = rest.indexOf("\n") + 1;
    blobs.set(id, rest.subarray(start, start + sizeOfBlob(id)));
    rest = rest.subarray(start + sizeOfBlob(id) + 1);
  }
  return blobs;
}

function lines(output: Buffer, separator = "\n"): string[] {
  return output.toString().split(separator).filter(Boolean);
}

function timeLimit(ms: number, ...stops: (AbortSignal | undefined)[]): AbortSignal {
  return expiring(ms, new UserError(`git took more than ${ms / SECOND} seconds`), ...stops);
}

/** Also clears away what a killed process left. */
async function scratchFolder({ ACTIVITY_DATA_DIR }: Settings, name: string): Promise<string> {
  const parent = join(ACTIVITY_DATA_DIR, "repositories");
  makeDataFolder(ACTIVITY_DATA_DIR);
  await mkdir(parent, { recursive: true });
  for (const path of (await readdir(parent)).map((entry) => join(parent, entry))) {
    const changed = (await stat(path).catch(() => null))?.mtimeMs ?? Infinity;
    if (changed < Date.now() - HOUR) await rm(path, { recursive: true, force: true });
  }
  return mkdtemp(join(parent, `${name}-`));
}

/** Git makes and renames files meanwhile, so one that is not there counts as empty. */
async function sizeOf(folder: string): Promise<number> {
  const names = await readdir(folder).catch(() => []);
  const stats = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => null)));
  return stats.reduce((sum, one) => sum + (one?.size ?? 0), 0);
}
