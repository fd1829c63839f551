/** Where the forges differ. What they do alike is written once, in this folder, on top of a Dialect. */
import type { z } from "zod";
import type { Forge, IssueQuery, Permission } from "../forge.ts";
import type { Api, ApiRequest } from "../http/api.ts";
import { type Query, repoPath } from "../http/url.ts";
import type { Call, Issue, IssueDraft, IssuePatch, IssueRef } from "../sink.ts";
import type { PullReply } from "./pulls.ts";
import type { Commit, TreeEntry } from "./pushes.ts";
import type { IssueReply, RepositoryReply } from "./replies.ts";

/** The items of a list, fetched page by page as they are asked for. One may come twice if the list changes. */
export type Pager = <T>(item: z.ZodType<T>, request: ApiRequest) => AsyncGenerator<T>;

/** A tree's id may be that of its commit. */
export interface GitDialect {
  /** The commits that `head` has and `base` lacks, in any order. */
  commits(repo: string, base: string, head: string, call: Call): AsyncGenerator<Commit>;
  /** With all that is below it. Null when that is more than one reply holds. */
  wholeTree(repo: string, id: string, call: Call): Promise<TreeEntry[] | null>;
  /** Left out by a forge that lists every tree whole. */
  treeLevel?(repo: string, id: string, call: Call): Promise<TreeEntry[]>;
  /** The paths at which two commits differ, where the forge can say so exactly in one reply. */
  compare?(repo: string, base: string, head: string, call: Call): Promise<string[] | null>;
}

export type Links = Pick<Forge, "isLinked" | "link" | "unlink">;
type Limits = Pick<Forge, "limits" | "settleMs" | "writeGapMs" | "creationsPerHour" | "limitsEachOwner">;

export interface Dialect extends GitDialect, Links, Limits, Pick<Forge, "name" | "formerNames" | "hasPublicIssues"> {
  api: Api;
  list: Pager;
  /** The value that takes an issue out of its milestone. */
  noMilestone: 0 | null;
  /** Open requests are entries in a pull request's list of reviews. Its `requested_reviewers` also has those who have answered. */
  listsRequestsAsReviews: boolean;
  fetchAccount(call: Call): Promise<string>;
  toIssue(repo: string, reply: IssueReply): Issue;
  /** The parameters that list issues newest first, narrowed as far as the forge can be trusted to. */
  issueFilter(repo: string, query: IssueQuery, call: Call): Promise<Query>;
  /** At least all of an owner's issues that match, in any order. */
  searchIssues(owner: string, query: IssueQuery, call: Call): AsyncGenerator<IssueReply>;
  /** For a forge whose own answer can be too low. */
  correctPermission?(repo: string, user: string, stated: Permission, call: Call): Promise<Permission>;
  /** Whether the forge's own list of the pull request's files is whole, and no older than the commit `head`. */
  listsFilesOf(ref: IssueRef, pull: PullReply, head: string, call: Call): Promise<boolean>;

  /** The labels, assignees and text of a new issue, as the forge wants them. */
  creationFields(repo: string, draft: IssueDraft, call: Call): Promise<object>;
  /** Puts right what a stale cache got wrong on an issue that was just made. */
  mend?(issue: Issue, draft: IssueDraft, call: Call): Promise<Issue>;
  /** Makes any change that has an endpoint of its own, and returns the fields for the PATCH that makes the rest. */
  prepareUpdate(ref: IssueRef, patch: IssuePatch, call: Call): Promise<object>;
  /** Labels as the forge wants them in a request's body, without those that it would not take. */
  labelValues(repo: string, names: string[], call: Call): Promise<(string | number)[]>;
  /** What stands for an issue's label in a path. Several of its labels may have one name. */
  labelAddresses(ref: IssueRef, name: string, call: Call): Promise<string[]>;
  /** Those of `logins` who can be assigned, asked afresh. */
  assignable(repo: string, logins: string[], call: Call): Promise<string[]>;

  repositories(owner: string, call: Call): AsyncGenerator<RepositoryReply>;
  /** For a server that leaves them out of its lists. */
  topicsOf?(repo: string, call: Call): Promise<string[]>;
}

export function issuePath(ref: IssueRef): string {
  return `${repoPath(ref.repo)}/issues/${Number(ref.number)}`;
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
