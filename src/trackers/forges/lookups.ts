/** Finding issues and comments, in the plain lists: both forges' search lags behind a write. */
import type { BoundedRead, IssueQuery } from "../forge.ts";
import type { Api } from "../http/api.ts";
import { repoPath } from "../http/url.ts";
import { missingFrom, sameName } from "../losses.ts";
import { type Call, type Comment, type Issue, type IssueRef, type Lookup, TrackerError } from "../sink.ts";
import { type Dialect, issuePath } from "./dialect.ts";
import { commentReply, issueReply, repositoryReply } from "./replies.ts";

/** Allowed for on top of the lag that the forge's `Date` header shows, which a proxy may have written. */
const ISSUE_SKEW_MS = 5 * 60_000;
/** One issue gets few comments in a day, so here a wide margin costs nothing. */
const COMMENT_SKEW_MS = 24 * 3_600_000;
/** The newest of our issues are looked at whatever the clocks say. They are on the first page anyway. */
const ALWAYS_READ = 25;
/** Gitea takes about as long for each issue of a page as for a request, so a glance asks for a short one. */
const GLANCE = 5;

export async function findIssues(forge: Dialect, repo: string, author: string, lookup: Lookup): Promise<Issue[]> {
  const found = new Map<number, Issue>();
  let read = 0;
  const query: IssueQuery = { state: "all", labels: [], author, assignee: null };
  const glance = lookup.depth === "glance";
  for await (const issue of newestFirst(
    forge,
    repo,
    query,
    lookup,
    glance ? forge.api.server.shortList?.(GLANCE) : {},
  )) {
    if (issue.body.includes(lookup.marker)) found.set(issue.number, issue);
    read += 1;
    if ((lookup.depth && found.size > 0) || (glance && read >= GLANCE)) break;
    const earliest = lookup.since.getTime() - forge.api.clockLag() - ISSUE_SKEW_MS;
    if (read >= ALWAYS_READ && Date.parse(issue.created_at) < earliest) break;
  }
  return [...found.values()].sort((a, b) => a.number - b.number);
}

export async function findComments(forge: Dialect, ref: IssueRef, author: string, lookup: Lookup): Promise<Comment[]> {
  const earliest = new Date(Math.max(0, lookup.since.getTime() - forge.api.clockLag() - COMMENT_SKEW_MS));
  const query = { since: earliest.toISOString().replace(/\.\d+/, "") };
  const found = new Map<number, Comment>();
  for await (const comment of forge.list(commentReply, {
    path: `${issuePath(ref)}/comments`,
    query,
    signal: lookup.signal,
  })) {
    await lookup.onProgress?.();
    if (sameName(comment.user?.login ?? "", author) && comment.body.includes(lookup.marker)) {
      found.set(comment.id, { id: comment.id, url: comment.html_url });
    }
  }
  return [...found.values()].sort((a, b) => a.id - b.id);
}

export async function listIssues(forge: Dialect, repo: string, query: IssueQuery, read: BoundedRead): Promise<Issue[]> {
  const found = new Map<number, Issue>();
  for await (const issue of newestFirst(forge, repo, query, read)) {
    if (found.set(issue.number, issue).size > read.max) {
      throw new TrackerError("permanent", `More than ${read.max} issues in ${repo} match. Narrow the query.`);
    }
  }
  return [...found.values()];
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
    throw new TrackerError(
      "permanent",
      `Issues are switched off in ${repo}. Switch them on, or name another repository.`,
    );
  }
}

/** The forge's filters only save work: it ignores some in silence, so each is applied here too. */
async function* newestFirst(
  forge: Dialect,
  repo: string,
  query: IssueQuery,
  call: Call & Pick<Lookup, "onProgress">,
  page = {},
): AsyncGenerator<Issue> {
  const request = {
    path: `${repoPath(repo)}/issues`,
    query: { ...(await forge.issueFilter(repo, query, call)), ...page },
    signal: call.signal,
  };
  for await (const reply of forge.list(issueReply, request)) {
    await call.onProgress?.();
    const issue = forge.toIssue(repo, reply);
    const matches =
      (query.state === "all" || query.state === issue.state) &&
      (query.author === null || sameName(query.author, issue.author)) &&
      (query.assignee === null || missingFrom(issue.assignees, [query.assignee]).length === 0) &&
      missingFrom(issue.labels, query.labels).length === 0;
    if (matches && !reply.pull_request) yield issue;
  }
}
