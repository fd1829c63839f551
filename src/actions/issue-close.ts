import { StepFailure } from "../engine/step-errors.ts";
import type { IssuePatch, IssueRef } from "../trackers/sink.ts";
import { defineTrackerAction } from "./action.ts";
import { choice, markdown, NUMBER_INPUTS } from "./shared/inputs.ts";
import { echoesOfClosing, issueResult, restoring } from "./shared/issues.ts";

/** With `created_at`, only that very issue is closed, and not one that has taken its number in a new repository. */
type Input = IssueRef & { comment?: string; reason?: IssuePatch["reason"]; created_at?: string };

export const issueClose = defineTrackerAction<Input>({
  name: "issue.close",
  description: "Closes an issue.",
  input: {
    ...NUMBER_INPUTS,
    comment: markdown("Said on closing."),
    reason: choice("Why, where the tracker records that.", ["completed", "not_planned"]),
  },
  required: ["number"],
  repositories: ["repo"],
  counts: "with its task",
  undo: "Reopens the issue. A closing comment stays.",
  writesText: ({ comment }) => Boolean(comment),
  previews: { closed: "Closes {issue}.", already_closed: "Writes nothing, since {issue} is closed already." },
  echoes: (input) => [...echoesOfClosing(input), "pull_request.closed"],
  async perform(step) {
    const { comment, reason = "completed", created_at } = step.input;
    const issue = await step.existingIssue();
    if (created_at && created_at !== issue.created_at)
      throw new StepFailure(`${issue.url} is not the issue that we made.`);
    const { wasOpen } = await step.decide(
      async () => ({ wasOpen: issue.state !== "closed" }),
      (found) => !found.wasOpen,
    );
    if (!wasOpen) return issueResult("already_closed", issue);
    if (comment) await step.writer.comment(issue, comment);
    await step.changeIssue(issue, { state: "closed", reason });
    return { ...issueResult("closed", issue), undo: restoring(issue, { state: "open" }, { state: "closed" }) };
  },
});
