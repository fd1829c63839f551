import type { IssueRef } from "../trackers/sink.ts";
import { defineTrackerAction } from "./action.ts";

export const issueUncomment = defineTrackerAction<IssueRef & { id: number }>({
  name: "issue.uncomment",
  description: "Deletes a comment that a step made.",
  repositories: ["repo"],
  counts: "never",
  internal: true,
  async perform(step) {
    const { id, ...ref } = step.input;
    await step.writer.writeRepeatable(ref.repo, (sink, call) => sink.deleteComment(ref, id, call));
    return { outcome: "comment_deleted", output: {} };
  },
});
