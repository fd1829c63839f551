/** Pushes, branches, tags, releases, and repositories that are new, renamed or transferred, from the activity feeds. */
import * as z from "zod";
import { SECOND } from "../../../common/duration.ts";
import { component, repoPath } from "../../http/url.ts";
import {
  account,
  type Findings,
  type ListedRepository,
  type Reader,
  type Rebuilt,
  release,
  repository,
  time,
} from "./reader.ts";

const feedEntry = z.object({
  id: z.number(),
  op_type: z.string(),
  user_id: z.number(),
  act_user_id: z.number(),
  act_user: account.nullable(),
  repo: repository.nullable(),
  comment_id: z.number(),
  ref_name: z.string(),
  content: z.string(),
  created: time,
});
export type FeedEntry = Omit<z.infer<typeof feedEntry>, "repo"> & { repo: ListedRepository; at: number };

/** The entry for a new branch comes at most this long before the one for its first push. */
const FIRST_PUSH_MS = 10 * SECOND;

/** `path` is an organisation's or a repository's. The feed has no `since`, and gives the newest first. */
export async function readFeed(reader: Reader, path: string, from: number): Promise<FeedEntry[]> {
  const entries = new Map<number, FeedEntry>();
  const repositories = new Map<number, ListedRepository>();
  for await (const { repo, ...entry } of reader.list(feedEntry, `${path}/activities/feeds`)) {
    const at = Date.parse(entry.created);
    if (at < from - FIRST_PUSH_MS) break;
    // In some versions a repository's feed has a copy of each entry for every watcher.
    if (!repo || (path.startsWith("/repos/") && entry.user_id !== entry.act_user_id)) continue;
    const shared = repositories.get(repo.id) ?? repo;
    repositories.set(repo.id, shared);
    entries.set(entry.id, { ...entry, at, repo: shared });
  }
  return [...entries.values()].sort((a, b) => a.id - b.id);
}

export function repositoryCreated(repository: ListedRepository, sender: FeedEntry["act_user"]): Rebuilt {
  const payload = { action: "created", repository, organization: repository.owner, sender };
  return { at: Date.parse(repository.created_at), rank: -1, event: "repository", payload };
}

/** Issues and pull requests are left to their timelines, which also have what the feed hides. */
export async function fromFeed(reader: Reader, entries: FeedEntry[], from: number, findings: Findings): Promise<void> {
  const branchesMade = new Map<string, number>();
  for (const entry of entries) {
    const { id: rank, at, op_type, ref_name, content, repo, act_user: sender } = entry;
    const ref = ref_name.replace(/^refs\/(heads|tags)\//, "");
    const isTag = ref_name.startsWith("refs/tags/") || op_type.endsWith("_tag");
    const refKey = `${repo.id} ${ref_name}`;
    const add = (event: string, fields: object): void => {
      const full =
        event === "release" || event === "repository" ? undefined : `refs/${isTag ? "tags" : "heads"}/${ref}`;
      findings.rebuilt.push({ at, rank, event, ref: full, payload: { ...fields, repository: repo, sender } });
    };
    const reportGap = (what: string, type: string, attributes: object): void => {
      findings.unrebuilt.push({ repo: repo.full_name, from: at, until: at, what, unless: { type, attributes } });
    };

    if (op_type === "create_repo") {
      findings.rebuilt.push(repositoryCreated(repo, sender));
    } else if (op_type === "rename_repo" || op_type === "transfer_repo") {
      // A transfer gives the old owner and name, and a rename only the old name.
      const [action, name] =
        op_type === "rename_repo"
          ? ["renamed", `${repo.full_name.split("/")[0]}/${content}`]
          : ["transferred", content];
      add("repository", { action, move: { id: rank, from: name } });
    } else if (op_type === "push_tag" || op_type === "mirror_sync_create" || (op_type === "commit_repo" && !content)) {
      add("create", { ref, ref_type: isTag ? "tag" : "branch", sha: readPush(content)?.HeadCommit.Sha1 ?? "" });
      branchesMade.set(refKey, at);
    } else if (["delete_branch", "delete_tag", "mirror_sync_delete"].includes(op_type)) {
      add("delete", { ref, ref_type: isTag ? "tag" : "branch" });
    } else if (!isTag && (op_type === "commit_repo" || op_type === "mirror_sync_push")) {
      const push = readPush(content);
      const isFirst = at - (branchesMade.get(refKey) ?? 0) <= FIRST_PUSH_MS;
      branchesMade.delete(refKey);
      if (push) add("push", { ...pushFields(repo, push, isFirst), ref: `refs/heads/${ref}`, pusher: sender });
      else reportGap(`A push to ${ref} cannot be read from the feed.`, "gitea.push", { branch: ref });
    } else if (op_type === "publish_release" && at >= from) {
      const found = await reader.find(release, `${repoPath(repo.full_name)}/releases/tags/${component(ref)}`);
      if (found) add("release", { action: "published", release: found });
      else reportGap(`The release ${ref} was published, and is gone again.`, "gitea.release.published", { tag: ref });
    }
  }
}

const feedCommit = z.object({
  Sha1: z.string(),
  Message: z.string(),
  AuthorName: z.string(),
  AuthorEmail: z.string(),
  Timestamp: z.string(),
});
const feedPush = z.object({
  Commits: z.array(feedCommit).nullable(),
  HeadCommit: feedCommit,
  CompareURL: z.string(),
  Len: z.number(),
});

function readPush(content: string): z.infer<typeof feedPush> | undefined {
  try {
    return feedPush.parse(JSON.parse(content));
  } catch {
    return undefined;
  }
}

/** The commits have no lists of files, so a rule that reads `changed_files` gets it from the forge. */
function pushFields(
  { html_url, full_name }: ListedRepository,
  push: z.infer<typeof feedPush>,
  isFirst: boolean,
): object {
  const commit = ({ Sha1, Message, AuthorName, AuthorEmail, Timestamp }: z.infer<typeof feedCommit>): object => ({
    id: Sha1,
    message: Message,
    url: `${html_url}/commit/${Sha1}`,
    author: { name: AuthorName, email: AuthorEmail },
    timestamp: Timestamp,
  });
  const after = push.HeadCommit.Sha1;
  // For a new branch, the address compares with the commit that it started from.
  const base = isFirst ? undefined : /\/compare\/([0-9a-f]{40,})\.\.\./.exec(push.CompareURL)?.[1];
  return {
    before: base ?? "0".repeat(after.length),
    after,
    compare_url: html_url.slice(0, -full_name.length) + push.CompareURL,
    commits: push.Commits?.map(commit) ?? [],
    total_commits: push.Len,
    head_commit: commit(push.HeadCommit),
  };
}
