/** GitLab, hosted or self-managed. */
import { ISSUE_ECHOES } from "../forges/events.ts";
import type { TrackerKind } from "../kind.ts";
import { identify } from "./identity.ts";
import { isProjectPath } from "./names.ts";
import { plainBody } from "./plain-text.ts";

export const gitlab: TrackerKind = {
  name: "gitlab",
  variables: { url: "GITLAB_URL", token: "GITLAB_TOKEN" },
  // Other programs read GITLAB_URL too.
  selectedBy: ["url", "token"],
  envExample: "# Open issues on GitLab.\n#GITLAB_URL=https://gitlab.com\n#GITLAB_TOKEN=",
  isRepository: isProjectPath,
  forge: {
    title: "GitLab",
    routes: {
      gitlab: {
        event: ["x-gitlab-event"],
        // The first two are the same for a resend. Versions before 17.4 have neither.
        delivery: ["idempotency-key", "webhook-id", "x-gitlab-event-uuid"],
        proofs: [
          { kind: "token", header: "x-gitlab-token" },
          { kind: "standard-webhooks", header: "webhook-signature" },
        ],
      },
    },
    disablesFailingHooks: true,
    // A test looks like any other delivery.
    isPing: () => false,
    identify,
    subjectOf(payload) {
      const { object_kind, object_attributes, project, issue, merge_request } = Object(payload);
      // A pipeline has an `iid` too, and a comment's URL is its issue's with an anchor.
      const isItself = ["issue", "work_item", "merge_request"].includes(object_kind);
      const about = isItself ? object_attributes : object_kind === "note" ? (issue ?? merge_request) : undefined;
      const url = object_attributes?.url;
      const page = typeof url === "string" ? url.split("#", 1)[0] : undefined;
      return { repo: project?.path_with_namespace, number: about?.iid, page };
    },
    echoes: ISSUE_ECHOES,
    plainBody,
    numbersPullsApart: true,
    hasConfidentialParts: true,
    pages: { issues: ["/-/issues/", "/-/issues/incident/", "/-/work_items/"], pulls: "/-/merge_requests/" },
    gitUrl: (url) => url && new URL(url).href.replace(/(\/api\/v4)?\/?$/, ""),
  },
};
