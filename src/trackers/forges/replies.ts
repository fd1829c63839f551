/** The JSON that Gitea, Forgejo and GitHub have in common. Only what identifies a thing is required. */
import * as z from "zod";
import type { Repository } from "../forge.ts";
import type { Issue } from "../sink.ts";

export const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");

export function listReply<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

export const userReply = z.object({ login: z.string() });

export const labelReply = z.object({ id: z.number(), name: z.string() });

export const milestoneReply = z.object({ id: z.number(), number: z.number().optional(), title: z.string() });

export const issueReply = z.object({
  id: z.number().optional(),
  number: z.number().int().positive(),
  html_url: text,
  title: text,
  body: text,
  state: text,
  user: userReply.nullish(),
  labels: listReply(z.union([z.string(), z.object({ name: z.string() }).transform((label) => label.name)])),
  assignees: listReply(userReply.nullable()),
  milestone: z.object({ title: text }).nullish(),
  due_date: z.string().nullish(),
  pull_request: z.object({ draft: z.boolean().optional(), merged_at: z.string().nullish() }).nullish(),
  draft: z.boolean().optional(),
  created_at: text,
  updated_at: text,
});
export type IssueReply = z.infer<typeof issueReply>;

export const commentReply = z.object({
  id: z.number(),
  html_url: text,
  body: text,
  user: userReply.nullish(),
  created_at: text,
});

export const repositoryReply = z.object({
  id: z.number(),
  full_name: z.string(),
  name: text,
  owner: z.object({ login: z.string(), visibility: z.string().optional() }),
  description: text,
  html_url: text,
  default_branch: text,
  private: z.boolean(),
  internal: z.boolean().optional(),
  visibility: z.string().optional(),
  archived: z.boolean().default(false),
  fork: z.boolean().default(false),
  has_issues: z.boolean().default(true),
  has_pull_requests: z.boolean().default(true),
  external_tracker: z.unknown().optional(),
  /** Gitea before 1.23 and Forgejo 7 leave it out. */
  topics: z.array(z.string()).nullish(),
});
export type RepositoryReply = z.infer<typeof repositoryReply>;

/** `repo` is the name that was asked for. The issue's address has the present one, after a rename or a transfer. */
export function toIssue(repo: string, reply: IssueReply): Issue {
  const { id, html_url, user, due_date, pull_request, draft, ...alike } = reply;
  return {
    ...alike,
    repo: /\/\/[^/]+\/(?:.*\/)?([^/]+\/[^/]+)\/(?:issues|pulls?)\/\d+$/.exec(html_url)?.[1] ?? repo,
    ...(pull_request && { is_pull_request: true }),
    ...(pull_request?.merged_at && { merged: true as const }),
    url: html_url,
    state: reply.state === "closed" ? "closed" : "open",
    author: user?.login ?? "",
    assignees: reply.assignees.flatMap((assignee) => assignee?.login ?? []),
    milestone: reply.milestone?.title ?? null,
    due: due_date?.slice(0, 10) ?? null,
  };
}

export function toRepository(reply: RepositoryReply): Repository {
  const { owner, internal, visibility, has_issues, has_pull_requests, external_tracker, ...alike } = reply;
  const restricted = [visibility, owner.visibility].some((level) => level && level !== "public");
  return {
    ...alike,
    owner: owner.login,
    private: alike.private || internal === true || restricted,
    open_to_accounts: !alike.private && owner.visibility === "limited",
    topics: alike.topics ?? [],
  };
}
