/** Stores the policy. Neither a mistake in its file nor the loss of that file ever allows more than before. */
import { cleanJson } from "../../language/events/values.ts";
import { POLICY_FILE, type Policy } from "../../language/policy/policy.ts";
import type { PolicyReading } from "../../language/policy/policy-file.ts";
import type { Problem } from "../../language/problem.ts";
import type { Revision } from "./revise.ts";

/** Gives the policy in force afterwards. `kept` names the file when its last good version is that one. */
export function syncPolicy(
  revision: Revision,
  { policy, problems }: PolicyReading,
  { prune }: { prune: boolean },
): PolicyReading & { kept: string[] } {
  const stored: Policy | undefined = revision.before.policy;
  if (policy?.fault && stored && !stored.fault) return { policy: stored, problems, kept: [POLICY_FILE] };
  if (!policy && stored && !prune) {
    const message = "this file is gone; the policy stays as it was until you restore it or sync with --prune";
    const gone: Problem = { file: POLICY_FILE, line: 1, severity: "error", message };
    return { policy: stored, problems: [gone], kept: [] };
  }
  if (policy) revision.put("policy", POLICY_FILE, cleanJson(policy));
  else if (stored) revision.remove("policy", POLICY_FILE);
  return { policy, problems, kept: [] };
}
