import type { Vocabulary } from "../catalogue.ts";
import type { ActivityDefinition } from "../definition.ts";
import { ExpressionError } from "../expressions/error.ts";
import { Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import type { JsonObject } from "../json.ts";
import type { Cause, PlannedStep, StepResult } from "../plan.ts";
import { compiledFor, conditionOf } from "./compiled.ts";
import { eventsOf, typesOf, valuesOf } from "./setting.ts";
import { fillStep, within } from "./step-input.ts";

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

  const setting = { definition, cause, vocabulary };
  const { item, context, lists } = planned.deferred;
  const attributes = eventsOf(cause, rule.on).map((event, index) => ({ ...event.attributes, ...lists[index] }));
  const steps = Object.fromEntries(rule.steps.map(({ id }) => [id, own(results, id) ?? SKIPPED]));
  const scope = new Scope(
    { ...valuesOf(setting, attributes), item, context, steps },
    { types: typesOf(setting, rule), timezone: definition.timezone },
  );
  const condition = conditionOf(step, compiledFor(definition));
  return within("condition", () => condition?.test(scope) ?? true) ? fillStep(step, setting, scope) : null;
}
