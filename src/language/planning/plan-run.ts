import { actionNamed } from "../../actions/registry.ts";
import { messageOf } from "../../common/errors.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition, Instruction, Rule } from "../definition.ts";
import type { Cause, Plan, PlanInputs, WaitSubject } from "../plan.ts";
import { EMPTY_PLAN } from "../plan.ts";
import { guardPlan } from "../policy/guard-plan.ts";
import type { TaskSpec } from "../task.ts";
import { expand } from "../templates/expand.ts";
import { written } from "../templates/fill.ts";
import { compiledFor, conditionOf, pathsIn } from "./compiled.ts";
import { eventsOf, NoEventError, partsOf, repositoryOf, whyNotOn } from "./evaluation.ts";
import { Frame } from "./frame.ts";
import { planList } from "./plan-list.ts";
import { asReason, type PartPlan, planMatch, planSteps, whyNoStep } from "./plan-match.ts";
import { RunState } from "./run-state.ts";
import { causesOf, hasEvent } from "./scope-types.ts";
import { inPart } from "./step-input.ts";
import { withoutOverruled } from "./while.ts";
import { AFTER_WAIT, isFalse, whyFalse } from "./why-false.ts";

/** Decides what a run will do. It writes nothing, and a rule's failure is that rule's outcome, never a rejection. */
export function planRun(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  inputs: PlanInputs,
): Promise<Plan> {
  const evaluation = { definition, cause, vocabulary };
  return guardPlan(evaluation, inputs, (allowed) => planAll(new RunState(evaluation, allowed)));
}

async function planAll(run: RunState): Promise<Plan> {
  const planEach = (): Promise<Plan[]> => Promise.all(partsOf(run.evaluation).map((part) => planPart(part, run)));
  let parts = await planEach();
  // Which rule went past the run's limit depends on the order of the answers. On a second pass all of them fail alike.
  if (run.whyTooLarge()) parts = await planEach();
  return {
    outcomes: parts.flatMap((part) => part.outcomes),
    steps: withoutOverruled(
      parts.flatMap((part) => part.steps),
      run.evaluation.definition.rules,
    ),
    instructions: parts.flatMap((part) => part.instructions),
    waits: parts.flatMap((part) => part.waits),
    partialLists: parts.flatMap((part) => part.partialLists ?? []),
  };
}

/** The issues that a plan would open. */
export function tasksOf(plan: Plan): (TaskSpec & { rule: string })[] {
  return plan.steps
    .filter((step) => actionNamed(step.action).opensIssue && step.phase !== "on_failure")
    .map((step) => ({ rule: step.rule, ...(step.input as TaskSpec) }));
}

async function planPart(part: Rule | Instruction, run: RunState): Promise<Plan> {
  const { id, on } = part;
  const { definition, cause } = run.evaluation;
  const unmatched = (outcome: "not_matched" | "rule_eval_error", reason: string, more = {}): Plan => ({
    ...EMPTY_PLAN,
    outcomes: [{ rule: id, outcome, reason: asReason(reason), ...more }],
  });
  const otherCause = whyNotOn(definition, on, eventsOf(cause).at(-1)?.type ?? cause.kind);
  if (otherCause) return unmatched("not_matched", otherCause, cause.kind === "manual" && { needs_event: true });
  const excess = run.whyTooLarge();
  if (excess) return unmatched("rule_eval_error", excess);
  try {
    const planned = await ("steps" in part ? planRule(part, run) : planInstruction(part, run));
    if (typeof planned === "string") return unmatched("not_matched", planned);
    return { ...EMPTY_PLAN, outcomes: [{ rule: id, outcome: "matched", reason: null }], ...planned };
  } catch (error) {
    return error instanceof NoEventError && causesOf(definition, on).every(hasEvent)
      ? unmatched("not_matched", "it needs an event, and this is a manual run", { needs_event: true })
      : unmatched("rule_eval_error", messageOf(error));
  }
}

async function planRule(rule: Rule, run: RunState): Promise<PartPlan> {
  const compiled = compiledFor(run.evaluation.definition);
  const condition = conditionOf(rule, compiled);
  const frame = new Frame(run, rule);
  const { wait: ended } = run.evaluation.cause;
  if (ended) return planAfterWait(rule, ended, rule.for_each === null ? frame : frame.forItem(ended.value), run);
  if (rule.for_each === null) {
    if (condition && !(await frame.holds(condition))) return whyFalse(condition, frame.scope);
    const match = await planMatch(rule, "", null, frame, run);
    return match.steps.length + match.waits.length > 0 ? match : whyNoStep(rule, frame, run);
  }

  // The list is not even fetched when the event alone makes the condition false.
  if (condition && isFalse(condition, frame.scope)) return whyFalse(condition, frame.scope);
  return planList(rule, compiled.expression(rule.for_each), frame, run);
}

async function planAfterWait(rule: Rule, { item }: WaitSubject, frame: Frame, run: RunState): Promise<PartPlan> {
  const still = conditionOf({ condition: rule.wait?.still ?? null }, compiledFor(run.evaluation.definition));
  if (still && !(await frame.holds(still, "wait: still"))) return AFTER_WAIT + whyFalse(still, frame.scope);
  const steps = await planSteps(rule, item, frame, run);
  return steps.length > 0 ? { steps } : whyNoStep(rule, frame, run);
}

async function planInstruction(instruction: Instruction, run: RunState): Promise<PartPlan> {
  const compiled = compiledFor(run.evaluation.definition);
  const condition = conditionOf(instruction, compiled);
  const frame = new Frame(run, instruction);
  if (condition && !(await frame.holds(condition))) return whyFalse(condition, frame.scope);
  if (instruction.target === "event" && run.evaluation.cause.kind !== "event") {
    throw new NoEventError("its target is the event's issue, and this run has no event");
  }
  // Without a repository no reply could be used, so this fails before the model is asked.
  if (instruction.target === "event" || !instruction.allow.repos) repositoryOf(undefined, run.evaluation.cause);

  await frame.load(pathsIn(instruction.prompt, compiled));
  const prompt = inPart("prompt", () =>
    Array.from(expand(compiled.template(instruction.prompt), frame.scope), (part) => {
      if (typeof part === "string") return { text: written(part, frame.scope) };
      const { node } = part.expression;
      if (node.op === "value" && typeof node.args === "string") return { text: written(node.args, frame.scope) };
      // The model is given each value under its name, which has to differ from one turn of a loop to the next.
      const turn = part.turns.length > 0 ? ` (${part.turns.join(".")})` : "";
      return { expression: part.source.trim() + turn, value: written(part.expression.json(part.scope), part.scope) };
    }),
  );
  return { instructions: [{ id: instruction.id, prompt, requests: frame.requests }] };
}
