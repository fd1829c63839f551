import { describe, expect, test } from "vitest";
import { normaliseDelivery } from "../../../src/language/events/delivery.ts";
import { builtInTypes, eventsOf, fromGithub, githubIssue, recorded } from "../../support/deliveries.ts";

const TIME = "2027-01-02T09:00:00Z";
const commit = (added, modified = []) => ({ added, modified, removed: [] });
const push = {
  ref: "refs/heads/main",
  before: "a".repeat(40),
  after: "b".repeat(40),
  commits: [commit(["a"]), commit(["b"], ["a"])],
  head_commit: { message: "Fix it" },
};
const assignees = [{ login: "ana" }, { login: "ben" }];
const pull_request = {
  ...githubIssue({ state: "open", assignees, requested_reviewers: assignees }),
  base: { ref: "main" },
  head: { ref: "main", sha: "c0ffee", repo: { full_name: "someone/app" } },
};
const workflow_run = {
  name: "build",
  conclusion: "failure",
  head_branch: "main",
  head_repository: { full_name: "acme/app" },
  event: "push",
  html_url: "https://github.example/runs/1",
  updated_at: TIME,
};
const alert = { number: 3, html_url: "https://github.example/alerts/3", updated_at: TIME, state: "fixed" };
const dependabot = {
  ...alert,
  dependency: { package: { name: "left-pad", ecosystem: "npm" } },
  security_vulnerability: { severity: "high", first_patched_version: null },
};
const scanning = {
  ...alert,
  rule: { id: "js/xss", severity: "error", security_severity_level: "high" },
  most_recent_instance: { ref: "refs/heads/main", location: { path: "a.js", start_line: 8 } },
};
const comment = { id: 9_000_000_000, body: "Me too", created_at: TIME };
const leak = {
  ...alert,
  secret_type: "acme_key",
  secret: "hunter2",
  resolution: "revoked",
  resolution_comment: "hunter2 is replaced",
  push_protection_bypassed_by: { login: "ana" },
};

const SAMPLES = [
  ["repo.created", "repository", { action: "created" }, { repo_slug: "app", mirror: false }],
  ["repo.deleted", "repository", { action: "deleted", installation: { id: 1 } }, { owner: "acme" }],
  ["push", "push", push, { commits_count: 2, changed_files: ["a", "b"], on_default_branch: true }],
  ["branch.created", "create", { ref: "fix/a", ref_type: "branch", master_branch: "main" }, { branch: "fix/a" }],
  ["branch.deleted", "delete", { ref: "fix/a", ref_type: "branch" }, { branch: "fix/a" }],
  ["tag.created", "create", { ref: "v1", ref_type: "tag", master_branch: "main" }, { tag: "v1" }],
  ["issue.opened", "issues", { action: "opened", issue: githubIssue() }, { author: "reporter", labels: ["bug"] }],
  ["issue.closed", "issues", { action: "closed", issue: githubIssue({ closed_at: TIME }) }, { closer: "tester" }],
  [
    "issue.transferred",
    "issues",
    {
      action: "transferred",
      issue: githubIssue({ number: 2 }),
      changes: { new_issue: githubIssue(), new_repository: { full_name: "acme/app", private: false } },
    },
    { issue_number: 7, old_issue_number: 2 },
  ],
  ["issue.reopened", "issues", { action: "reopened", issue: githubIssue() }, { issue_number: 7 }],
  ["issue.labeled", "issues", { action: "labeled", issue: githubIssue(), label: { name: "bug" } }, { label: "bug" }],
  [
    "issue.assigned",
    "issues",
    { action: "assigned", issue: githubIssue({ assignees }), assignee: assignees[1] },
    { assignee: "ben", assignees: ["ana", "ben"] },
  ],
  [
    "issue.unassigned",
    "issues",
    { action: "unassigned", issue: githubIssue({ assignees }), assignee: assignees[1] },
    { assignee: "ben", assignees: ["ana"] },
  ],
  [
    "issue.commented",
    "issue_comment",
    { action: "created", issue: githubIssue({ pull_request: {} }), comment },
    { comment_id: 9_000_000_000, is_pull_request: true },
  ],
  ["pull_request.opened", "pull_request", { action: "opened", pull_request }, { from_fork: true }],
  ["pull_request.closed", "pull_request", { action: "closed", pull_request }, { closed_at: TIME }],
  [
    "pull_request.merged",
    "pull_request",
    { action: "closed", pull_request: { ...pull_request, merged: true, merged_by: { login: "maintainer" } } },
    { merger: "maintainer" },
  ],
  [
    "release.published",
    "release",
    { action: "published", release: { tag_name: "v1", name: null, body: null, html_url: "u", published_at: TIME } },
    { tag: "v1", release_name: "", release_body: "" },
  ],
  [
    "workflow.completed",
    "workflow_run",
    { action: "completed", workflow_run },
    { workflow: "build", on_default_branch: true },
  ],
  ["dependabot_alert.opened", "dependabot_alert", { action: "created", alert: dependabot }, { patched_version: "" }],
  ["dependabot_alert.resolved", "dependabot_alert", { action: "fixed", alert: dependabot }, { resolution: "fixed" }],
  [
    "code_scanning_alert.opened",
    "code_scanning_alert",
    { action: "reopened_by_user", alert: scanning, ref: "" },
    { severity: "high", path: "a.js", line: 8, branch: "main", on_default_branch: true },
  ],
  ["code_scanning_alert.resolved", "code_scanning_alert", { action: "fixed", alert: scanning }, { alert_number: 3 }],
  [
    "code_scanning_alert.fixed_in_branch",
    "code_scanning_alert",
    { action: "fixed", alert: scanning, ref: "refs/pull/11/merge" },
    { branch: "refs/pull/11/merge", on_default_branch: false },
  ],
  ["tag.deleted", "delete", { ref: "v1", ref_type: "tag" }, { tag: "v1" }],
  ...[
    ["edited", { changes: { body: { from: null } } }, { changed: ["body"], old_title: "It breaks", old_body: "" }],
    ["unlabeled", { label: { name: "bug" } }, { label: "bug", labels: [] }],
    ["deleted", {}, { issue_number: 7 }],
    ["milestoned", { milestone: { title: "v2" } }, { milestone: "v2" }],
    ["demilestoned", { milestone: { title: "v2" } }, { milestone: "v2" }],
  ].map(([action, more, attributes]) => [
    `issue.${action}`,
    "issues",
    { action, issue: githubIssue(), ...more },
    attributes,
  ]),
  [
    "issue.comment_edited",
    "issue_comment",
    { action: "edited", issue: githubIssue(), comment, changes: { body: { from: "Me" } } },
    { comment_body: "Me too", old_comment_body: "Me" },
  ],
  ...[
    ["reopened", {}, { state: "open", assignees: ["ana", "ben"], requested_reviewers: ["ana", "ben"] }],
    ["ready_for_review", {}, { draft: false }],
    ["converted_to_draft", {}, { pull_number: 7 }],
    ["synchronized", { action: "synchronize", before: "a", after: "b" }, { before: "a", after: "b" }],
    ["labeled", { label: { name: "bug" } }, { label: "bug", labels: ["bug"] }],
    ["unlabeled", { label: { name: "bug" } }, { label: "bug", labels: [] }],
    ["assigned", { assignee: assignees[0] }, { assignee: "ana", assignees: ["ana", "ben"] }],
    ["unassigned", { assignee: assignees[0] }, { assignee: "ana", assignees: ["ben"] }],
    [
      "edited",
      { changes: { title: { from: "Old" }, base: { ref: { from: "next" } } } },
      { changed: ["title", "base_branch"], old_title: "Old", old_body: "Badly" },
    ],
    ["review_requested", { requested_team: { name: "The DBAs", slug: "dbas" } }, { reviewer: "", team: "dbas" }],
    ["review_request_removed", { requested_reviewer: assignees[0] }, { reviewer: "ana", requested_reviewers: ["ben"] }],
  ].map(([action, more, attributes]) => [
    `pull_request.${action}`,
    "pull_request",
    { action, pull_request, ...more },
    attributes,
  ]),
  [
    "pull_request.reviewed",
    "pull_request_review",
    { action: "submitted", pull_request, review: { user: assignees[0], state: "changes_requested", body: null } },
    { reviewer: "ana", review_state: "changes_requested", review_body: "" },
  ],
  ...[
    ["archived", { action: "archived" }],
    ["unarchived", { action: "unarchived" }],
    ["made_public", { action: "publicized" }],
    ["made_private", { action: "privatized" }],
    ["renamed", { action: "renamed", changes: { repository: { name: { from: "old" } } } }, "acme/old"],
    [
      "transferred",
      { action: "transferred", changes: { owner: { from: { organization: { login: "was" } } } } },
      "was/app",
    ],
  ].map(([name, payload, old]) => [
    `repo.${name}`,
    "repository",
    payload,
    old ? { old_repo_full_name: old } : { repo_slug: "app" },
  ]),
  [
    "secret_scanning_alert.opened",
    "secret_scanning_alert",
    { action: "created", alert: leak },
    { private: true, repo_is_public: true, secret_type: "acme_key", validity: "unknown", bypassed_by: "ana" },
  ],
  [
    "secret_scanning_alert.resolved",
    "secret_scanning_alert",
    { action: "resolved", alert: leak },
    { resolution: "revoked" },
  ],
  [
    "milestone.closed",
    "milestone",
    { action: "closed", milestone: { title: "v2", open_issues: 2, html_url: "u" } },
    { open_issues: 2 },
  ],
  [
    "collaborator.added",
    "member",
    { action: "added", member: assignees[0], changes: { permission: { to: "admin" } } },
    { collaborator: "ana", permission: "admin" },
  ],
  [
    "discussion.opened",
    "discussion",
    { action: "created", discussion: githubIssue({ category: { name: "Q&A" } }) },
    { discussion_number: 7, category: "Q&A" },
  ],
  [
    "deployment.completed",
    "deployment_status",
    { action: "created", deployment: { id: 5, environment: "production" }, deployment_status: { state: "failure" } },
    { environment: "production", conclusion: "failure" },
  ],
];

test.each(["created", "resolved"])("a secret-scanning alert that is %s does not hold the secret", (action) => {
  expect(JSON.stringify(eventsOf(fromGithub("secret_scanning_alert", { action, alert: leak })))).not.toContain(
    "hunter2",
  );
});

test("a pull request's files are left to be fetched", () => {
  expect(eventsOf(fromGithub("pull_request", { action: "opened", pull_request }))[0].incomplete).toEqual([
    "changed_files",
  ]);
});

test("every GitHub type has a sample here", () => {
  const types = [...builtInTypes.keys()].filter((type) => type.startsWith("github."));
  expect(SAMPLES.map(([type]) => `github.${type}`).sort()).toEqual(types.sort());
});

describe.each(SAMPLES)("github.%s", (type, event, payload, attributes) => {
  test("is its delivery's only event", () => {
    expect(eventsOf(fromGithub(event, payload))).toMatchObject([
      { type: `github.${type}`, attributes: { repo_full_name: "acme/app", sender: "tester", ...attributes } },
    ]);
  });

  test("is no event under another header", () => {
    for (const other of new Set(SAMPLES.map((sample) => sample[1]).filter((name) => name !== event))) {
      expect(normaliseDelivery(fromGithub(other, payload), builtInTypes), other).toMatchObject({ status: 422 });
    }
  });
});

test("a branch's deletion is not a push", () => {
  const deletion = { ...push, ref: "refs/heads/fix/a", deleted: true, head_commit: null };
  for (const payload of [deletion, { ...deletion, after: "0".repeat(40) }]) {
    expect(normaliseDelivery(fromGithub("push", payload), builtInTypes)).toMatchObject({ status: 422 });
  }
});

test("null fields are empty text", () => {
  const issue = githubIssue({ body: null, user: null, assignees: [null, { login: "dev" }] });
  const [event] = eventsOf(fromGithub("issues", { action: "opened", issue, sender: null }));
  expect(event.attributes).toMatchObject({ issue_body: "", author: "", sender: "", assignees: ["dev"] });
});

test("a push has its time in Unix seconds", () => {
  const repository = { full_name: "acme/app", private: false, visibility: "internal", pushed_at: 1_798_880_400 };
  const [event] = eventsOf(fromGithub("push", { ...push, repository }));
  expect(event).toMatchObject({ timestamp: TIME, attributes: { pushed_at: TIME, private: true } });
});

test.each([
  ["one commit", { commits: [commit(["a"])] }, undefined, true],
  ["a forced commit", { commits: [commit(["a"])], forced: true }, ["changed_files"], true],
  ["2,047 commits", { commits: Array(2047).fill(commit(["a"])) }, ["changed_files"], true],
  ["2,048 commits", { commits: Array(2048).fill(commit(["a"])) }, ["changed_files"], false],
  ["3,000 files", { commits: [commit(Array(2000).fill("a"), Array(1000).fill("b"))] }, ["changed_files"], false],
])("changed_files with %s", (_name, fields, incomplete, all_listed) => {
  const [event] = eventsOf(fromGithub("push", { ...push, ...fields }));
  expect([event.incomplete, event.attributes.all_listed]).toEqual([incomplete, all_listed]);
});

test("an issue that is transferred here is not opened", () => {
  const arrived = fromGithub("issues", {
    action: "opened",
    issue: githubIssue(),
    changes: { old_issue: githubIssue() },
  });
  const result = normaliseDelivery(arrived, builtInTypes);
  expect((result.envelopes ?? []).map(({ type }) => type)).not.toContain("github.issue.opened");
});

test("a dismissal ends a code-scanning alert, whichever branch it names", () => {
  const dismissal = { action: "closed_by_user", alert: scanning, ref: "refs/pull/11/merge" };
  expect(eventsOf(fromGithub("code_scanning_alert", dismissal))).toMatchObject([
    { type: "github.code_scanning_alert.resolved" },
  ]);
});

test("a push of nearly 25 MiB keeps all its files", () => {
  const path = (commit, file) => `src/some/long/folder/${commit}/file-${file}.ts`;
  const commits = Array.from({ length: 2000 }, (_, n) => commit(Array.from({ length: 320 }, (_, f) => path(n, f))));
  const delivery = fromGithub("push", { ...push, commits });
  expect(delivery.body.length).toBeGreaterThan(23 * 1024 * 1024);
  expect(eventsOf(delivery)[0].attributes.changed_files.length).toBe(640_000);
});

test("a fork's branch of the same name is not the default branch", () => {
  const run = { ...workflow_run, head_repository: { full_name: "someone/app" } };
  const [event] = eventsOf(fromGithub("workflow_run", { action: "completed", workflow_run: run }));
  expect(event.attributes).toMatchObject({ branch: "main", on_default_branch: false });
});

test("a star is not a new repository", () => {
  const star = fromGithub("repository", { action: "created", starred_at: TIME });
  expect(normaliseDelivery(star, builtInTypes)).toMatchObject({ status: 422 });
});

test("Gitea's delivery, which has GitHub's headers too, is not taken for GitHub's", () => {
  expect(normaliseDelivery({ ...recorded("issue-opened"), source: "github" }, builtInTypes)).toEqual({
    status: 422,
    reason: "This delivery is not GitHub's. Point its hook at /webhooks/gitea.",
  });
});
