/** On GitHub a person can transfer an issue to another repository, and a request for its old address follows it. */
import type { JsonObject } from "../../language/json.ts";
import { sameName } from "../../trackers/losses.ts";
import type { IssueRef } from "../../trackers/sink.ts";
import { enforcePolicy } from "../policy.ts";
import { repositoryOf } from "./anchored-key.ts";
import type { TrackerStep } from "./tracker-step.ts";

/** Whether the issue is in another repository than the one named, which is not so when that was only renamed. */
export async function isElsewhere(step: TrackerStep<unknown>, named: string, issue: IssueRef): Promise<boolean> {
  if (sameName(named, issue.repo)) return false;
  return !sameName((await repositoryOf(step, named))?.full_name ?? named, issue.repo);
}

/** The policy has judged the repository that the step names. Before a write follows the issue, it judges the other. */
export async function judgeTransfer(step: TrackerStep<{ repo: string }>, issue: IssueRef): Promise<void> {
  const { services, loaded, attempt, input } = step;
  if (!(await isElsewhere(step, input.repo, issue))) return;
  const there = { ...(input as JsonObject), repo: issue.repo };
  await enforcePolicy(services, loaded, attempt, there, await services.catalogues.latest());
}
