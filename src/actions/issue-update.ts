import { distinctNames } from "../common/names.ts";
import { StepFailure } from "../engine/step-errors.ts";
import type { IssueRef } from "../trackers/sink.ts";
import { foundIn, missingFrom, sameValue } from "../trackers/warnings.ts";
import { defineTrackerAction } from "./action.ts";
import { choice, FIELD_INPUTS, NUMBER_INPUTS, names } from "./shared/inputs.ts";
import {
  fieldsOf,
  givenFields,
  type IssueFields,
  isGiven,
  issueResult,
  ofBothKinds,
  restoring,
} from "./shared/issues.ts";

type Input = IssueRef & IssueFields & { add_labels?: string[]; remove_labels?: string[]; add_assignees?: string[] };

export const issueUpdate = defineTrackerAction<Input>({
  name: "issue.update",
  description: "Changes an issue.",
  input: {
    ...NUMBER_INPUTS,
    ...FIELD_INPUTS,
    add_labels: names("Labels to add."),
    remove_labels: names("Labels to remove."),
    add_assignees: names("Assignees to add."),
    state: choice("Closes or reopens it.", ["open", "closed"]),
  },
  required: ["number"],
  repositories: ["repo"],
  counts: "with its task",
  undo: "Restores the fields that it changed.",
  previews: { updated: "Changes {issue}." },
  echoes: ({ title, body, labels, add_labels, remove_labels, assignees, add_assignees, state }) =>
    ofBothKinds([
      [title, body].some(isGiven) && "edited",
      [labels, add_labels, remove_labels].some(isGiven) && "labeled",
      (labels !== undefined || isGiven(remove_labels)) && "unlabeled",
      [assignees, add_assignees].some(isGiven) && "assigned",
      assignees !== undefined && "unassigned",
      isGiven(state) && state !== "open" && "closed",
      isGiven(state) && state !== "closed" && "reopened",
    ]),
  async perform(step) {
    const { add_labels, remove_labels, add_assignees, ...input } = step.input;
    const issue = await step.existingIssue();
    const patch = fieldsOf(input, givenFields(input));
    if (issue.merged && patch.state === "open")
      throw new StepFailure(`${issue.url} is merged, and cannot be reopened.`);
    // Gitea refuses any state for it, even the one that it has.
    if (issue.merged) delete patch.state;
    if (add_labels || remove_labels) {
      const labels = distinctNames([...(input.labels ?? issue.labels), ...(add_labels ?? [])]);
      patch.labels = missingFrom(remove_labels ?? [], labels);
    }
    if (add_assignees) patch.assignees = distinctNames([...(input.assignees ?? issue.assignees), ...add_assignees]);
    const given = givenFields(patch);
    const changesNothing = (): boolean => given.every((name) => sameValue(issue[name], patch[name]));
    const before = await step.decide(async () => fieldsOf(issue, given), changesNothing);
    const relabel = patch.labels && !input.labels ? { relabel: true as const } : {};
    const after = fieldsOf(await step.changeIssue(issue, { ...patch, ...relabel }), given);
    // What somebody else has added meanwhile is not ours to take back.
    after.labels &&= foundIn(
      [before.labels, input.labels, add_labels].flatMap((given) => given ?? []),
      after.labels,
    );
    return { ...issueResult("updated", issue), undo: restoring(issue, before, after) };
  },
});
