/** What Gitea, Forgejo and GitHub offer beyond issues. Lists are paged to the end. */
import type { Call, Issue, IssueSink, Lookup } from "./sink.ts";

export interface Repository {
  /** The same after a rename or a transfer. */
  id: number;
  full_name: string;
  name: string;
  owner: string;
  description: string;
  html_url: string;
  default_branch: string;
  /** Also true for an internal repository, and for one whose owner is private or limited. */
  private: boolean;
  /** Private only in that its owner is limited, so that every account of the server can read it. */
  open_to_accounts: boolean;
  archived: boolean;
  fork: boolean;
  topics: string[];
}

export interface IssueQuery {
  state: "open" | "closed" | "all";
  /** An issue must have them all. */
  labels: string[];
  author: string | null;
  assignee: string | null;
}

/** A read that fails as `permanent` once it passes `max`: bytes of a file, or items of a list. */
export interface BoundedRead extends Call {
  max: number;
}

export interface Push {
  /** All zeros for a new branch. */
  before: string;
  after: string;
  onDefaultBranch: boolean;
}

export interface Forge extends IssueSink {
  getRepository(repo: string, call: Call): Promise<Repository>;
  /** Whether anybody can read them without signing in. Left out by a forge where that follows from `private`. */
  hasPublicIssues?(repo: string, call: Call): Promise<boolean>;
  /** The names that the repository had before, as far as the forge tells. */
  formerNames(repo: string, lookup: Omit<Lookup, "marker">): Promise<string[]>;
  listRepositories(owner: string, read: BoundedRead): Promise<Repository[]>;
  listIssues(repo: string, query: IssueQuery, read: BoundedRead): Promise<Issue[]>;
  /** Null only when the repository can be read and has no such file. `ref` null is the default branch. */
  readFile(repo: string, path: string, ref: string | null, read: BoundedRead): Promise<string | null>;
  /** The paths at which the branch differs from what it was. A new branch is compared with where it began. */
  changedFiles(repo: string, push: Push, read: BoundedRead): Promise<string[]>;
}
