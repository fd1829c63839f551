import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Instruction, Rule, Step } from "../definition.ts";
import { messageOf } from "../errors.ts";
import { cleanText } from "../events/values.ts";
import { ExpressionError, shorten } from "../expressions/error.ts";
import { type Expression, showValue } from "../expressions/expression.ts";
import { digest, type Json } from "../json.ts";
import type { Cause, Plan, PlanInputs, PlannedStep } from "../plan.ts";
import { guardPlan } from "../policy/guard-plan.ts";
import type { TaskSpec } from "../task.ts";
import { written } from "../templates/fill.ts";
import { compiledFor, conditionOf, pathsIn } from "./compiled.ts";
import { Frame } from "./frame.ts";
import { opensIssue } from "./issue-input.ts";
import { RunState } from "./run-state.ts";
import { causesOf, hasEvent } from "./scope-types.ts";
import { eventsOf, NoEventError, originOf, repositoryOf, whyNotOn } from "./setting.ts";
import { fillStep, locate, readsSteps, within } from "./step-input.ts";
import { isFalse, whyFalse } from "./why-false.ts";

const MAX_ITEMS = 10_000;

/** What a rule or an instruction adds to the plan, or the reason why it does not match. */
type Verdict = Partial<Pick<Plan, "steps" | "instructions">> | string;

/** Decides what a run will do. It writes nothing, and a rule's failure is that rule's outcome, never a rejection. */
export function planRun(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  inputs: PlanInputs,
): Promise<Plan> {
  const setting = { definition, cause, vocabulary };
  return guardPlan(setting, inputs, (allowed) => planAll(new RunState(setting, allowed)));
}

async function planAll(run: RunState): Promise<Plan> {
  const plan = await judgeAll(run, (part) => ("steps" in part ? planRule(part, run) : planInstruction(part, run)));
  // Which rule met the run's limit depends on the order of the answers, so all of them fail.
  const excess = run.whyTooLarge();
  return excess ? judgeAll(run, () => Promise.reject(new ExpressionError(excess))) : plan;
}

async function judgeAll(run: RunState, plan: (part: Rule | Instruction) => Promise<Verdict>): Promise<Plan> {
  const { rules, instructions } = run.setting.definition;
  const parts = await Promise.all([...rules, ...instructions].map((part) => judge(part, run, () => plan(part))));
  return {
    outcomes: parts.flatMap((part) => part.outcomes),
    steps: parts.flatMap((part) => part.steps),
    instructions: parts.flatMap((part) => part.instructions),
  };
}

/** The issues that a plan would open. */
export function tasksOf(plan: Plan): (TaskSpec & { rule: string })[] {
  return plan.steps
    .filter((step) => opensIssue(step.action) && step.phase !== "on_failure")
    .map((step) => ({ rule: step.rule, ...(step.input as TaskSpec) }));
}

async function judge({ id, on }: Rule | Instruction, run: RunState, plan: () => Promise<Verdict>): Promise<Plan> {
  const { definition, cause } = run.setting;
  const unmatched = (outcome: "not_matched" | "rule_eval_error", reason: string): Plan => ({
    outcomes: [{ rule: id, outcome, reason: cleanText(shorten(reason, 1500)) }],
    steps: [],
    instructions: [],
  });
  try {
    const verdict = whyNotOn(definition, on, eventsOf(cause).at(-1)?.type ?? cause.kind) ?? (await plan());
    if (typeof verdict === "string") return unmatched("not_matched", verdict);
    return { outcomes: [{ rule: id, outcome: "matched", reason: null }], steps: [], instructions: [], ...verdict };
  } catch (error) {
    return error instanceof NoEventError && causesOf(definition, on).every(hasEvent)
      ? unmatched("not_matched", "it needs an event, and this is a manual run")
      : unmatched("rule_eval_error", messageOf(error));
  }
}

/** Evaluates one part of a rule, loading what it needs, and names the part if that fails. */
async function settle<Result>(part: string, expression: Expression, frame: Frame, run: () => Result): Promise<Result> {
  try {
    return await frame.settle(expression.paths, run);
  } catch (error) {
    throw locate(part, error);
  }
}

async function holds(condition: Expression | null, frame: Frame, part = "condition"): Promise<boolean> {
  return condition === null || settle(part, condition, frame, () => condition.test(frame.scope));
}

async function planRule(rule: Rule, run: RunState): Promise<Verdict> {
  const compiled = compiledFor(run.setting.definition);
  const condition = conditionOf(rule, compiled);
  const frame = new Frame(run, rule);
  if (rule.for_each === null) {
    if (condition && !(await holds(condition, frame))) return whyFalse(condition, frame.scope);
    return { steps: await planSteps(rule, "", frame, run) };
  }

  // The list is not even fetched when the event alone makes the condition false.
  if (condition && isFalse(condition, frame.scope)) return whyFalse(condition, frame.scope);
  const list = compiled.expression(rule.for_each);
  const items = await settle("for_each", list, frame, () => distinctItems(list.json(frame.scope), run));
  const cases = [...items].map(([id, item]) => ({ id, item, frame: frame.forItem(item) }));
  const results = await Promise.allSettled(
    cases.map(async ({ id, frame }) => ((await holds(condition, frame)) ? planSteps(rule, id, frame, run) : null)),
  );
  const planned = results.map((result, index) => {
    if (result.status === "fulfilled") return result.value;
    throw locate(`for the item ${showValue(cases[index]?.item ?? null)}`, result.reason);
  });
  if (planned.some((steps) => steps !== null)) return { steps: planned.flatMap((steps) => steps ?? []) };

  const [first] = cases;
  if (!first || !condition) return `for_each has no items: ${rule.for_each.trim()} is empty`;
  return `${cases.length > 1 ? `none of the ${cases.length} items matches. For the first, ` : ""}${whyFalse(condition, first.frame.scope)}`;
}

/** By their digest, so that an item is the same wherever it stands in the list. */
function distinctItems(list: Json, { parts }: RunState): Map<string, Json> {
  if (!Array.isArray(list)) throw new ExpressionError(`expected a list, but got ${showValue(list)}`);
  if (list.length > MAX_ITEMS) {
    throw new ExpressionError(`the list has ${list.length} items, and may have ${MAX_ITEMS}: narrow it with filter()`);
  }
  parts.spend(list.length);
  return new Map(list.map((item) => [digest(item), item]));
}

async function planSteps(rule: Rule, item: string, frame: Frame, { setting, parts }: RunState): Promise<PlannedStep[]> {
  const compiled = compiledFor(setting.definition);
  const wanted: { step: Step; paths: Expression["paths"] }[] = [];
  for (const step of rule.steps) {
    const condition = conditionOf(step, compiled);
    const waits = condition !== null && readsSteps(condition.paths);
    if (waits ? isFalse(condition, frame.scope) : !(await holds(condition, frame, `${step.id}: condition`))) continue;
    parts.spend(1);
    wanted.push({ step, paths: [...(waits ? condition.paths : []), ...pathsIn(step.with, compiled)] });
  }
  await frame.load(wanted.flatMap(({ paths }) => paths));

  return wanted.map(({ step, paths }) =>
    within(step.id, () => ({
      rule: rule.id,
      item,
      step: step.id,
      phase: step.phase,
      action: step.action,
      version: step.version,
      affinity: step.affinity,
      rollback: rule.rollback,
      origin: originOf(setting.cause),
      input: fillStep(step, setting, frame.scope, readsSteps(paths)),
      deferred: readsSteps(paths) ? written(frame.snapshot(paths), frame.scope) : null,
      requests: frame.requests,
    })),
  );
}

async function planInstruction(instruction: Instruction, run: RunState): Promise<Verdict> {
  const compiled = compiledFor(run.setting.definition);
  const condition = conditionOf(instruction, compiled);
  const frame = new Frame(run, instruction);
  if (condition && !(await holds(condition, frame))) return whyFalse(condition, frame.scope);
  if (instruction.target === "event" && run.setting.cause.kind !== "event") {
    throw new NoEventError("its target is the event's issue, and this run has no event");
  }
  // Without a repository no reply could be used, so this fails before the model is asked.
  if (instruction.target === "event" || !instruction.allow.repos) repositoryOf(undefined, run.setting.cause);

  await frame.load(pathsIn(instruction.prompt, compiled));
  const prompt = compiled.template(instruction.prompt).map((part) => {
    if (typeof part === "string") return { text: part };
    const { node } = part.expression;
    if (node.op === "value" && typeof node.args === "string") return { text: node.args };
    const value = within("prompt", () => written(part.expression.json(frame.scope), frame.scope));
    return { expression: part.source.trim(), value };
  });
  return { instructions: [{ id: instruction.id, prompt, requests: frame.requests }] };
}
