/** Gitea and Forgejo. */
import { ISSUE_ECHOES, subjectOf } from "../forges/events.ts";
import type { TrackerKind, WebhookHeaders } from "../kind.ts";
import { isOwnerAndName } from "../names.ts";
import { identify } from "./identity.ts";
import { subscriptionsOf } from "./subscriptions.ts";

function headersOf(own: string, other: string): WebhookHeaders {
  return {
    // Some versions leave the first header empty for a package, which `connect` uses as its test.
    event: [`x-${own}-event`, `x-${other}-event`, `x-${own}-event-type`, `x-${other}-event-type`],
    delivery: [`x-${own}-delivery`, `x-${other}-delivery`],
    proofs: [
      { kind: "hmac-sha256", header: `x-${own}-signature` },
      { kind: "hmac-sha256", header: `x-${other}-signature` },
    ],
  };
}

export const gitea: TrackerKind = {
  name: "gitea",
  variables: { url: "GITEA_URL", token: "GITEA_TOKEN" },
  selectedBy: ["url"],
  envExample: "# Open issues on Gitea or Forgejo.\n#GITEA_URL=https://git.example.com\n#GITEA_TOKEN=",
  isRepository: isOwnerAndName,
  forge: {
    title: "Gitea",
    // Forgejo also sends Gitea's headers.
    routes: { forgejo: headersOf("forgejo", "gitea"), gitea: headersOf("gitea", "forgejo") },
    signsInsideForm: true,
    // The hook's test button sends a push that goes nowhere.
    isPing(event, payload) {
      const { before, after } = Object(payload);
      return event === "push" && typeof after === "string" && before === after;
    },
    identify,
    subjectOf,
    hookOwner(event, payload, headers) {
      const name = Object(payload).repository?.full_name;
      if (typeof name !== "string" || !isOwnerAndName(name)) return undefined;
      // Forgejo and older versions of Gitea do not say, but no repository's hook is told of its creation.
      const target = headers["x-gitea-hook-installation-target-type"] ?? (event === "repository" ? "" : "repository");
      return target === "repository" || target === "default" ? name : name.split("/")[0];
    },
    // A pull request's title says whether it is a draft.
    echoes: [...ISSUE_ECHOES, "pull_request.ready_for_review", "pull_request.converted_to_draft"],
    subscriptionsOf,
    answersProvisional: true,
    gitUrl: (url) => url && new URL(url).href.replace(/\/$/, ""),
  },
};
