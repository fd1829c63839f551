/** Asking for reviews of a pull request. */

import { refusal } from "../refusals.ts";
import type { Call, IssueRef, Reviewer, ReviewRequests, ReviewStatus } from "../sink.ts";
import { sameReviewer } from "../warnings.ts";
import type { Dialect } from "./dialect.ts";
import {
  listReviews,
  pullPath,
  pullReply,
  requestsAmong,
  requestsOf,
  requestsReply,
  reviewReply,
  sentAmong,
} from "./pulls.ts";
import { listReply } from "./replies.ts";

export function reviewRequests(forge: Dialect): ReviewRequests {
  const { api } = forge;

  async function read(ref: IssueRef, { signal }: Call): Promise<ReviewStatus | null> {
    const pull = await api.find(pullReply, { path: pullPath(ref), tolerate: [404], signal });
    if (!pull) return null;
    const reviews = await listReviews(forge, ref, { signal });
    return {
      pull: forge.toIssue(ref.repo, pull),
      requested: forge.listsRequestsAsReviews ? requestsAmong(reviews) : requestsOf(pull),
      reviewed: sentAmong(reviews).map(({ author }) => author),
    };
  }

  function change(method: "POST" | "DELETE", ref: IssueRef, { name, team }: Reviewer, { signal }: Call) {
    const body = team ? { reviewers: [], team_reviewers: [name] } : { reviewers: [name] };
    return { method, path: `${pullPath(ref)}/requested_reviewers`, body, signal };
  }

  return {
    read,
    async request(ref, reviewer, call) {
      // Gitea would take an e-mail address, and then list a name by which the request could not be recognised.
      if (reviewer.name.includes("@")) throw refusal("Give a user's or a team's name, not an address.");
      const reply = forge.listsRequestsAsReviews
        ? listReply(reviewReply).transform(requestsAmong)
        : requestsReply.transform(requestsOf);
      const isIn = (requested: Reviewer[] = []): boolean => requested.some((one) => sameReviewer(one, reviewer));
      if (isIn(await api.read(reply, change("POST", ref, reviewer, call)))) return;
      // A reply may show only what is new, and some names are passed over in silence.
      if (isIn((await read(ref, call))?.requested)) return;
      throw refusal(`${api.server.name} passed over the request. Check the name, and its access to ${ref.repo}.`);
    },
    async withdraw(ref, reviewer, call) {
      await api.send(change("DELETE", ref, reviewer, call));
    },
  };
}
