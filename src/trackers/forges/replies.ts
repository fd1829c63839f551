/** The JSON that Gitea, Forgejo and GitHub have in common. Only what identifies a thing is required. */
import * as z from "zod";
import type { Repository } from "../forge.ts";
import type { Issue } from "../sink.ts";

const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");

export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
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
  labels: listOf(z.union([z.string(), z.object({ name: z.string() }).transform((label) => label.name)])),
  assignees: listOf(userReply.nullable()),
  milestone: z.object({ title: text }).nullish(),
  due_date: z.string().nullish(),
  pull_request: z.unknown().optional(),
  created_at: text,
  updated_at: text,
});
export type IssueReply = z.infer<typeof issueReply>;

export const commentReply = z.object({ id: z.number(), html_url: text, body: text, user: userReply.nullish() });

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
  /** Gitea before 1.23 and Forgejo 7 leave it out. */
  topics: z.array(z.string()).nullish(),
});
export type RepositoryReply = z.infer<typeof repositoryReply>;

/** `repo` is the name that was asked for. The issue's address has the present one, after a rename or a transfer. */
export function toIssue(repo: string, reply: IssueReply): Issue {
  return {
    repo: /\/\/[^/]+\/(?:.*\/)?([^/]+\/[^/]+)\/(?:issues|pulls?)\/\d+$/.exec(reply.html_url)?.[1] ?? repo,
    number: reply.number,
    url: reply.html_url,
    title: reply.title,
    body: reply.body,
    state: reply.state === "closed" ? "closed" : "open",
    author: reply.user?.login ?? "",
    labels: reply.labels,
    assignees: reply.assignees.flatMap((user) => user?.login ?? []),
    milestone: reply.milestone?.title ?? null,
    due: reply.due_date?.slice(0, 10) ?? null,
    created_at: reply.created_at,
    updated_at: reply.updated_at,
  };
}

export function toRepository(reply: RepositoryReply): Repository {
  const { id, full_name, name, owner, description, html_url, default_branch, archived, fork, topics } = reply;
  const restricted = [reply.visibility, owner.visibility].some((level) => level && level !== "public");
  return {
    id,
    full_name,
    name,
    owner: owner.login,
    description,
    html_url,
    default_branch,
    private: reply.private || reply.internal === true || restricted,
    open_to_accounts: !reply.private && owner.visibility === "limited",
    archived,
    fork,
    topics: topics ?? [],
  };
}
