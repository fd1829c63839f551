/** What the webhooks of Gitea, Forgejo and GitHub have in common. */
import type { Json } from "../../common/json.ts";
import type { ForgeDelivery } from "../../language/events/identity.ts";
import type { ForgeKind } from "../kind.ts";

const CHANGES = ["closed", "reopened", "edited", "labeled", "unlabeled", "assigned", "unassigned"];

/** The `issue.*` actions work on pull requests too. */
export const ISSUE_ECHOES = [
  ...[...CHANGES, "opened", "commented", "milestoned", "demilestoned"].map((verb) => `issue.${verb}`),
  ...[...CHANGES, "review_requested", "review_request_removed"].map((verb) => `pull_request.${verb}`),
];

export const subjectOf: ForgeKind["subjectOf"] = (payload) => {
  const { repository, issue, pull_request } = Object(payload);
  const { number, html_url } = Object(issue ?? pull_request);
  return { repo: repository?.full_name, number, page: html_url };
};

/** A release is published once, or twice if it begins as a pre-release. Any later edit shows that it was. */
export function publishedOnce(type: string, event: string, payload: Json): ForgeDelivery["once"] {
  if (event !== "release") return undefined;
  const { action, repository, release } = Object(payload);
  const identity = [repository?.id, release?.id, release?.tag_name, release?.prerelease === true];
  return { type, identity, isAnnouncement: action === "published" };
}
