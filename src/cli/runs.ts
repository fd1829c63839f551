/** How commands show a run. */

import { actionNamed } from "../actions/registry.ts";
import { writeJson } from "../common/json.ts";
import type { StepItem } from "../operations/run-items.ts";
import type { RunDetail } from "../operations/runs.ts";
import { describeAsking } from "./instructions.ts";
import { table } from "./output.ts";
import { describeWaitsOf } from "./waits.ts";

/** What is wrong with a run, step or task, or what it waits for. */
export function troubleOf(item: Pick<StepItem, "error" | "waiting_for"> & { losses?: string[] }): string | undefined {
  return item.error ?? (item.waiting_for ? `waiting for ${item.waiting_for}` : item.losses?.join(" ") || undefined);
}

export function describeRun(run: RunDetail): string {
  const steps = run.steps.map((step) => {
    const { writesToTracker, asksModel } = actionNamed(step.action);
    const output = step.output && !writesToTracker && !asksModel ? writeJson(step.output) : null;
    const name = `${step.direction === "undo" ? "undo " : ""}${step.step}`;
    return [step.rule, name, step.action, step.outcome ?? step.status, step.url ?? output];
  });
  return [
    `${run.id}: ${run.status}${run.waiting_for ? `, waiting for ${run.waiting_for}` : ""}`,
    `${run.definition}, on ${run.summary}${run.pruned ? " (pruned)" : ""}`,
    "",
    ...run.rules.map(({ rule, outcome, reason }) => `  ${rule}: ${outcome}${reason ? `: ${reason}` : ""}`),
    ...(steps.length > 0 ? ["", table(["rule", "step", "action", "status", "result"], steps)] : []),
    ...describeWaitsOf(run),
    ...run.steps.flatMap(({ action, rule, input, output }) =>
      actionNamed(action).asksModel && !Array.isArray(output) ? describeAsking(rule, input, output) : [],
    ),
    ...run.steps.flatMap((step) => (troubleOf(step) ? `\n${step.rule}, ${step.step}: ${troubleOf(step)}` : [])),
  ].join("\n");
}
