/** The fake's things as GitHub shows them, in replies and in webhooks. */
import type { FakeIssue, FakeRepo } from "./state.ts";

export const ownerOf = (repo: FakeRepo) => repo.full_name.split("/")[0];

export const issueUrl = (repo: FakeRepo, issue: FakeIssue) =>
  `https://github.example/${repo.full_name}/issues/${issue.number}`;

export const showLabel = (repo: FakeRepo, name: string) => ({ id: repo.labels.indexOf(name) + 1, name });

export function showRepository(repo: FakeRepo) {
  return {
    id: repo.id,
    full_name: repo.full_name,
    name: repo.full_name.split("/")[1],
    owner: { login: ownerOf(repo) },
    description: null,
    html_url: `https://github.example/${repo.full_name}`,
    default_branch: "main",
    private: repo.private,
    visibility: repo.private ? "private" : "public",
    archived: repo.archived,
    fork: false,
    has_issues: repo.has_issues,
    topics: repo.topics,
    permissions: { admin: repo.can_push, push: repo.can_push, pull: true },
  };
}

export function showIssue(repo: FakeRepo, issue: FakeIssue) {
  const { id, number, title, body, state, state_reason, created_at, updated_at, milestone } = issue;
  return {
    ...{ id, number, title, body, state, state_reason, created_at, updated_at },
    html_url: issueUrl(repo, issue),
    user: { login: issue.author },
    labels: issue.labels.map((name) => showLabel(repo, name)),
    assignees: issue.assignees.map((login) => ({ login })),
    milestone: milestone && { number: milestone, title: repo.milestones[milestone - 1] },
    ...(issue.pull && { pull_request: {}, draft: issue.draft ?? false }),
  };
}

export function showPull(repo: FakeRepo, pull: FakeIssue) {
  const { pull_request: _, state_reason: __, ...shared } = showIssue(repo, pull);
  return {
    ...shared,
    base: { ref: "main", sha: repo.branches.main?.sha },
    head: { sha: pull.head },
    requested_reviewers: pull.requested_reviewers.map((login) => ({ login })),
    requested_teams: pull.requested_teams.map((slug) => ({ slug, name: slug.toUpperCase() })),
  };
}
