/** GitLab's JSON. Only what identifies a thing is required. */
import * as z from "zod";
import type { ListedIssue, Repository } from "../forge.ts";
import { listReply, text } from "../forges/replies.ts";
import { plainBody, plainTitle } from "./plain-text.ts";

export const userReply = z.object({ id: z.number(), username: z.string() });

/** An issue or a merge request. */
export const issueReply = z.object({
  iid: z.number().int().positive(),
  project_id: z.number(),
  /** `group/name#7`, or `group/name!7` for a merge request. */
  references: z.object({ full: z.string() }),
  web_url: text,
  title: text,
  description: text,
  state: text,
  author: userReply.nullish(),
  labels: listReply(z.string()),
  assignees: listReply(userReply),
  milestone: z.object({ title: text }).nullish(),
  due_date: z.string().nullish(),
  confidential: z.boolean().nullish(),
  created_at: text,
  updated_at: text,
  draft: z.boolean().default(false),
  target_branch: text,
  reviewers: listReply(userReply),
  /** Such as `3`, or `1000+` where GitLab has stopped counting. */
  changes_count: z.string().nullish(),
  diff_refs: z.object({ base_sha: z.string().nullish(), head_sha: z.string().nullish() }).nullish(),
});
export type IssueReply = z.infer<typeof issueReply>;

export const noteReply = z.object({
  id: z.number(),
  body: text,
  author: userReply.nullish(),
  system: z.boolean().default(false),
  created_at: text,
});

const accessLevel = z.string().default("enabled");
const membership = z.object({ access_level: z.number() }).nullish();

export const projectReply = z.object({
  id: z.number(),
  path_with_namespace: z.string(),
  description: text,
  web_url: text,
  default_branch: text,
  /** Left out for somebody who may see only the basics. */
  visibility: z.string().default("private"),
  archived: z.boolean().default(false),
  empty_repo: z.boolean().default(false),
  forked_from_project: z.unknown().optional(),
  topics: listReply(z.string()),
  /** Whether our account may read its issues. */
  issues_enabled: z.boolean().default(true),
  /** Left out unless the tier has mirrors. */
  mirror: z.boolean().nullish(),
  issues_access_level: accessLevel,
  merge_requests_access_level: accessLevel,
  repository_access_level: accessLevel,
  permissions: z.object({ project_access: membership, group_access: membership }).nullish(),
});
export type ProjectReply = z.infer<typeof projectReply>;

export function toIssue(reply: IssueReply): ListedIssue {
  const { references, labels, created_at, updated_at, draft } = reply;
  return {
    repo: references.full.replace(/[#!]\d+$/, ""),
    number: reply.iid,
    ...(references.full.includes("!") && { is_pull_request: true, draft, base_branch: reply.target_branch }),
    ...(reply.state === "merged" && { merged: true as const }),
    ...(reply.confidential && { confidential: true }),
    url: reply.web_url,
    title: plainTitle(reply.title),
    body: plainBody(reply.description),
    // A merge request is `locked` while it is being merged.
    state: reply.state === "opened" || reply.state === "locked" ? "open" : "closed",
    author: reply.author?.username ?? "",
    labels,
    assignees: reply.assignees.map(({ username }) => username),
    milestone: reply.milestone?.title ?? null,
    due: reply.due_date ?? null,
    created_at,
    updated_at,
  };
}

/** A project counts as private when any of its code, issues and merge requests are for members only. */
export function toRepository(project: ProjectReply): Repository {
  const { id, path_with_namespace: full_name, description, default_branch, visibility, archived, topics } = project;
  const levels = [project.repository_access_level, project.issues_access_level, project.merge_requests_access_level];
  const end = full_name.lastIndexOf("/");
  return {
    ...{ id, full_name, description, default_branch, archived, topics },
    name: full_name.slice(end + 1),
    owner: full_name.slice(0, end),
    html_url: project.web_url,
    private: visibility !== "public" || levels.includes("private"),
    open_to_accounts: visibility === "internal",
    fork: project.forked_from_project != null,
  };
}
