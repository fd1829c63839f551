/** The first half of a run: load, resolve context, evaluate the rules, and store the plan. Nothing is written outside. */

import { cleanJson } from "../language/events/values.ts";
import type { Plan, RuleOutcome } from "../language/plan.ts";
import { planRun } from "../language/planning/plan-run.ts";
import { throttleRun } from "../routing/throttle.ts";
import { asJson } from "../store/database.ts";
import { getRun, type Run } from "../store/runs.ts";
import { backoffMs, inMs } from "../trackers/ledger/attempt.ts";
import { addPlan } from "./add-steps.ts";
import { liveInputs } from "./context/inputs.ts";
import { loadRun } from "./load.ts";
import { capNesting } from "./nesting.ts";
import { privateReadsOfPlan } from "./private-reads.ts";
import type { RunServices } from "./services.ts";

const NOTHING: Plan = { outcomes: [], steps: [], instructions: [] };

export function needsPlanning(run: Run): boolean {
  return run.planned_at === null || (run.replan_at !== null && run.replan_at <= new Date());
}

export async function evaluateRules(services: RunServices, runId: string): Promise<void> {
  const loaded = await loadRun(services, runId);
  const { definition, catalogue } = loaded;
  if (!needsPlanning(loaded.run)) return;
  const cause = await loaded.cause();
  const inputs = liveInputs(services);
  const { policy } = await services.catalogues.latest();
  const whole = loaded.run.cancelled
    ? NOTHING
    : capNesting(cleanJson(await planRun(definition, cause, { ...catalogue, policy }, inputs)), loaded.run);

  const stored = await services.db.$transaction(async (tx) => {
    // Two attempts may have read different context. The first plan to be stored is the plan.
    const run = await getRun(tx, runId, { lock: true });
    if (!needsPlanning(run)) return NOTHING;
    const plan = run.planned_at ? partOf(whole, run.undecided) : whole;
    const outage = inputs.outage();
    const undecided = outage ? plan.outcomes.filter(isError).map((outcome) => outcome.rule) : [];
    const kept = run.outcomes.filter((old) => !plan.outcomes.some((outcome) => outcome.rule === old.rule));

    await addPlan(services, tx, loaded, plan);
    const makesSomething = plan.instructions.length > 0 || plan.steps.some((step) => step.action !== "issue.resolve");
    await tx.activityRun.updateMany({
      where: { id: runId },
      data: {
        ...(makesSomething && run.throttle_key === null ? await throttleRun(tx, definition, cause, catalogue) : {}),
        status: "running",
        planned_at: run.planned_at ?? new Date(),
        outcomes: asJson([...kept, ...plan.outcomes]),
        private_reads: [...new Set([...run.private_reads, ...privateReadsOfPlan(cause, plan)])],
        undecided,
        replan_at: undecided.length > 0 ? inMs(backoffMs(run.planned_at ?? new Date())) : null,
      },
    });
    return plan;
  });
  for (const { rule, reason } of stored.outcomes.filter(isError)) {
    services.log.warn({ run: runId, rule, outcome: "rule_eval_error" }, reason ?? "");
  }
}

export function isError(outcome: RuleOutcome): boolean {
  return outcome.outcome === "rule_eval_error";
}

function partOf(plan: Plan, rules: string[]): Plan {
  return {
    outcomes: plan.outcomes.filter((outcome) => rules.includes(outcome.rule)),
    steps: plan.steps.filter((step) => rules.includes(step.rule)),
    instructions: plan.instructions.filter((instruction) => rules.includes(instruction.id)),
  };
}
