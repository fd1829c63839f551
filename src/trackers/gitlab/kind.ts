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
    echoes: ISSUE_ECHOES,
    plainBody,
    numbersPullsApart: true,
    pages: { issues: ["/-/issues/", "/-/work_items/"], pulls: "/-/merge_requests/" },
    gitUrl: (url) => url && new URL(url).href.replace(/(\/api\/v4)?\/?$/, ""),
  },
};
