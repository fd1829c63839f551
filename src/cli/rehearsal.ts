import type { Rehearsal } from "../language/testing/rehearse.ts";
import { writeYaml } from "../language/write-yaml.ts";
import { describeRequest } from "./instructions.ts";

const OUTCOMES = { matched: "matched", not_matched: "did not match", rule_eval_error: "failed" };

/** Each rule's outcome, and under it the steps that it would take and those that would be refused. */
export function describeRehearsal({ rules, steps, refusals, instructions }: Rehearsal): string {
  const stepsByRule = new Map<string, string[]>();
  for (const { definition, rule, request, asked, refused, error } of instructions) {
    const notes = [...request.cuts, ...refused.map((what) => `Refused. ${what}`), ...(error ? [error] : [])];
    if (!asked) notes.push("The model was not asked. `simulate --ask-model` asks it.");
    stepsByRule.set(`${definition} ${rule}`, [...describeRequest(request), ...notes.map((note) => `  ${note}`)]);
  }
  for (const { definition, rule, phase, action, with: input } of steps) {
    const given = Object.entries(input).filter(
      ([, value]) => value !== "" && !(Array.isArray(value) && value.length === 0),
    );
    const details = writeYaml(Object.fromEntries(given));
    const lines = stepsByRule.get(`${definition} ${rule}`) ?? [];
    lines.push(`  ${action}${phase === "main" ? "" : ` (${phase})`}`, details.replace(/^(?=.)/gm, "    "));
    stepsByRule.set(`${definition} ${rule}`, lines);
  }
  for (const { definition, rule, step, reason, unless_private } of refusals) {
    const unless = unless_private === null ? "" : ` unless ${unless_private} is private`;
    stepsByRule.get(`${definition} ${rule}`)?.push(`  ${step} would be refused${unless}: ${reason}`);
  }
  return rules
    .flatMap(({ definition, rule, outcome, reason }) => [
      `${definition} / ${rule}: ${OUTCOMES[outcome]}${reason ? `: ${reason}` : ""}`,
      ...(stepsByRule.get(`${definition} ${rule}`) ?? []),
    ])
    .join("\n");
}
