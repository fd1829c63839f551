/** `issue.link` and `issue.unlink`, each of which is the other's undo. */
import { type IssueRef, type LinkKind, refOf } from "../trackers/sink.ts";
import { type Action, defineTrackerAction } from "./action.ts";
import { choice, ISSUE_NUMBER, NUMBER_INPUTS, text } from "./shared/inputs.ts";
import { issueResult } from "./shared/issues.ts";

export const issueLink = linkAction("link", "Links two issues.");
export const issueUnlink = linkAction("unlink", "Removes the link between two issues.");

function linkAction(verb: "link" | "unlink", description: string): Action {
  return defineTrackerAction<IssueRef & { other: number; other_repo?: string; kind?: LinkKind }>({
    name: `issue.${verb}`,
    description,
    input: {
      ...NUMBER_INPUTS,
      other: { ...ISSUE_NUMBER, description: "The issue that it depends on, or its sub-issue." },
      other_repo: text("The repository of the other issue. Default: the same."),
      kind: { ...choice("The kind of link.", ["dependency", "sub_issue"]), default: "dependency" },
    },
    required: ["number", "other"],
    repositories: ["repo", "other_repo"],
    counts: "with its task",
    undo: "The opposite, unless the forge showed that there was nothing to do.",
    async perform(step) {
      const { repo, number, other, other_repo = repo, kind = "dependency" } = step.input;
      const issue = await step.existingIssue();
      const link = [{ ...refOf(issue), repo, number }, { repo: other_repo, number: other }, kind] as const;
      const { was } = await step.decide(
        async () => ({ was: await step.writer.call(async (sink, call) => sink.isLinked?.(...link, call)) }),
        (found) => found.was === (verb === "link"),
      );
      await step.writer.writeRepeatable(repo, (sink, call) => sink[verb](...link, call));
      // With nothing changed, an undo would remove somebody else's link, or make one that never was.
      if (was === (verb === "link")) return issueResult(`already_${verb}ed`, issue);
      const action = verb === "link" ? "issue.unlink" : "issue.link";
      return { ...issueResult(`${verb}ed`, issue), undo: { action, input: { repo, number, other, other_repo, kind } } };
    },
  });
}
