import type { TrackerKind } from "../kind.ts";
import { isOwnerAndName } from "../names.ts";

export const rest: TrackerKind = {
  name: "rest",
  variables: { url: "ISSUE_CORE_URL", token: "ISSUE_CORE_TOKEN" },
  selectedBy: ["url"],
  isRepository: isOwnerAndName,
};
