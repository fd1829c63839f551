import type { ResolveSpec } from "../language/task.ts";
import { decideResolve } from "../trackers/keyed/decide.ts";
import { defineTrackerAction } from "./action.ts";
import { KEY_INPUTS, markdown } from "./shared/inputs.ts";
import { echoesOfClosing, restoring } from "./shared/issues.ts";

export const issueResolve = defineTrackerAction<ResolveSpec>({
  name: "issue.resolve",
  description: "Closes the open issue of a key.",
  input: { ...KEY_INPUTS, comment: markdown("Said on closing.") },
  required: ["key"],
  repositories: ["repo"],
  counts: "never",
  undo: "Reopens the issue. A closing comment stays.",
  key: "resolves",
  skipsThrottle: true,
  approval: "asks once it would write",
  writesText: ({ comment }) => Boolean(comment),
  previews: {
    resolved: "Closes {issue}, the open issue of this key.",
    nothing_open: "Writes nothing, since this key has no open issue.",
    stale: "Writes nothing, since something newer has happened to this key.",
  },
  echoes: (input) => [...echoesOfClosing(input), "issue.edited"],
  async perform(step) {
    const held = await step.takeKey();
    const { key, cause, issue, observed } = held;
    const { outcome } = await step.attempt.decide(async () => {
      const chosen = decideResolve(key, cause, observed);
      if (chosen === "resolved" && issue) {
        await step.checkTransfer(issue);
        await step.requireApproval();
      }
      return { outcome: chosen };
    });
    if (outcome !== "resolved" || !issue) return held.result(outcome);
    const { comment } = step.input;
    if (comment) await step.writer.comment(issue, comment);
    const body = held.resolvedBody(issue.body);
    await step.changeIssue(issue, { state: "closed", reason: "completed", ...(body === issue.body ? {} : { body }) });
    return { ...held.result(outcome), undo: restoring(issue, { state: "open" }, { state: "closed" }) };
  },
});
