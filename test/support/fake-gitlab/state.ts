/** What the fake GitLab stores. */
import { createHash } from "node:crypto";

export const LEVELS = { guest: 10, reporter: 20, developer: 30, maintainer: 40, owner: 50 };

export interface Note {
  id: number;
  body: string;
  author: string;
  internal: boolean;
  system: boolean;
  created_at: string;
}

/** An issue or a merge request. Each of the two has its own count of `iid`. */
export interface Issuable {
  id: number;
  iid: number;
  type: "issues" | "merge_requests";
  project: Project;
  title: string;
  description: string | null;
  state: "opened" | "closed" | "merged";
  author: string;
  labels: string[];
  assignees: string[];
  milestone: string | null;
  due_date: string | null;
  confidential: boolean;
  notes: Note[];
  reviewers: { username: string; state: string; created_at: string }[];
  approvers: string[];
  source_branch: string;
  deleted: boolean;
  created_at: string;
  updated_at: string;
}

export interface Commit {
  id: string;
  parents: Commit[];
  /** A content that starts with `->` is a symbolic link to the rest. */
  files: Record<string, string>;
}

export interface Project {
  id: number;
  path: string;
  former_paths: string[];
  visibility: "public" | "internal" | "private";
  archived: boolean;
  issues_access_level: "enabled" | "private" | "disabled";
  repository_access_level: "enabled" | "private" | "disabled";
  topics: string[];
  members: Record<string, number>;
  labels: string[];
  milestones: string[];
  issues: Issuable[];
  merge_requests: Issuable[];
  commits: Commit[];
  branches: Record<string, Commit>;
}

export interface Hook {
  id: number;
  /** The path of its project or group. */
  parent: string;
  url: string;
  token?: string;
  signing_token?: string;
  recent_failures: number;
  disabled_until: number;
  /** Newest first. */
  logs: any[];
  [flag: `${string}_events`]: boolean;
}

export const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

export type GitLabState = ReturnType<typeof createState>;

export function createState() {
  let lastId = 1000;
  const state = {
    origin: "",
    token: "glpat-fake-0123456789abcdef",
    scopes: ["api"],
    /** Only the hosted GitLab has a plan for each group. */
    plan: "default",
    /** The token's user. */
    user: "robot",
    /** A user's id is the index plus one. */
    users: ["robot", "ana", "ben", "cleo"],
    /** Blocking links and a second assignee or reviewer need a paid tier. Without one, group hooks are never called. */
    premium: true,
    /** The Community Edition has no API for group hooks at all. */
    community: false,
    /** Past this many files a comparison is cut, and says so. */
    diffLimit: 1000,
    projects: [] as Project[],
    hooks: [] as Hook[],
    links: [] as { id: number; source: Issuable; target: Issuable; blocks: boolean }[],
    /** Each quick action that was carried out, as its name and argument. */
    quickActions: [] as string[][],

    nextId: () => ++lastId,
    now: () => new Date().toISOString(),
    userId: (username: string) => state.users.indexOf(username) + 1,
    showsIssues: ({ issues_access_level: level, members }: Project): boolean =>
      level === "enabled" || (level === "private" && Boolean(members[state.user])),
    isGroup: (path: string) => !state.users.includes(path) && state.below(path).length > 0,
    below: (group: string) => state.projects.filter(({ path }) => same(path.slice(0, group.length + 1), `${group}/`)),

    addProject(path: string, fields: Partial<Project> = {}): Project {
      const project: Project = {
        ...{ id: state.nextId(), path, visibility: "public", archived: false, branches: {} },
        ...{ issues_access_level: "enabled", repository_access_level: "enabled" },
        ...{ former_paths: [], topics: [], labels: [], milestones: [], issues: [], merge_requests: [], commits: [] },
        ...fields,
        members: { [state.user]: LEVELS.maintainer, ...fields.members },
      };
      state.projects.push(project);
      return project;
    },

    /** Commits on `branch`, on top of the branch `from`. Null removes a file. */
    commit(project: Project, changes: Record<string, string | null>, branch = "main", from = branch, merges?: string) {
      const parents = [from, merges].flatMap((name) => project.branches[name] ?? []);
      const files = Object.assign({}, ...parents.map((parent) => parent.files), changes);
      for (const path in files) if (files[path] === null) delete files[path];
      const commit = { id: sha1(String(state.nextId())), parents, files };
      project.commits.push(commit);
      project.branches[branch] = commit;
      return commit.id;
    },
  };
  return state;
}

export const sha1 = (text: string) => createHash("sha1").update(text).digest("hex");
