/** What the sources of issues and pull requests share: their keys, their items, and how those are fetched. */

import * as z from "zod";
import { formatInstant } from "../language/calendar/instant.ts";
import type { ExpressionChecker } from "../language/definitions/checker.ts";
import { optional, text } from "../language/definitions/schema.ts";
import type { Path } from "../language/files/yaml.ts";
import type { IssueQuery } from "../trackers/forge.ts";
import type { ForgeAccess, IssueItem, SourceServices } from "./descriptor.ts";
import { type KeyValues, key, pastTime, repo, tracker } from "./keys.ts";

const MAX_ITEMS = 50_000;
export const PULL_FIELDS = ["draft", "base_branch", "requested_reviewers", "reviews"] as const;

/** Spelled as expressions give it back, so that an item of `for_each` is recognised as the list's own. */
const timestamp = z
  .string()
  .overwrite((time) => time && formatInstant(Date.parse(time)))
  .meta({ format: "date-time" });

/** A field with a default is costly. It keeps that default where no rule reads it. */
export const issueValue = z.object({
  repo: z.string(),
  number: z.int(),
  is_pull_request: z.boolean().default(false),
  title: z.string(),
  body: z.string().default(""),
  state: z.string(),
  url: z.string(),
  author: z.string(),
  labels: z.array(z.string()),
  assignees: z.array(z.string()),
  private: z.boolean().default(true).describe("Whether its repository is private, as `repos` tells that"),
  confidential: z.boolean().default(false).describe("Whether only members may see it. It then counts as private"),
  replied: z.boolean().default(false).describe("Whether somebody has commented or reviewed since our last comment"),
  created_at: timestamp,
  updated_at: timestamp,
});

const review = z.object({ author: z.string(), state: z.string(), submitted_at: timestamp });

export const pullRequestValue = issueValue.extend({
  draft: z.boolean().default(false),
  base_branch: z.string().default(""),
  requested_reviewers: z.array(z.string()).default([]).describe("The users whose review is still asked for"),
  reviews: z
    .array(review)
    .default([])
    .describe(
      "Oldest first, each with `author`, `submitted_at` and `state`: `approved`, `changes_requested`, `commented` or `dismissed`",
    ),
});

export const COSTLY_ISSUE_FIELDS = ["body", "private", "replied"];
export const COSTLY_PULL_FIELDS = [...COSTLY_ISSUE_FIELDS, ...PULL_FIELDS];

export const listKeys = {
  tracker,
  repo: { ...repo, unless: "org" },
  org: key(optional(text), "In place of `repo`: all of an organisation's or a user's that are not archived", "path"),
  state: key(z.enum(["open", "closed", "all"]).default("open"), "`open`, `closed` or `all`"),
  labels: key(z.array(text).default([]), "Only those with all of these labels", "names"),
  without_labels: key(z.array(text).default([]), "Only those with none of these labels", "names"),
  author: key(optional(text), "Only those that this user opened", "text"),
  assignee: key(optional(text), "Only those assigned to this user", "text"),
  updated_before: pastTime("Only those last changed before this"),
};
type ListRequest = KeyValues<typeof listKeys>;

export function checkPlace(source: ListRequest, checker: ExpressionChecker, path: Path): void {
  if (source.repo && source.org) checker.yaml.report([...path, "org"], 'give "repo" or "org", not both');
}

export function readsOfList(
  { org }: ListRequest,
  issuesOnly: boolean,
): ForgeAccess<"repo" | "org", { repo: string; private: boolean; is_pull_request: boolean }[]> {
  return org
    ? {
        kind: "owner",
        key: "org",
        repositoryOf: (item) => ({ repo: item.repo, private: item.private, issuesOnly: !item.is_pull_request }),
      }
    : { kind: "repository", key: "repo", issuesOnly };
}

export function fetchList(
  request: ListRequest,
  kind: IssueQuery["kind"],
  services: SourceServices,
): Promise<IssueItem[]> {
  const { repo, org, state, labels, without_labels, author, assignee, updated_before } = request;
  const before = updated_before ? new Date(updated_before) : undefined;
  const query = { kind, state, labels, without_labels, author, assignee, updated_before: before };
  return services.readForge({ items: MAX_ITEMS, slow: true }, async (forge, bounds) => {
    const found = await (org ? forge.listOwnerIssues(org, query, bounds) : forge.listIssues(repo, query, bounds));
    return services.withCostlyFields(found, forge, bounds);
  });
}
