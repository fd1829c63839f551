/** The operator's policy as it is stored, and what follows from it for one definition. */
import { actionNames } from "../../actions/registry.ts";
import { OWN_SOURCE } from "../catalogue.ts";
import type { ActivityDefinition, Governance } from "../definition.ts";
import { own } from "../expressions/types.ts";
import type { Grant } from "./policy-file.ts";

export const POLICY_FILE = "policy.yaml";
export const DEFAULT_CAPS = { max_tasks_per_run: 50, max_tasks_per_hour: 200 };
/** From the least strict to the strictest. */
export const APPROVALS = ["none", "instructions", "always"] as const;

export interface Policy {
  /** By the name of the source, with every default filled in. */
  sources: Record<string, Grant>;
  /** The first error of a file that has had no good version. Nothing is allowed while this is set. */
  fault: string | null;
}

const OTHERS: Grant = {
  read: ["*/*"],
  write: ["*/*"],
  actions: ["issue.*", ...actionNames((action) => action.grantedByDefault)],
  run_definitions: [],
  connections: [],
  private_to_public: [],
  approval: "instructions",
  ...DEFAULT_CAPS,
};

const OWN: Grant = {
  ...OTHERS,
  actions: ["*"],
  run_definitions: ["*"],
  connections: ["*"],
  approval: "none",
  max_tasks_per_run: Number.MAX_SAFE_INTEGER,
  max_tasks_per_hour: Number.MAX_SAFE_INTEGER,
};

/** The source's entry, with the defaults for what that lacks. */
export function grantOf(source: string, policy?: Policy): Grant {
  return { ...(source === OWN_SOURCE ? OWN : OTHERS), ...own(policy?.sources ?? {}, source) };
}

/** A definition's governance with its approval and caps held to the policy. */
export function governanceOf(
  { source, governance }: Pick<ActivityDefinition, "source" | "governance">,
  policy: Policy | undefined,
): Governance {
  const grant = grantOf(source, policy);
  const isStricter = APPROVALS.indexOf(governance.approval) > APPROVALS.indexOf(grant.approval);
  return {
    ...governance,
    approval: isStricter ? governance.approval : grant.approval,
    max_tasks_per_run: Math.min(governance.max_tasks_per_run, grant.max_tasks_per_run),
    max_tasks_per_hour: Math.min(governance.max_tasks_per_hour, grant.max_tasks_per_hour),
  };
}
