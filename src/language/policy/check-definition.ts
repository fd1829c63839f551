/** What the policy, or a definition's own `governance`, is sure to refuse, reported at its line. */

import { actionNamed } from "../../actions/registry.ts";
import { connectionOf } from "../../context/http/request.ts";
import { accessOf } from "../../context/lookup.ts";
import type { ActivityDefinition, ContextSource, Rule } from "../definition.ts";
import type { Path, Yaml } from "../files/yaml.ts";
import { namedTracker } from "../planning/target-tracker.ts";
import { branchesOf } from "../planning/while.ts";
import { isLiteral } from "../templates/template.ts";
import { governanceOf, POLICY_FILE, type Policy } from "./policy.ts";
import { whyNotFetch, whyNotUse, whyNotWrite } from "./refusals.ts";

/** `fences` has the YAML of each rule and instruction, by id. */
export function checkAgainstPolicy(
  definition: ActivityDefinition,
  header: Yaml,
  fences: ReadonlyMap<string, Yaml>,
  policy: Policy | undefined,
): void {
  // Until the policy is mended, nobody knows what it will allow.
  if (policy?.fault) return;
  checkGovernance(definition, header, policy);
  checkSources(definition, header, definition.context_sources, policy);
  for (const rule of definition.rules) {
    const yaml = fences.get(rule.id) ?? header;
    checkSources(definition, yaml, rule.context_sources, policy);
    checkSteps(definition, yaml, rule, policy);
  }
  for (const { id, allow } of definition.instructions) {
    for (const [index, repo] of (allow.repos ?? []).entries()) {
      if (/[*!]/.test(repo)) continue;
      refuse(
        fences.get(id) ?? header,
        ["allow", "repos", index],
        whyNotWrite(definition, { tracker: null, repo }, policy),
      );
    }
  }
}

function refuse(yaml: Yaml, path: Path, reason: string | null): void {
  if (reason) yaml.report(path, reason);
}

function checkGovernance(definition: ActivityDefinition, header: Yaml, policy: Policy | undefined): void {
  const effective = governanceOf(definition, policy);
  const written = Object(Object(header.value).governance);
  for (const key of ["approval", "max_tasks_per_run", "max_tasks_per_hour"] as const) {
    // A default that the policy narrows is nobody's mistake.
    if ((written[key] ?? null) === null || definition.governance[key] === effective[key]) continue;
    const bound = `${key === "approval" ? "at least" : "at most"} ${effective[key]}`;
    const cure = `write that, or have the operator change it in ${POLICY_FILE}`;
    header.report(["governance", key], `the policy holds "${key}" to ${bound} for ${definition.source}; ${cure}`);
  }
}

function checkSources({ source }: ActivityDefinition, yaml: Yaml, sources: ContextSource[], policy?: Policy): void {
  for (const [index, request] of sources.entries()) {
    const key = connectionOf(request) ? "connection" : accessOf(request)?.key;
    if (!key || !isLiteral(request[key])) continue;
    refuse(yaml, ["context_sources", index, key], whyNotFetch(source, request, policy));
  }
}

function checkSteps(definition: ActivityDefinition, yaml: Yaml, rule: Rule, policy: Policy | undefined): void {
  const { steps } = rule;
  const resolve = branchesOf(rule)?.resolve;
  if (resolve) refuse(yaml, ["task", "while"], whyNotUse(definition.source, resolve.action, policy));
  const shortForm = ["task", "resolve"].find((key) => Object(yaml.value)[key]);
  for (const step of steps) {
    const index = steps.filter(({ phase }) => phase === step.phase).indexOf(step);
    const short = step.phase === "main" && shortForm;
    const path = short ? [short] : [step.phase === "main" ? "steps" : step.phase, index];
    refuse(yaml, [...path, "action"], whyNotUse(definition.source, step.action, policy));
    const tracker = namedTracker(step.with.tracker);
    for (const key of actionNamed(step.action).repositories) {
      const repo = step.with[key];
      if (isLiteral(repo))
        refuse(yaml, [...path, ...(short ? [] : ["with"]), key], whyNotWrite(definition, { tracker, repo }, policy));
    }
  }
}
