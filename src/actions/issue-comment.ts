import { kindOf } from "../trackers/registry.ts";
import type { IssueRef } from "../trackers/sink.ts";
import { defineTrackerAction } from "./action.ts";
import { markdown, NUMBER_INPUTS } from "./shared/inputs.ts";
import { issueResult } from "./shared/issues.ts";

export const issueComment = defineTrackerAction<IssueRef & { body: string; once?: boolean }>({
  name: "issue.comment",
  description: "Comments on an issue.",
  input: {
    ...NUMBER_INPUTS,
    body: { ...markdown("The comment."), minLength: 1 },
    once: {
      type: "boolean",
      description:
        "Writes nothing if this step of this rule has commented on the issue in another run, or is about to.",
    },
  },
  required: ["number", "body"],
  repositories: ["repo"],
  counts: "with its task",
  undo: "Deletes the comment.",
  previews: {
    commented: "Comments on {issue}.",
    already_commented: "Writes nothing, since this step has commented on {issue} before.",
  },
  echoes: () => ["issue.commented"],
  async perform(step) {
    const { repo, number, body } = step.input;
    // Such a forge passes a comment on to wherever the issue was transferred, which the policy has to check first.
    const kind = kindOf(step.attempt.step.tracker, step.services.settings.trackers);
    if (kind?.forge?.transfersIssues) await step.existingIssue();
    if (step.input.once && !(await step.claimIssue("commented"))) {
      // It makes nothing, so the caps do not count it.
      await step.decide(
        async () => ({}),
        () => true,
      );
      return issueResult("already_commented", await step.existingIssue());
    }
    const { id, url } = await step.writer.comment(step.input, body);
    return {
      ...issueResult("commented", { repo, number, url }),
      undo: { action: "issue.uncomment", input: { repo, number, id } },
    };
  },
});
