/** What Gitea, Forgejo and GitHub offer beyond issues. Lists are paged to the end. */
import type { Call, Issue, IssueRef, IssueSink, Lookup } from "./sink.ts";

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
  /** Default: `issues`. */
  kind?: "issues" | "pull_requests" | "both";
  /** An issue must have none of them. */
  without_labels?: string[];
  updated_before?: Date;
}

export type Review = {
  author: string;
  state: "approved" | "changes_requested" | "commented" | "dismissed";
  submitted_at: string;
};

export interface PullDetails {
  draft: boolean;
  base_branch: string;
  /** The logins of those who have been asked, and have not answered yet. */
  requested_reviewers: string[];
  /** Those that have been sent, oldest first. */
  reviews: Review[];
}

/** A pull request has those of its details that the list gave without a further request. */
export interface ListedIssue extends Issue, Partial<PullDetails> {
  /** Its repository's. Always set in an owner's list. */
  private?: boolean;
  /** Only members may see it, whoever may see its repository. */
  confidential?: boolean;
}

export interface WrittenComment {
  author: string;
  body: string;
  created_at: string;
}

export type Permission = "none" | "read" | "write" | "admin";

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
  /** Whether only members may see it. Only for a forge on which a public repository can have such parts. */
  isConfidential?(ref: IssueRef, call: Call): Promise<boolean>;
  /** The names that the repository had before, as far as the forge tells. */
  formerNames(repo: string, lookup: Omit<Lookup, "marker">): Promise<string[]>;
  listRepositories(owner: string, read: BoundedRead): Promise<Repository[]>;
  /** Newest first. */
  listIssues(repo: string, query: IssueQuery, read: BoundedRead): Promise<ListedIssue[]>;
  /** The same over all of an owner's repositories that are not archived. Its requests grow only with what it finds. */
  listOwnerIssues(owner: string, query: IssueQuery, read: BoundedRead): Promise<ListedIssue[]>;
  /** What people and programs have written, oldest first. The forge's own notes are left out. */
  listComments(ref: IssueRef, call: Call): Promise<WrittenComment[]>;
  /** At least the `fields`. It makes only the requests that those need. */
  pullDetails(ref: IssueRef, fields: (keyof PullDetails)[], call: Call): Promise<Partial<PullDetails>>;
  /** The paths that a pull request changes, with both names of a rename, as of the commit `head` or a later one. */
  pullFiles(ref: IssueRef, head: string, read: BoundedRead): Promise<string[]>;
  /** `none` for a user that does not exist. It fails, and never guesses, when the forge will not say. */
  permissionOf(repo: string, user: string, call: Call): Promise<Permission>;
  /** Null only when the repository can be read and has no such file. `ref` null is the default branch. */
  readFile(repo: string, path: string, ref: string | null, read: BoundedRead): Promise<string | null>;
  /** The paths at which the branch differs from what it was. A new branch is compared with where it began. */
  changedFiles(repo: string, push: Push, read: BoundedRead): Promise<string[]>;
}
