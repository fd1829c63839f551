/** Reading a pull request: its reviews, and the files that it changes. */

import * as z from "zod";
import type { BoundedRead, PullDetails, Review } from "../forge.ts";
import { repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call, IssueRef, Reviewer } from "../sink.ts";
import { collect, type Dialect } from "./dialect.ts";
import { filesOfBranch } from "./pushes.ts";
import { issueReply, listReply, userReply } from "./replies.ts";

export const requestsReply = z.object({
  requested_reviewers: listReply(userReply.nullable()),
  requested_teams: listReply(z.object({ slug: z.string() })),
});
const branchReply = z.object({ ref: z.string().default(""), sha: z.string().default("") }).prefault({});
export const pullReply = issueReply.extend({
  ...requestsReply.shape,
  base: branchReply,
  head: branchReply,
  changed_files: z.number().nullish(),
});
export type PullReply = z.infer<typeof pullReply>;

export const reviewReply = z.object({
  state: z.string(),
  user: userReply.nullish(),
  team: z.object({ name: z.string() }).nullish(),
  dismissed: z.boolean().optional(),
  submitted_at: z.string().nullish(),
});
type ReviewReply = z.infer<typeof reviewReply>;

export const fileReply = z
  .object({ filename: z.string(), previous_filename: z.string().optional(), status: z.string().optional() })
  .transform(({ filename, previous_filename: before, status }) =>
    before && status !== "copied" ? [filename, before] : [filename],
  );

/** The state of a review that is only asked for, on a forge that lists those among the reviews. */
const REQUESTED = "REQUEST_REVIEW";
/** The state of a review that its author has not sent yet. */
const DRAFT = "PENDING";
const SENT_STATES: Record<string, Review["state"]> = {
  APPROVED: "approved",
  CHANGES_REQUESTED: "changes_requested",
  REQUEST_CHANGES: "changes_requested",
  COMMENTED: "commented",
  COMMENT: "commented",
  DISMISSED: "dismissed",
};

export function pullPath(ref: IssueRef): string {
  return `${repoPath(ref.repo)}/pulls/${Number(ref.number)}`;
}

export function listReviews(forge: Dialect, ref: IssueRef, { signal }: Call): Promise<ReviewReply[]> {
  return collect(forge.list(reviewReply, { path: `${pullPath(ref)}/reviews`, signal }));
}

export async function pullDetails(
  forge: Dialect,
  ref: IssueRef,
  fields: (keyof PullDetails)[],
  call: Call,
): Promise<Partial<PullDetails>> {
  const isInReviews = (field: string): boolean =>
    field === "reviews" || (field === "requested_reviewers" && forge.listsRequestsAsReviews);
  const details = fields.every(isInReviews)
    ? {}
    : detailsOf(forge, await forge.api.read(pullReply, { path: pullPath(ref), signal: call.signal }));
  if (!fields.some(isInReviews)) return details;
  const reviews = await listReviews(forge, ref, call);
  const requests = forge.listsRequestsAsReviews && { requested_reviewers: usersAmong(requestsAmong(reviews)) };
  return { ...details, ...requests, reviews: sentAmong(reviews) };
}

/** What a pull request says of itself. */
export function detailsOf(forge: Dialect, pull: PullReply): Partial<PullDetails> {
  return {
    // Gitea before 1.22 and Forgejo 7 show a draft only by its title.
    draft: pull.draft ?? /^(WIP:|\[WIP\])/i.test(pull.title),
    base_branch: pull.base.ref,
    ...(!forge.listsRequestsAsReviews && { requested_reviewers: usersAmong(requestsOf(pull)) }),
  };
}

export function sentAmong(reviews: ReviewReply[]): Review[] {
  return reviews.flatMap(({ user, submitted_at, dismissed, ...review }) => {
    const state = SENT_STATES[review.state];
    if (!state) return [];
    return { author: user?.login ?? "", state: dismissed ? "dismissed" : state, submitted_at: submitted_at ?? "" };
  });
}

export function requestsOf({ requested_reviewers, requested_teams }: z.infer<typeof requestsReply>): Reviewer[] {
  return [
    ...requested_reviewers.flatMap((user) => (user ? { name: user.login, team: false } : [])),
    ...requested_teams.map(({ slug }) => ({ name: slug, team: true })),
  ];
}

/** Older versions keep a request beside the review that has answered it, so each reviewer's last entry decides. */
export function requestsAmong(reviews: ReviewReply[]): Reviewer[] {
  const open = new Map<string, Reviewer>();
  for (const { state, user, team } of reviews) {
    const reviewer = { name: team?.name ?? user?.login ?? "", team: Boolean(team) };
    if (state === REQUESTED) open.set(JSON.stringify(reviewer), reviewer);
    else if (state !== DRAFT) open.delete(JSON.stringify(reviewer));
  }
  return [...open.values()];
}

function usersAmong(reviewers: Reviewer[]): string[] {
  return reviewers.filter(({ team }) => !team).map(({ name }) => name);
}

export async function pullFiles(forge: Dialect, ref: IssueRef, head: string, read: BoundedRead): Promise<string[]> {
  const { signal } = read;
  const pull = await forge.api.read(pullReply, { path: pullPath(ref), signal });
  if (!(await forge.listsFilesOf(ref, pull, head || pull.head.sha, read))) {
    return filesOfBranch(forge, ref.repo, pull.base.sha, head || pull.head.sha, read);
  }
  const paths = new Set<string>();
  for await (const names of forge.list(fileReply, { path: `${pullPath(ref)}/files`, signal })) {
    for (const name of names) paths.add(name);
    if (paths.size > read.max) throw refusal(`${ref.repo}#${ref.number} changes more than ${read.max} files.`);
  }
  return [...paths].sort();
}
