/** The JSON of the API (lib/api/entities/) and of webhooks (doc/user/project/integrations/webhook_events.md). */
import type { GitLabState, Issuable, Note, Project } from "./state.ts";

const DRAFT = /^(\[draft\]|\(draft\)|draft:)/i;

export type Shapes = ReturnType<typeof shapesOf>;

export function shapesOf(state: GitLabState) {
  const user = (username: string) => ({ id: state.userId(username), username, name: username.toUpperCase() });
  const hookUser = (username: string) => ({ ...user(username), email: `${username}@example.com` });
  const hookLabel = (title: string) => ({ id: title.length, title, color: "#6699cc", type: "ProjectLabel" });
  const urlOf = ({ project, type, iid }: Issuable) => `${state.origin}/${project.path}/-/${type}/${iid}`;
  const milestone = (project: Project, title: string) => ({ id: 500 + project.milestones.indexOf(title), title });
  const mergeFields = ({ title, source_branch }: Issuable) => ({
    draft: DRAFT.test(title),
    source_branch,
    target_branch: "main",
  });

  function hookProject({ id, path, visibility, branches }: Project) {
    return {
      id,
      name: "A Display Name",
      description: null,
      web_url: `${state.origin}/${path}`,
      namespace: "A Group's Display Name",
      visibility_level: { private: 0, internal: 10, public: 20 }[visibility],
      path_with_namespace: path,
      default_branch: branches.main ? "main" : null,
    };
  }

  function hookAttributes(one: Issuable) {
    const { id, iid, title, description, created_at, updated_at, confidential, due_date, project } = one;
    const ofMerge = () => ({
      ...mergeFields(one),
      source_project_id: project.id,
      target_project_id: project.id,
      source: hookProject(project),
      last_commit: { id: project.branches[one.source_branch]?.id ?? "f".repeat(40) },
      merge_commit_sha: one.state === "merged" ? "e".repeat(40) : null,
      reviewer_ids: one.reviewers.map(({ username }) => state.userId(username)),
    });
    return {
      ...{ id, iid, title, description, created_at, updated_at, state: one.state, url: urlOf(one) },
      author_id: state.userId(one.author),
      assignee_ids: one.assignees.map(state.userId),
      labels: one.labels.map(hookLabel),
      ...(one.type === "issues" ? { confidential, due_date, type: "Issue" } : ofMerge()),
    };
  }

  /** The fields that a webhook's `changes` compares. */
  function tracked(one: Issuable) {
    const { title, description, updated_at } = one;
    const reviewers = one.reviewers.map(({ username, state }) => ({ ...hookUser(username), state }));
    const lists = { labels: one.labels.map(hookLabel), assignees: one.assignees.map(hookUser) };
    const ofMerge = one.type === "merge_requests" && { draft: DRAFT.test(title), reviewers };
    return { title, description, updated_at, ...lists, ...ofMerge };
  }

  return {
    user,
    milestone,
    tracked,
    hookProject,

    project(project: Project) {
      const { id, path, visibility, archived, topics, issues_access_level, repository_access_level } = project;
      const { web_url, description, default_branch, name } = hookProject(project);
      const full_path = path.replace(/\/[^/]+$/, "");
      const level = project.members[state.user];
      return {
        ...{ id, name, description, web_url, default_branch, visibility, archived, topics },
        ...{ issues_access_level, repository_access_level, merge_requests_access_level: repository_access_level },
        issues_enabled: state.showsIssues(project),
        ...(state.premium && { mirror: false }),
        path: path.split("/").at(-1),
        path_with_namespace: path,
        namespace: { full_path, kind: state.isGroup(full_path) ? "group" : "user" },
        empty_repo: project.commits.length === 0,
        permissions: { project_access: level ? { access_level: level } : null, group_access: null },
      };
    },

    issuable(one: Issuable) {
      const { id, iid, title, description, created_at, updated_at, confidential, due_date, project } = one;
      const isIssue = one.type === "issues";
      const reviewers = one.reviewers.map(({ username }) => user(username));
      return {
        ...{ id, iid, project_id: project.id, title, description, state: one.state, created_at, updated_at },
        labels: one.labels.toSorted(),
        author: user(one.author),
        assignees: one.assignees.map(user),
        milestone: one.milestone && milestone(project, one.milestone),
        web_url: urlOf(one),
        references: { full: `${project.path}${isIssue ? "#" : "!"}${iid}` },
        ...(isIssue ? { confidential, due_date } : { ...mergeFields(one), reviewers }),
      };
    },

    note: ({ author, ...note }: Note) => ({ ...note, author: user(author), updated_at: note.created_at }),

    /** A list that is empty is left out. */
    issuableHook(one: Issuable, by: string, action: string, before = tracked(one), more = {}) {
      const now = tracked(one);
      const changed = Object.keys(now).filter((key) => JSON.stringify(now[key]) !== JSON.stringify(before[key]));
      const object_kind = one.type === "issues" ? "issue" : "merge_request";
      return {
        object_kind,
        event_type: one.confidential ? "confidential_issue" : object_kind,
        user: hookUser(by),
        project: hookProject(one.project),
        object_attributes: { ...hookAttributes(one), action, ...more },
        labels: now.labels,
        changes: Object.fromEntries(changed.map((key) => [key, { previous: before[key], current: now[key] }])),
        ...(now.assignees.length > 0 && { assignees: now.assignees }),
        ...(now.reviewers?.length > 0 && { reviewers: now.reviewers }),
      };
    },

    noteHook(one: Issuable, { id, body, author, internal, system, created_at }: Note, action = "create") {
      const isIssue = one.type === "issues";
      return {
        object_kind: "note",
        event_type: internal || one.confidential ? "confidential_note" : "note",
        user: hookUser(author),
        project_id: one.project.id,
        project: hookProject(one.project),
        object_attributes: {
          ...{ id, note: body, internal, system, created_at, updated_at: created_at, action },
          author_id: state.userId(author),
          noteable_type: isIssue ? "Issue" : "MergeRequest",
          url: `${urlOf(one)}#note_${id}`,
        },
        [isIssue ? "issue" : "merge_request"]: hookAttributes(one),
      };
    },
  };
}
