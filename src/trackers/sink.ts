/** What a tracker must offer. Sinks make single attempts: waiting, retrying and "exactly once" are the ledger's. */
import type { TrackerName } from "../language/task.ts";

export interface IssueRef {
  /** `owner/name`, in which the owner's name may have slashes of its own. */
  repo: string;
  number: number;
  /** A tracker that numbers issues and pull requests apart takes the number for an issue's unless this is true. */
  is_pull_request?: boolean;
}

/** Of anything that names an issue, only that. */
export function refOf({ repo, number, is_pull_request }: IssueRef): IssueRef {
  return { repo, number, ...(is_pull_request && { is_pull_request }) };
}

export interface Issue extends IssueRef {
  url: string;
  title: string;
  body: string;
  /** Null from a sink that keeps nothing. */
  state: "open" | "closed" | null;
  /** A merged pull request is closed for good. */
  merged?: true;
  author: string;
  labels: string[];
  assignees: string[];
  milestone: string | null;
  /** `YYYY-MM-DD`. */
  due: string | null;
  created_at: string;
  updated_at: string;
}

export function blankIssue(ref: IssueRef): Issue {
  return {
    ...ref,
    url: "",
    title: "",
    body: "",
    state: null,
    author: "",
    labels: [],
    assignees: [],
    milestone: null,
    due: null,
    created_at: "",
    updated_at: "",
  };
}

export interface Comment {
  id: number;
  url: string;
}

export interface IssueDraft {
  title: string;
  /** Already within the sink's limits, and ending in the marker. */
  body: string;
  labels: string[];
  assignees: string[];
  milestone?: string;
  due?: string;
}

/** Only the fields that are given change. Lists are replaced whole; null clears. */
export interface IssuePatch {
  title?: string;
  body?: string;
  state?: "open" | "closed";
  /** Why it is closed, for trackers that record it. */
  reason?: "completed" | "not_planned" | "duplicate";
  labels?: string[];
  /** `labels` is the issue's own with some added or removed. Where the tracker can, only those are written. */
  relabel?: true;
  assignees?: string[];
  milestone?: string | null;
  due?: string | null;
}

export interface Written {
  issue: Issue;
  /** What was asked for and did not arrive, each as a sentence: an unknown assignee, a missing milestone. */
  warnings: string[];
}

/** `dependency`: the issue is blocked by the other. `sub_issue`: the other is its child. */
export type LinkKind = "dependency" | "sub_issue";

export interface Call {
  /** The deadline for all the requests of the call. None may be sent after it. */
  signal: AbortSignal;
}

/** A write that makes something new, so that sending it twice could make two. */
export interface Creation extends Call {
  /** The same for every attempt. The text holds it as part of the marker. */
  idempotencyKey: string;
}

/** A search for what an earlier attempt may have made. It reads plain lists, never a search index. */
export interface Lookup extends Call {
  /** Text that the body must contain. Only what our own account wrote counts. */
  marker: string;
  /** Just before the first attempt, by our clock. */
  since: Date;
  /** `newest`: only among the newest few, so finding nothing proves nothing. `first`: there cannot be a second. */
  depth?: "newest" | "first";
  /** Called as a long list is read, so that the deadline can move with it. */
  onProgress?(): Promise<void>;
}

/** What is refused is passed over: reading the issue afterwards shows it. */
export interface SingleLabels {
  /** Gives all the labels that the issue then has, or null when none was added. */
  add(ref: IssueRef, names: string[], call: Call): Promise<string[] | null>;
  remove(ref: IssueRef, name: string, call: Call): Promise<void>;
}

/** Somebody who can be asked for a review: a user, or a team of the repository's owner. */
export interface Reviewer {
  name: string;
  team: boolean;
}

export interface ReviewStatus {
  /** A merged one is `closed`. */
  pull: Issue;
  /** Those who have been asked, and have not answered yet. */
  requested: Reviewer[];
  /** The logins of those who have sent a review. */
  reviewed: string[];
}

/** In each `ref`, the number is a pull request's. */
export interface ReviewRequests {
  /** Null when there is no such pull request. */
  read(ref: IssueRef, call: Call): Promise<ReviewStatus | null>;
  /** Leaves the other requests as they are, and succeeds when this one is there. Fails as `permanent` for an unknown name. */
  request(ref: IssueRef, reviewer: Reviewer, call: Call): Promise<void>;
  /** Succeeds when there is no such request. */
  withdraw(ref: IssueRef, reviewer: Reviewer, call: Call): Promise<void>;
}

export interface IssueSink {
  readonly name: TrackerName;
  /** The longest title and body that arrive whole, in UTF-16 code units. */
  readonly limits: { title: number; body: number };
  /** How long after an unclear reply a write may still appear. Zero where the tracker honours the idempotency key. */
  readonly settleMs: number;
  /** Whether it honours the idempotency key and cannot be searched, so that only sending again shows what it has. */
  readonly idempotent?: boolean;
  /** The least time between two writes, over all workers. */
  readonly writeGapMs: number;
  /** The most new issues and comments in any hour. Only for a tracker that has a gap. */
  readonly creationsPerHour?: number;
  /** Whether each owner of repositories has a pace and rate limits of its own. */
  readonly limitsEachOwner?: boolean;

  /** The login that our writes carry. */
  account(call: Call): Promise<string>;
  /** A request that concerns no repository, and so tells an outage from trouble with one. Never answered from a cache. */
  ping?(call: Call): Promise<unknown>;
  /**
   * Only for a tracker that numbers issues and pull requests apart. Fails as `permanent` when the ref does not say which
   * it names, and a pull request could be meant.
   */
  requireUnambiguous?(ref: IssueRef, call: Call): Promise<void>;
  createIssue(repo: string, draft: IssueDraft, creation: Creation): Promise<Written>;
  /** Oldest first, open or closed, never a pull request. */
  findIssues(repo: string, lookup: Lookup): Promise<Issue[]>;
  /** Null when the issue is gone from a repository that we can read. */
  getIssue(ref: IssueRef, call: Call): Promise<Issue | null>;
  updateIssue(ref: IssueRef, patch: IssuePatch, call: Call): Promise<Written>;
  /** Left out by a tracker that takes only whole lists. */
  readonly labels?: SingleLabels;
  /** Left out by a tracker that has no pull requests. */
  readonly reviews?: ReviewRequests;
  createComment(ref: IssueRef, body: string, creation: Creation): Promise<Comment>;
  /** Oldest first. */
  findComments(ref: IssueRef, lookup: Lookup): Promise<Comment[]>;
  /** Succeeds when the comment is already gone. */
  deleteComment(ref: IssueRef, id: number, call: Call): Promise<void>;
  /** Left out by a tracker that cannot say. */
  isLinked?(ref: IssueRef, other: IssueRef, kind: LinkKind, call: Call): Promise<boolean>;
  /** Succeeds when the link is already there. */
  link(ref: IssueRef, other: IssueRef, kind: LinkKind, call: Call): Promise<void>;
  /** Succeeds when there is no such link. */
  unlink(ref: IssueRef, other: IssueRef, kind: LinkKind, call: Call): Promise<void>;
}

/** The only error that a sink or a forge throws. */
export class TrackerError extends Error {
  override readonly name = "TrackerError";

  constructor(
    /**
     * - `unavailable`: nothing was made, and a later try may succeed (a 5xx, a rate limit, an expired token).
     * - `unclear`: the request that makes the issue or comment was sent, and may have been stored.
     * - `permanent`: nothing was made, and asking again will not help until a person acts.
     */
    readonly kind: "unavailable" | "unclear" | "permanent",
    message: string,
    /** When the tracker said to come back. */
    readonly retryAt?: Date,
    /** For a rate limit: whether `retryAt` is its end, or only the least wait, which must grow if it goes on. */
    readonly rateLimit?: "ends" | "at least",
  ) {
    super(message);
  }
}
