/** A merge request's reviewers, and what they have said. */
import * as z from "zod";
import type { Forge, Review } from "../forge.ts";
import { collect } from "../forges/dialect.ts";
import { refusal } from "../refusals.ts";
import type { Call, IssueRef } from "../sink.ts";
import { sameName } from "../warnings.ts";
import { type GitLabApi, mergeRequestPath } from "./api.ts";
import type { Ids } from "./ids.ts";
import { requireList } from "./lists.ts";
import { type IssueReply, issueReply, noteReply, toIssue, userReply } from "./replies.ts";

const reviewerReply = z.object({ user: userReply, state: z.string() });
/** A reviewer stays listed after the review, in another state. */
const AWAITED = ["unreviewed", "review_started"];
/** GitLab's API has no list of reviews. These notes, which GitLab writes itself, record them. */
const VERDICTS: Record<string, Review["state"]> = {
  "approved this merge request": "approved",
  "requested changes": "changes_requested",
  "left review comments": "commented",
};
const WITHDRAWN = "unapproved this merge request";
const RESET = /^reset approvals from/;

export function gitlabReviews(api: GitLabApi, ids: Ids): Pick<Forge, "reviews" | "pullDetails"> {
  const read = (ref: IssueRef, { signal }: Call): Promise<IssueReply> =>
    api.read(issueReply, { path: mergeRequestPath(ref), signal });

  async function reviewersOf(ref: IssueRef, { signal }: Call): Promise<{ awaited: string[]; done: string[] }> {
    const all = await collect(api.list(reviewerReply, { path: `${mergeRequestPath(ref)}/reviewers`, signal }));
    const names = (isAwaited: boolean): string[] =>
      all.filter(({ state }) => AWAITED.includes(state) === isAwaited).map(({ user }) => user.username);
    return { awaited: names(true), done: names(false) };
  }

  /** A reviewer whose review has left no note of GitLab's has commented, at the time of their last comment. */
  async function reviewsOf(ref: IssueRef, done: string[], { signal }: Call): Promise<Review[]> {
    const query = { order_by: "created_at", sort: "asc" };
    const reviews: Review[] = [];
    const lastComments = new Map<string, string>();
    for await (const note of api.list(noteReply, { path: `${mergeRequestPath(ref)}/notes`, query, signal })) {
      const [author, said] = [note.author?.username ?? "", note.system ? note.body : ""];
      const state = Object.hasOwn(VERDICTS, said) && VERDICTS[said];
      if (state) reviews.push({ author, state, submitted_at: note.created_at });
      if (!note.system) lastComments.set(author, note.created_at);
      const withdraws = (one: Review): boolean =>
        said === WITHDRAWN
          ? one.author === author
          : RESET.test(said) && said.split(/[\s,]+/).includes(`@${one.author}`);
      for (const one of reviews) if (one.state === "approved" && withdraws(one)) one.state = "dismissed";
    }
    for (const author of done.filter((name) => !reviews.some((one) => one.author === name))) {
      const submitted_at = lastComments.get(author);
      if (submitted_at) reviews.push({ author, state: "commented", submitted_at });
    }
    return reviews.sort((a, b) => Date.parse(a.submitted_at) - Date.parse(b.submitted_at));
  }

  /** Gives the names of the reviewers that it then has. */
  async function setReviewers(ref: IssueRef, wanted: number[], { signal }: Call): Promise<string[]> {
    const body = { reviewer_ids: wanted.length > 0 ? wanted : [0] };
    const { reviewers } = await api.read(issueReply, { method: "PUT", path: mergeRequestPath(ref), body, signal });
    return reviewers.map(({ username }) => username);
  }

  return {
    async pullDetails(ref, fields, call) {
      const pull = fields.includes("draft") || fields.includes("base_branch") ? await read(ref, call) : null;
      const basics = pull ? { draft: pull.draft, base_branch: pull.target_branch } : {};
      if (!fields.includes("reviews") && !fields.includes("requested_reviewers")) return basics;
      const { awaited, done } = await reviewersOf(ref, call);
      const reviews = fields.includes("reviews") ? { reviews: await reviewsOf(ref, done, call) } : {};
      return { ...basics, ...reviews, requested_reviewers: awaited };
    },

    reviews: {
      async read(ref, call) {
        const pull = await api.find(issueReply, { path: mergeRequestPath(ref), tolerate: [404], signal: call.signal });
        if (!pull) return requireList(api, { ...ref, is_pull_request: true }, call).then(() => null);
        const { awaited, done } = await reviewersOf(ref, call);
        return { pull: toIssue(pull), requested: awaited.map((name) => ({ name, team: false })), reviewed: done };
      },

      async request(ref, { name, team }, call) {
        if (team) throw refusal("GitLab cannot ask a team for a review. Name its members as reviewers.");
        const id = await ids.user(name, call);
        if (id === undefined) throw refusal("GitLab has no such user.");
        const present = (await read(ref, call)).reviewers.map((one) => one.id);
        const others = present.filter((one) => one !== id);
        if (present.includes(id)) {
          if ((await reviewersOf(ref, call)).awaited.some((one) => sameName(one, name))) return;
          // The API can ask again only by taking the reviewer off the list first.
          await setReviewers(ref, others, call);
        }
        if ((await setReviewers(ref, [...others, id], call)).some((one) => sameName(one, name))) return;
        throw refusal("GitLab takes only somebody who can read the project, and on its free tier only one reviewer.");
      },

      async withdraw(ref, { name, team }, call) {
        const { reviewers } = await read(ref, call);
        const others = reviewers.filter(({ username }) => team || !sameName(username, name));
        if (others.length < reviewers.length)
          await setReviewers(
            ref,
            others.map(({ id }) => id),
            call,
          );
      },
    },
  };
}
