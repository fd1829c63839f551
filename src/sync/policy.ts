/** Stores the policy. Neither a mistake in its file nor the loss of that file ever allows more than before. */

import { OWN_SOURCE } from "../language/catalogue.ts";
import { cleanJson } from "../language/events/values.ts";
import { grantOf, POLICY_FILE, type Policy } from "../language/policy/policy.ts";
import type { PolicyReading } from "../language/policy/policy-file.ts";
import { errorIn, type SyncReport } from "./report.ts";
import type { Revision } from "./revise.ts";

type PolicySync = Pick<SyncReport, "problems" | "kept"> & { policy: Policy | undefined };

const GONE = "this file is gone; the policy stays as it was until you restore it or sync with --prune";

/** Gives the policy that is in force afterwards. */
export function syncPolicy(revision: Revision, reading: PolicyReading, { prune }: { prune: boolean }): PolicySync {
  const stored = revision.before.policy;
  const broke = reading.policy?.fault && stored && !stored.fault;
  const vanished = !reading.policy && stored && !prune;
  const policy = broke || vanished ? withNewSourcesHeld(revision, stored, reading.sources) : reading.policy;
  if (policy) revision.put("policy", POLICY_FILE, cleanJson(policy));
  else if (stored) revision.remove("policy", POLICY_FILE);
  return {
    policy,
    problems: vanished ? [errorIn(POLICY_FILE, GONE)] : reading.problems,
    kept: broke ? [POLICY_FILE] : [],
  };
}

/** A source that arrives now may have its entry in the file that cannot be read, so it must not get the defaults. */
function withNewSourcesHeld({ before }: Revision, stored: Policy, sources: string[]): Policy {
  const inUse = [...before.definitions.values()].filter(({ status }) => status !== "inactive");
  const known = new Set([OWN_SOURCE, ...Object.keys(stored.sources), ...inUse.map(({ source }) => source)]);
  const held = sources.filter((name) => !known.has(name)).map((name) => [name, { ...grantOf(name), actions: [] }]);
  return { ...stored, sources: { ...stored.sources, ...Object.fromEntries(held) } };
}
