import type { JsonObject } from "../../common/json.ts";
import { findAction } from "../actions/find.ts";
import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import { attributesOf } from "../events/forge.ts";
import { ExpressionError } from "../expressions/error.ts";
import { Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import type { Cause, PlannedStep, StepResult } from "../plan.ts";
import { compiledFor, conditionOf } from "./compiled.ts";
import { eventsOf, typesOf, valuesOf } from "./evaluation.ts";
import { fillStep, inPart } from "./step-input.ts";

const SKIPPED: StepResult = { status: "skipped", code: 0, output: {}, error: "" };

/**
 * The input of a step once the earlier ones are done, or null when its condition is false. `results` are those of the
 * same rule and item, by step id, and a step without one reads as skipped. Throws an ExpressionError.
 */
export function finishStep(
  definition: ActivityDefinition,
  cause: Cause,
  vocabulary: Vocabulary,
  planned: PlannedStep,
  results: Record<string, StepResult>,
): JsonObject | null {
  if (planned.deferred === null) return planned.input;
  const rule = definition.rules.find(({ id }) => id === planned.rule);
  const step = rule?.steps.find(({ id }) => id === planned.step);
  if (!rule || !step) throw new ExpressionError(`${definition.id} has no step ${planned.step} in ${planned.rule}`);

  const evaluation = { definition, cause, vocabulary };
  const { item, context, lists } = planned.deferred;
  const attributes = eventsOf(cause, rule.on).map((event, index) => ({ ...attributesOf(event), ...lists[index] }));
  const steps = Object.fromEntries(
    rule.steps.map(({ id, action, version }) => {
      const result = own(results, id) ?? SKIPPED;
      const lacksList = result.status !== "done" && findAction(action, version, vocabulary)?.output.type === "array";
      return [id, lacksList ? { ...result, output: [] } : result];
    }),
  );
  const scope = new Scope(
    { ...valuesOf(evaluation, attributes), item, context, steps },
    { types: typesOf(evaluation, rule), calendar: definition },
  );
  const condition = conditionOf(step, compiledFor(definition));
  return inPart("condition", () => condition?.test(scope) ?? true) ? fillStep(step, evaluation, scope) : null;
}
