import { SECOND } from "../common/duration.ts";
import { defineAction } from "./action.ts";

/** What the model proposes become steps of their own, to which the policy, approval and the caps apply. */
export const askModel = defineAction({
  name: "instruction",
  description: "Asks the model for an instruction's tasks.",
  repositories: [],
  counts: "never",
  internal: true,
  needsNoGrant: true,
  asksModel: true,
  approval: "never",
  // Two requests: the first, and a repair.
  placement: { timeoutMs: (settings) => 2 * settings.LLM_TIMEOUT_SECONDS * SECOND },
  perform: (step) => step.askModel(),
});
