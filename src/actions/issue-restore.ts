import type { IssueRef } from "../trackers/sink.ts";
import { missingFrom, sameValue } from "../trackers/warnings.ts";
import { defineTrackerAction } from "./action.ts";
import { fieldsOf, givenFields, type IssueFields, issueResult } from "./shared/issues.ts";

type Change = { before: IssueFields; after: IssueFields };

export const issueRestore = defineTrackerAction<IssueRef & Change>({
  name: "issue.restore",
  description: "Puts back the fields that a step changed, as far as nobody has changed them since.",
  repositories: ["repo"],
  counts: "never",
  internal: true,
  restoresFields: true,
  async perform(step) {
    const issue = await step.existingIssue();
    const { before, after } = rebased(issue.labels, step.input);
    const staysMerged = issue.merged && before.state === "open";
    if (staysMerged) step.writer.warnings.push("Somebody has merged it since, so it was not reopened.");
    const differing = givenFields(before).filter(
      (name) => !sameValue(issue[name], before[name]) && !(name === "state" && staysMerged),
    );
    // Labels are put back one by one, so an earlier attempt may have ended half-way.
    const { labelsAreOurs } = await step.attempt.decide(async () => ({
      labelsAreOurs: sameValue(issue.labels, after.labels),
    }));
    const untouched = differing.filter((name) =>
      name === "labels" ? labelsAreOurs : sameValue(issue[name], after[name]),
    );
    for (const name of differing.filter((one) => !untouched.includes(one))) {
      step.writer.warnings.push(`Somebody has changed the ${name} since, so that was left as it is.`);
    }
    const relabel = untouched.includes("labels") ? { relabel: true as const } : {};
    if (untouched.length > 0) await step.changeIssue(issue, { ...fieldsOf(before, untouched), ...relabel });
    return issueResult("restored", issue);
  },
});

/** The same change of labels, from and to what the issue has now. Other people's labels come and go unhindered. */
function rebased(present: string[], { before, after }: Change): Change {
  if (!before.labels || !after.labels) return { before, after };
  const [added, removed] = [missingFrom(before.labels, after.labels), missingFrom(after.labels, before.labels)];
  const others = missingFrom([...added, ...removed], present);
  return { before: { ...before, labels: [...others, ...removed] }, after: { ...after, labels: [...others, ...added] } };
}
