/** Lists of issues and pull requests, of one repository or of all that an owner has. */

import type { BoundedRead, IssueQuery, ListedIssue } from "../forge.ts";
import { repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call, Lookup } from "../sink.ts";
import { foundIn, missingFrom, sameName } from "../warnings.ts";
import type { Dialect } from "./dialect.ts";
import { detailsOf, pullReply } from "./pulls.ts";
import { repositoriesNamed } from "./reads.ts";
import { type IssueReply, issueReply, toRepository } from "./replies.ts";

export function listIssues(forge: Dialect, repo: string, query: IssueQuery, read: BoundedRead): Promise<ListedIssue[]> {
  // The list of pull requests says more about each, but only the list of issues can be narrowed by a label's name.
  const isPlainPulls = query.kind === "pull_requests" && query.labels.length === 0;
  return distinct((isPlainPulls ? pullsOf : newestFirst)(forge, repo, query, read), repo, read);
}

export async function listOwnerIssues(
  forge: Dialect,
  owner: string,
  query: IssueQuery,
  read: BoundedRead,
): Promise<ListedIssue[]> {
  async function* search(): AsyncGenerator<ListedIssue> {
    for await (const reply of forge.searchIssues(owner, query, read)) {
      const issue = toListed(forge, "", reply);
      if (sameName(issue.repo.split("/")[0] ?? "", owner) && matches(issue, query)) yield issue;
    }
  }
  const found = await distinct(search(), owner, read);
  // No search says whether a repository is private, and Gitea's also finds issues that nobody can write to any more.
  const repositories = await repositoriesNamed(forge, owner, new Set(found.map(({ repo }) => repo)), read);
  return found
    .flatMap((issue) => {
      const home = repositories.get(issue.repo);
      const isOffered = issue.is_pull_request ? home?.has_pull_requests : home?.has_issues && !home.external_tracker;
      return home && isOffered && !home.archived ? { ...issue, private: toRepository(home).private } : [];
    })
    .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
}

export async function* newestFirst(
  forge: Dialect,
  repo: string,
  query: IssueQuery,
  call: Call & Pick<Lookup, "onProgress">,
  page = {},
): AsyncGenerator<ListedIssue> {
  const filter = await forge.issueFilter(repo, query, call);
  const request = { path: `${repoPath(repo)}/issues`, query: { ...filter, ...page }, signal: call.signal };
  for await (const reply of forge.list(issueReply, request)) {
    await call.onProgress?.();
    const issue = toListed(forge, repo, reply);
    if (matches(issue, query)) yield issue;
  }
}

async function* pullsOf(forge: Dialect, repo: string, query: IssueQuery, call: Call): AsyncGenerator<ListedIssue> {
  const request = { path: `${repoPath(repo)}/pulls`, query: { state: query.state }, signal: call.signal };
  for await (const reply of forge.list(pullReply, request)) {
    const { base, head, changed_files, requested_reviewers, requested_teams, ...alike } = reply;
    const pull = { ...toListed(forge, repo, { ...alike, pull_request: {} }), ...detailsOf(forge, reply) };
    if (matches(pull, query)) yield pull;
  }
}

function toListed(forge: Dialect, repo: string, reply: IssueReply): ListedIssue {
  const issue = forge.toIssue(repo, reply);
  return issue.is_pull_request ? { ...issue, draft: reply.draft ?? reply.pull_request?.draft } : issue;
}

/** The forge's filters only save work: it ignores some in silence and its search lags, so each is applied here too. */
export function matches(issue: ListedIssue, query: IssueQuery): boolean {
  const { kind = "issues", without_labels = [], updated_before } = query;
  return (
    kind !== (issue.is_pull_request ? "issues" : "pull_requests") &&
    (query.state === "all" || query.state === issue.state) &&
    (query.author === null || sameName(query.author, issue.author)) &&
    (query.assignee === null || missingFrom(issue.assignees, [query.assignee]).length === 0) &&
    missingFrom(issue.labels, query.labels).length === 0 &&
    foundIn(issue.labels, without_labels).length === 0 &&
    (!updated_before || Date.parse(issue.updated_at) < updated_before.getTime())
  );
}

/** A list that changes while it is read can give an item twice. */
export async function distinct(
  issues: AsyncIterable<ListedIssue>,
  place: string,
  read: BoundedRead,
): Promise<ListedIssue[]> {
  const found = new Map<string, ListedIssue>();
  for await (const issue of issues) {
    if (found.set(`${issue.repo} ${issue.number} ${issue.is_pull_request}`, issue).size > read.max) {
      throw refusal(`More than ${read.max} issues in ${place} match. Narrow the query.`);
    }
  }
  return [...found.values()];
}
