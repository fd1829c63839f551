/** The operator's policy as it is stored, and what follows from it for one definition. */
import { OWN_SOURCE } from "../catalogue.ts";
import type { ActivityDefinition, Approval, Governance } from "../definition.ts";

export const POLICY_FILE = "policy.yaml";
export const DEFAULT_CAPS = { max_tasks_per_run: 50, max_tasks_per_hour: 200 };
/** From least to most. */
export const APPROVALS = ["none", "instructions", "always"] as const;

/** What the definitions of one source may do. The lists are globs. */
export interface Grant {
  read: string[];
  write: string[];
  actions: string[];
  /** Definitions of other sources that `definition.run` may start, which then act with their own rights. */
  run_definitions: string[];
  /** Public repositories that may be written to with what was read from private ones. */
  private_to_public: string[];
  /** The least. */
  approval: Approval;
  max_tasks_per_run: number;
  max_tasks_per_hour: number;
}

export interface Policy {
  /** By the name of the source, with every default filled in. */
  sources: Record<string, Grant>;
  /** The first error of a file that has had no good version. Nothing is allowed while this is set. */
  fault: string | null;
}

const OTHERS: Grant = {
  read: ["*/*"],
  write: ["*/*"],
  actions: ["issue.*"],
  run_definitions: [],
  private_to_public: [],
  approval: "instructions",
  ...DEFAULT_CAPS,
};

const OWN: Grant = {
  ...OTHERS,
  actions: ["*"],
  run_definitions: ["*"],
  approval: "none",
  max_tasks_per_run: Number.MAX_SAFE_INTEGER,
  max_tasks_per_hour: Number.MAX_SAFE_INTEGER,
};

/** The source's entry, or what it gets without one. */
export function grantOf(source: string, policy?: Policy): Grant {
  const entry = policy && Object.hasOwn(policy.sources, source) ? policy.sources[source] : undefined;
  return entry ?? (source === OWN_SOURCE ? OWN : OTHERS);
}

function stricterApproval(one: Approval, other: Approval): Approval {
  return APPROVALS.indexOf(one) > APPROVALS.indexOf(other) ? one : other;
}

/** A definition's governance with its approval and caps held to the policy. */
export function governanceOf(
  { source, governance }: Pick<ActivityDefinition, "source" | "governance">,
  policy: Policy | undefined,
): Governance {
  const grant = grantOf(source, policy);
  return {
    ...governance,
    approval: stricterApproval(governance.approval, grant.approval),
    max_tasks_per_run: Math.min(governance.max_tasks_per_run, grant.max_tasks_per_run),
    max_tasks_per_hour: Math.min(governance.max_tasks_per_hour, grant.max_tasks_per_hour),
  };
}

const COUNTED_ALONE = ["issue.create", "issue.upsert", "notify", "event.publish", "definition.run"];

/** Whether a step is a task of its own to the caps. Any other belongs to the task of its rule and item, if that has been counted. */
export function countsAlone(action: string): boolean {
  return COUNTED_ALONE.includes(action);
}
