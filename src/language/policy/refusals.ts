/** Why a read or a step is not allowed, or null when it is. `check`, the planner and a live run all ask here. */
import type { Catalogue } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import type { EventEnvelope } from "../event.ts";
import type { Json, JsonObject } from "../json.ts";
import type { ContextRequest } from "../plan.ts";
import { isAmong, reachesOwner } from "./globs.ts";
import { grantOf, POLICY_FILE, type Policy } from "./policy.ts";

type Subject = Pick<ActivityDefinition, "source" | "governance">;

export function whyClosed(policy: Policy | undefined): string | null {
  return policy?.fault ? `nothing is allowed until ${POLICY_FILE} is mended and synced (${policy.fault})` : null;
}

function notGranted(source: string, deed: string, key: string): string {
  return `the policy does not let ${source} ${deed}; the operator can add it to "${key}" in ${POLICY_FILE}`;
}

export function whyNotRead(source: string, repo: Json | undefined, policy: Policy | undefined): string | null {
  const { read } = grantOf(source, policy);
  // An event may name its repository in any form.
  if (typeof repo !== "string" || isAmong(repo.includes("/") ? repo : `${repo}/`, read)) return null;
  return notGranted(source, `read ${repo.slice(0, 201)}`, "read");
}

/** An event tells of its repository, so seeing it is a read. */
export function whyNotSee(source: string, event: EventEnvelope, policy: Policy | undefined): string | null {
  return policy ? whyNotRead(source, event.attributes.repo_full_name || null, policy) : null;
}

export function whyNotFetch(source: string, request: ContextRequest, policy: Policy | undefined): string | null {
  if (request.type === "http") return null;
  if (request.type !== "repos") return whyNotRead(source, request.repo, policy);
  if (reachesOwner(request.org, grantOf(source, policy).read)) return null;
  return notGranted(source, `read any repository of ${request.org}`, "read");
}

export function whyNotUse(source: string, action: string, policy: Policy | undefined): string | null {
  return isAmong(action, grantOf(source, policy).actions) ? null : notGranted(source, `use ${action}`, "actions");
}

export function whyNotWrite({ source, governance }: Subject, repo: string, policy: Policy | undefined): string | null {
  if (!isAmong(repo, grantOf(source, policy).write)) return notGranted(source, `write to ${repo}`, "write");
  if (governance.repos === null || isAmong(repo, governance.repos)) return null;
  return `${repo} is outside the definition's "governance.repos" (${governance.repos.join(", ") || "none"}); add it there`;
}

export function whyNotCall(
  source: string,
  called: Pick<ActivityDefinition, "id" | "source"> | undefined,
  policy: Policy | undefined,
): string | null {
  if (!called || called.source === source || isAmong(called.id, grantOf(source, policy).run_definitions)) return null;
  return notGranted(source, `run ${called.id}, which has the rights of ${called.source}`, "run_definitions");
}

/** The repositories that a step changes. */
export function targetsOf(action: string, input: JsonObject): string[] {
  return action.startsWith("issue.") ? [input.repo, input.other_repo].filter((repo) => typeof repo === "string") : [];
}

/** All that can be said of a step without asking a forge. */
export function whyNotStep(
  definition: Subject,
  action: string,
  input: JsonObject,
  { policy, definitions }: Partial<Pick<Catalogue, "policy" | "definitions">>,
): string | null {
  const called = action === "definition.run" ? definitions?.get(String(input.id)) : undefined;
  const reasons = [
    whyClosed(policy),
    whyNotUse(definition.source, action, policy),
    whyNotCall(definition.source, called, policy),
    ...targetsOf(action, input).map((repo) => whyNotWrite(definition, repo, policy)),
  ];
  return reasons.find((reason) => reason !== null) ?? null;
}
