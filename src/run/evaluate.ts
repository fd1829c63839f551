/** The first half of a run: load, resolve context, evaluate the rules, and store the plan. Nothing is written outside. */

import { cleanJson } from "../language/events/values.ts";
import type { Plan, RuleOutcome } from "../language/plan.ts";
import { planRun } from "../language/planning/plan-run.ts";
import { throttleRun } from "../routing/throttle.ts";
import { asJson } from "../store/database.ts";
import { getRun, type Run } from "../store/runs.ts";
import { backoffMs, inMs } from "../waits.ts";
import { addPlan } from "./add-steps.ts";
import { liveInputs } from "./context/inputs.ts";
import { shownError } from "./faults.ts";
import { type LoadedRun, loadRun } from "./load.ts";
import { capNesting } from "./nesting.ts";
import { privateReadsOfPlan } from "./private-reads.ts";
import { isUnchangedRepeat, outOfStep, withKeyedRules } from "./repeats.ts";
import type { RunServices } from "./services.ts";

const NOTHING: Plan = { outcomes: [], steps: [], instructions: [] };
/** By this process, right now. */
const beingPlanned = new Set<string>();

function needsPlanning(run: Run): boolean {
  return run.planned_at === null || (run.replan_at !== null && run.replan_at <= new Date());
}

export async function evaluateRules(services: RunServices, runId: string): Promise<void> {
  beingPlanned.add(runId);
  await planIfDue(services, runId).finally(() => beingPlanned.delete(runId));
}

/**
 * After a fault the run sleeps until its next try, and so takes no room in a worker. While Postgres is away not even
 * that can be stored, and Temporal repeats the activity.
 */
async function planIfDue(services: RunServices, runId: string): Promise<void> {
  const loaded = await loadRun(services, runId);
  const { run } = loaded;
  if (!needsPlanning(run)) return;
  try {
    await storePlan(services, loaded);
  } catch (error) {
    const plan_fault = shownError(services.settings, error);
    if (plan_fault !== run.plan_fault) services.log.error({ run: runId, err: error }, "Planning hit a fault");
    await services.db.activityRun.updateMany({
      // Unless a plan was stored after all: by another attempt, or by a commit whose reply was lost.
      where: { id: runId, planned_at: run.planned_at, replan_at: run.replan_at },
      data: { plan_fault, replan_at: inMs(backoffMs(run.planned_at ?? run.started_at ?? new Date())) },
    });
  }
}

/**
 * Plans a run ahead of its workflow. After a crash a workflow can be a minute late, and each later keyed step of the
 * definition would wait for it, in a place that the late one needs. If this fails, the workflow still plans the run.
 */
export function planEarly(services: RunServices, runId: string): void {
  if (beingPlanned.has(runId)) return;
  evaluateRules(services, runId).catch((err: unknown) => services.log.debug({ run: runId, err }, "Not planned early"));
}

async function storePlan(services: RunServices, loaded: LoadedRun): Promise<void> {
  const { definition, catalogue } = loaded;
  const runId = loaded.run.id;
  const cause = loaded.run.cancelled ? null : await loaded.cause();
  const inputs = liveInputs(services);
  const { policy } = await services.catalogues.latest();
  const repeats = cause !== null && isUnchangedRepeat(cause);
  const rules = repeats ? withKeyedRules(definition) : definition;
  const planned = cause
    ? capNesting(cleanJson(await planRun(rules, cause, { ...catalogue, policy }, inputs)), loaded.run)
    : NOTHING;
  const whole = repeats ? await outOfStep(services, definition.lineage, planned) : planned;

  const stored = await services.db.$transaction(async (tx) => {
    // Two attempts may have read different context. The first plan to be stored is the plan.
    const run = await getRun(tx, runId, { lock: true });
    if (!needsPlanning(run)) return NOTHING;
    const plan = run.planned_at ? partOf(whole, run.undecided) : whole;
    const undecided = inputs.metOutage() ? plan.outcomes.filter(isError).map((outcome) => outcome.rule) : [];
    const kept = run.outcomes.filter((old) => !plan.outcomes.some((outcome) => outcome.rule === old.rule));

    const added = await addPlan(services, tx, loaded, plan);
    const makesSomething = added.some((step) => step.action !== "issue.resolve");
    await tx.activityRun.updateMany({
      where: { id: runId },
      data: {
        ...(cause && makesSomething && run.throttle_key === null
          ? await throttleRun(tx, definition, cause, catalogue)
          : {}),
        status: "running",
        planned_at: run.planned_at ?? new Date(),
        outcomes: asJson([...kept, ...plan.outcomes]),
        private_reads: [...new Set([...run.private_reads, ...(cause ? privateReadsOfPlan(cause, plan) : [])])],
        undecided,
        replan_at: undecided.length > 0 ? inMs(backoffMs(run.planned_at ?? new Date())) : null,
        plan_fault: null,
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
