import { append } from "../common/group-by.ts";
import type { Rehearsal, RehearsedWait } from "../language/testing/rehearse.ts";
import { writeYaml } from "../language/write-yaml.ts";
import { describeRequest } from "./instructions.ts";

const OUTCOMES = { matched: "matched", not_matched: "did not match", rule_eval_error: "failed" };

/** Each rule's outcome, and under it its waits, the steps that it would take and those that would be refused. */
export function describeRehearsal({ rules, steps, refusals, instructions, waits }: Rehearsal): string {
  const byRule = new Map<string, string[]>();
  const add = ({ definition, rule }: { definition: string; rule: string }, text: string): void =>
    append(byRule, `${definition} ${rule}`, text);
  for (const instruction of instructions) {
    const { request, asked, refused, error } = instruction;
    const notes = [...request.cuts, ...refused.map((what) => `Refused. ${what}`), ...(error ? [error] : [])];
    if (!asked) notes.push("The model was not asked. `simulate --ask-model` asks it.");
    add(instruction, [...describeRequest(request), ...notes.map(indent)].join("\n"));
  }
  for (const wait of waits) add(wait, indent(describeWait(wait)));
  for (const step of steps) add(step, indent(describeStep(step)));
  for (const refusal of refusals) add(refusal, indent(describeRefusal(refusal)));
  return rules
    .flatMap(({ definition, rule, outcome, reason }) => [
      `${definition} / ${rule}: ${OUTCOMES[outcome]}${reason ? `: ${reason}` : ""}`,
      ...(byRule.get(`${definition} ${rule}`) ?? []),
    ])
    .join("\n");
}

function indent(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}

function describeStep({ action, phase, with: input }: Rehearsal["steps"][number]): string {
  const given = Object.entries(input).filter(
    ([, value]) => value !== "" && !(Array.isArray(value) && value.length === 0),
  );
  return `${action}${phase === "main" ? "" : ` (${phase})`}\n${indent(writeYaml(Object.fromEntries(given)))}`;
}

function describeRefusal({ step, reason, unless_private }: Rehearsal["refusals"][number]): string {
  return `${step} would be refused${unless_private === null ? "" : ` unless ${unless_private} is private`}: ${reason}`;
}

function describeWait({ key, until, still, still_now, error, steps, refusals }: RehearsedWait): string {
  const ending = [...steps.map(describeStep), ...refusals.map(describeRefusal), ...(error ? [`fails: ${error}`] : [])];
  return [
    `waits until ${until}${key === null ? "" : ` under the key "${key}"`}`,
    still === null ? "then:" : `then, if still ${still.trim()}:`,
    indent(ending.join("\n") || "nothing"),
    ...(still_now === null ? [] : [`on the context of now: ${still_now}`]),
  ].join("\n");
}
