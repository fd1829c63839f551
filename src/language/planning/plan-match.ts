/** The part of planning that follows when a rule's condition holds for one item. */
import type { Json } from "../../common/json.ts";
import type { Rule, Step } from "../definition.ts";
import { cleanText } from "../events/values.ts";
import { shorten } from "../expressions/error.ts";
import type { Expression } from "../expressions/expression.ts";
import type { Plan, PlannedStep } from "../plan.ts";
import { written } from "../templates/fill.ts";
import { planWait } from "../waits/start.ts";
import { compiledFor, conditionOf, pathsIn } from "./compiled.ts";
import type { Frame } from "./frame.ts";
import type { Match } from "./item.ts";
import type { RunState } from "./run-state.ts";
import { fillStep, inPart, plannedStep, readsSteps } from "./step-input.ts";
import { branchesOf, listOf } from "./while.ts";
import { isFalse, NO_STEP, whyFalse } from "./why-false.ts";

/** What a rule or an instruction adds to the plan, or the reason why it does not match. */
export type PartPlan = Partial<Plan> | string;

export function asReason(text: string): string {
  return cleanText(shorten(text, 1500));
}

export async function planMatch(rule: Rule, item: string, value: Json, frame: Frame, run: RunState): Promise<Match> {
  if (!rule.wait) return { steps: await planSteps(rule, item, frame, run), waits: [] };
  return { steps: [], waits: [await planWait(rule.wait, { rule: rule.id, item, value }, run.evaluation, frame)] };
}

/** For a match that gives nothing, since the condition of each step is false: the outcome that says so. */
export function whyNoStep(rule: Rule, frame: Frame, { evaluation }: RunState): Partial<Plan> {
  const reasons = rule.steps.flatMap((step) => {
    const condition = conditionOf(step, compiledFor(evaluation.definition));
    return condition ? `${step.id}: ${whyFalse(condition, frame.scope)}` : [];
  });
  return { outcomes: [{ rule: rule.id, outcome: "matched", reason: asReason(NO_STEP + reasons.join("; ")) }] };
}

export async function planSteps(rule: Rule, item: string, frame: Frame, run: RunState): Promise<PlannedStep[]> {
  const branches = branchesOf(rule);
  if (!branches) return fillSteps(rule, rule.steps, item, frame, run);
  const holds = await frame.holds(
    compiledFor(run.evaluation.definition).expression(branches.expression),
    "task: while",
  );
  const steps = await fillSteps(rule, holds ? branches.steps : [branches.resolve], item, frame, run);
  if (holds && steps[0]) Object.assign(steps[0].input, listOf(rule, branches, run.evaluation));
  return steps;
}

async function fillSteps(
  rule: Rule,
  steps: Step[],
  item: string,
  frame: Frame,
  { evaluation, parts }: RunState,
): Promise<PlannedStep[]> {
  const compiled = compiledFor(evaluation.definition);
  const wanted: { step: Step; paths: Expression["paths"] }[] = [];
  for (const step of steps) {
    const condition = conditionOf(step, compiled);
    const isDeferred = condition !== null && readsSteps(condition.paths);
    if (isDeferred ? isFalse(condition, frame.scope) : !(await frame.holds(condition, `${step.id}: condition`)))
      continue;
    parts.spend(1);
    wanted.push({ step, paths: [...(isDeferred ? condition.paths : []), ...pathsIn(step.with, compiled)] });
  }
  await frame.load(wanted.flatMap(({ paths }) => paths));

  return wanted.map(({ step, paths }) =>
    inPart(step.id, () => ({
      ...plannedStep(rule, item, step, evaluation.cause),
      input: fillStep(step, evaluation, frame.scope, readsSteps(paths)),
      deferred: readsSteps(paths) ? written(frame.snapshot(paths), frame.scope) : null,
      requests: frame.requests,
    })),
  );
}
