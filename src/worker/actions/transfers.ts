/** On GitHub a person can transfer an issue to another repository, and a request for its old address follows it. */

import type { TrackerStep } from "../../actions/step.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Repository } from "../../trackers/forge.ts";
import { onRefusal } from "../../trackers/refusals.ts";
import type { IssueRef } from "../../trackers/sink.ts";
import { sameName } from "../../trackers/warnings.ts";
import { enforcePolicy } from "../policy.ts";

/** Whether the issue is in another repository than the one named, which is not so when that was only renamed. */
export async function isElsewhere(step: TrackerStep<unknown>, named: string, issue: IssueRef): Promise<boolean> {
  if (sameName(named, issue.repo)) return false;
  return !sameName((await readRepository(step, named))?.full_name ?? named, issue.repo);
}

/** The policy has checked the repository that the step names. Before a write follows the issue, it checks the other. */
export async function checkTransfer(step: TrackerStep<{ repo: string }>, issue: IssueRef): Promise<void> {
  const { services, loaded, attempt, input } = step;
  if (!(await isElsewhere(step, input.repo, issue))) return;
  const there = { ...(input as JsonObject), repo: issue.repo };
  await enforcePolicy(services, loaded, attempt, there, await services.catalogues.latest());
}

/** Null where there is no forge, or it will not say. A write to a repository that is missing then fails by itself. */
export async function readRepository({ writer }: TrackerStep<unknown>, repo: string): Promise<Repository | null> {
  const { forge } = writer;
  return forge ? writer.call((_sink, call) => forge.getRepository(repo, call)).catch(onRefusal(() => null)) : null;
}
