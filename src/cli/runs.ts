/** How commands show a run. */
import { INSTRUCTION_ACTION } from "../language/instructions/constants.ts";
import { writeJson } from "../language/json.ts";
import type { RunDetail } from "../operations/runs.ts";
import { describeAsking } from "./instructions.ts";
import { table } from "./output.ts";

/** What is wrong with a run, step or task, or what it waits for. */
export function noteOf(item: {
  error: string | null;
  waiting_for: string | null;
  losses?: string[];
}): string | undefined {
  return item.error ?? (item.waiting_for ? `waiting for ${item.waiting_for}` : item.losses?.join(" ") || undefined);
}

export function describeRun(run: RunDetail): string {
  const steps = run.steps.map((step) => [
    step.rule,
    `${step.direction === "undo" ? "undo " : ""}${step.step}`,
    step.action,
    step.outcome ?? step.status,
    step.url ??
      (step.output && !step.action.startsWith("issue.") && step.action !== INSTRUCTION_ACTION
        ? writeJson(step.output)
        : null),
  ]);
  return [
    `${run.id}: ${run.status}${run.waiting_for ? `, waiting for ${run.waiting_for}` : ""}`,
    `${run.definition}, on ${run.summary}${run.pruned ? " (pruned)" : ""}`,
    "",
    ...run.rules.map(({ rule, outcome, reason }) => `  ${rule}: ${outcome}${reason ? `: ${reason}` : ""}`),
    ...(steps.length > 0 ? ["", table(["rule", "step", "action", "status", "result"], steps)] : []),
    ...run.steps.flatMap(({ action, rule, input, output }) =>
      action === INSTRUCTION_ACTION ? describeAsking(rule, input, output) : [],
    ),
    ...run.steps.flatMap((step) => (noteOf(step) ? `\n${step.rule}, ${step.step}: ${noteOf(step)}` : [])),
  ].join("\n");
}
