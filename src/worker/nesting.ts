/** Definitions can start each other, so they can do so without end. Every route passes here, as a run is planned. */

import { chainAfter, type Run } from "../engine/runs.ts";
import type { Plan } from "../language/plan.ts";
import { EMPTY_PLAN } from "../language/plan.ts";

const MAX_NESTING = 8;

/** In a run that is nested too deeply, each rule that would have acted fails. */
export function capNesting(plan: Plan, run: Pick<Run, "chain" | "definition_id">): Plan {
  if (run.chain.length <= MAX_NESTING) return plan;
  const reason =
    `runs are nested more than ${MAX_NESTING} deep: ${chainAfter(run).join(" → ")}. ` +
    "If this is a loop, end it with a condition.";
  return {
    ...EMPTY_PLAN,
    outcomes: plan.outcomes.map((one) =>
      one.outcome === "matched" ? { ...one, outcome: "rule_eval_error", reason } : one,
    ),
  };
}
