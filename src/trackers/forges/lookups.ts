/** Finding issues and comments, in the plain lists: both forges' search lags behind a write. */

import type { IssueQuery, WrittenComment } from "../forge.ts";
import type { Api } from "../http/api.ts";
import { repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call, Comment, Issue, IssueRef, Lookup } from "../sink.ts";
import { sameName } from "../warnings.ts";
import { collect, type Dialect, issuePath } from "./dialect.ts";
import { newestFirst } from "./lists.ts";
import { commentReply, issueReply, repositoryReply } from "./replies.ts";

/** Allowed for on top of the lag that the forge's `Date` header shows, which a proxy may have written. */
const ISSUE_SKEW_MS = 5 * 60_000;
/** One issue gets few comments in a day, so here a wide margin costs nothing. */
const COMMENT_SKEW_MS = 24 * 3_600_000;
/** The newest of our issues are looked at whatever the clocks say. They are on the first page anyway. */
const ALWAYS_READ = 25;
/** Gitea takes about as long for each issue of a page as for a request, so a lookup among the newest asks for a short one. */
const NEWEST_FEW = 5;

export function findIssues(forge: Dialect, repo: string, author: string, lookup: Lookup): Promise<Issue[]> {
  const query: IssueQuery = { state: "all", labels: [], author, assignee: null };
  const page = lookup.depth === "newest" ? forge.api.server.shortList?.(NEWEST_FEW) : {};
  return markedAmong(newestFirst(forge, repo, query, lookup, page), lookup, forge.api);
}

/** `ours` are our own issues, newest first. It reads no more of them than the lookup needs. */
export async function markedAmong(ours: AsyncIterable<Issue>, lookup: Lookup, api: Api): Promise<Issue[]> {
  const found = new Map<number, Issue>();
  let read = 0;
  const newestOnly = lookup.depth === "newest";
  for await (const issue of ours) {
    if (issue.body.includes(lookup.marker)) found.set(issue.number, issue);
    read += 1;
    if ((lookup.depth && found.size > 0) || (newestOnly && read >= NEWEST_FEW)) break;
    const earliest = lookup.since.getTime() - api.clockLag() - ISSUE_SKEW_MS;
    if (read >= ALWAYS_READ && Date.parse(issue.created_at) < earliest) break;
  }
  return [...found.values()].sort((a, b) => a.number - b.number);
}

/** By the forge's clock, no comment that is looked for is older than this. */
export function commentsSince({ since }: Lookup, api: Api): Date {
  return new Date(Math.max(0, since.getTime() - api.clockLag() - COMMENT_SKEW_MS));
}

export async function findComments(forge: Dialect, ref: IssueRef, author: string, lookup: Lookup): Promise<Comment[]> {
  const query = { since: commentsSince(lookup, forge.api).toISOString().replace(/\.\d+/, "") };
  const found = new Map<number, Comment>();
  const request = { path: `${issuePath(ref)}/comments`, query, signal: lookup.signal };
  for await (const comment of forge.list(commentReply, request)) {
    await lookup.onProgress?.();
    if (sameName(comment.user?.login ?? "", author) && comment.body.includes(lookup.marker)) {
      found.set(comment.id, { id: comment.id, url: comment.html_url });
    }
  }
  return [...found.values()].sort((a, b) => a.id - b.id);
}

export async function listComments(forge: Dialect, ref: IssueRef, { signal }: Call): Promise<WrittenComment[]> {
  const comments = await collect(forge.list(commentReply, { path: `${issuePath(ref)}/comments`, signal }));
  return comments.map(({ user, body, created_at }) => ({ author: user?.login ?? "", body, created_at }));
}

export async function getIssue(forge: Dialect, ref: IssueRef, call: Call): Promise<Issue | null> {
  const reply = await forge.api.find(issueReply, { path: issuePath(ref), tolerate: [404, 410], signal: call.signal });
  if (reply) return forge.toIssue(ref.repo, reply);
  await requireIssues(forge.api, ref.repo, call);
  return null;
}

/** A forge also answers 404 for what we may not see. This throws unless that can be ruled out. */
export async function requireIssues(api: Api, repo: string, { signal }: Call): Promise<void> {
  await api.send({ path: `${repoPath(repo)}/issues`, query: api.server.shortList?.(1), signal });
  const repository = await api.find(repositoryReply, { path: repoPath(repo), tolerate: [403], signal });
  if (repository?.has_issues === false) {
    throw refusal(`Issues are switched off in ${repo}. Switch them on, or name another repository.`);
  }
}
