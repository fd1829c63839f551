/** How commands show a run. */

import { actionNamed } from "../actions/registry.ts";
import { roughDuration } from "../common/duration.ts";
import { writeJson } from "../common/json.ts";
import type { StepItem } from "../operations/run-items.ts";
import type { RunReport } from "../operations/run-report.ts";
import type { RunDetail } from "../operations/runs.ts";
import { describeAsking } from "./instructions.ts";
import { table, when } from "./output.ts";
import { describeWaitsOf } from "./waits.ts";

/** What is wrong with a run, step or task, or what it waits for. */
export function troubleOf(item: Pick<StepItem, "error" | "waiting_for"> & { losses?: string[] }): string | undefined {
  return item.error ?? (item.waiting_for ? `waiting for ${item.waiting_for}` : item.losses?.join(" ") || undefined);
}

function describeState({ state, waiting_for }: RunDetail): string {
  if (!waiting_for) return state;
  return `${state === "waiting" ? "" : `${state}, `}waiting for ${waiting_for}`;
}

export function describeRun(run: RunDetail): string {
  const steps = run.steps.map((step) => {
    const { writesToTracker, asksModel } = actionNamed(step.action);
    const output = step.output && !writesToTracker && !asksModel ? writeJson(step.output) : null;
    const name = `${step.direction === "undo" ? "undo " : ""}${step.step}`;
    return [step.rule, name, step.action, step.outcome ?? step.status, step.url ?? output];
  });
  return [
    `${run.id}: ${describeState(run)}`,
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

/** A run with its timeline, and the commands that would change it now. */
export function describeReport(report: RunReport): string {
  const rows = report.timeline.map(({ at, duration_ms, open, title, status, by, kind, detail }) => [
    when(at),
    duration_ms === null ? null : `${roughDuration(duration_ms)}${open ? " so far" : ""}`,
    `${title}${status ? `: ${status}` : ""}${by ? ` (by ${by})` : ""}`,
    kind === "decision" || kind === "wait" ? (detail ?? "") : "",
  ]);
  const flags: Record<string, string> = { keep: "rollback --keep", abandon: "cancel --abandon" };
  const possible = Object.entries(report.controls).filter(([, { status }]) => status === "possible");
  return [
    describeRun(report),
    table(["time", "took", "what", ""], rows),
    ...(possible.length > 0 ? [`Possible now: ${possible.map(([name]) => flags[name] ?? name).join(", ")}`] : []),
  ].join("\n\n");
}
