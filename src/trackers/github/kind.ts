/** GitHub and GitHub Enterprise Server. */
import { ISSUE_ECHOES, publishedOnce, subjectOf } from "../forges/events.ts";
import type { TrackerKind } from "../kind.ts";
import { isOwnerAndName } from "../names.ts";
import { splitDue } from "./due.ts";

export const HOSTED_API = "https://api.github.com";

export const github: TrackerKind = {
  name: "github",
  variables: {
    url: "GITHUB_API_URL",
    token: "GITHUB_TOKEN",
    appId: "GITHUB_APP_ID",
    keyFile: "GITHUB_APP_PRIVATE_KEY_FILE",
  },
  envExample: "# Open issues on GitHub.\n#ISSUE_SINK=github\n#GITHUB_TOKEN=",
  isRepository: isOwnerAndName,
  forge: {
    title: "GitHub",
    routes: {
      github: {
        event: ["x-github-event"],
        delivery: ["x-github-delivery"],
        proofs: [{ kind: "hmac-sha256", header: "x-hub-signature-256" }],
      },
    },
    isPing: (event) => event === "ping",
    /** An App's hook gets what an organisation's gets, with `installation` added. Stored ids are made of these texts. */
    identify(event, payload, json) {
      const { installation, ...others } = Object(payload);
      const common = Buffer.from(JSON.stringify(others));
      const once = publishedOnce("github.release.published", event, payload);
      if (installation) return { texts: [common, json], once };
      return { texts: common.equals(json) ? [json] : [json, common], once };
    },
    subjectOf,
    echoes: ISSUE_ECHOES,
    plainBody: (body) => splitDue(body).body,
    transfersIssues: true,
    numbersRunsByFile: true,
    gitUrl: (url = HOSTED_API) => new URL(url).origin.replace("//api.", "//"),
  },
};
