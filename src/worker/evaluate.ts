/** The first half of a run: load, resolve context, evaluate the rules, and store the plan. Nothing is written outside. */

import { isDeepStrictEqual } from "node:util";
import { actionNamed } from "../actions/registry.ts";
import { throttleRun } from "../engine/flow/throttle.ts";
import { needsPlanning, partialListsOf, recordPlan, recordPlanFault, savePartialLists } from "../engine/plans.ts";
import { withRunLocked } from "../engine/runs.ts";
import { cleanJson } from "../language/events/values.ts";
import type { Plan } from "../language/plan.ts";
import { EMPTY_PLAN, isError } from "../language/plan.ts";
import { planRun } from "../language/planning/plan-run.ts";
import { addPlan } from "./add-steps.ts";
import { liveInputs } from "./context/inputs.ts";
import { shownError } from "./faults.ts";
import { type LoadedRun, loadRun } from "./load.ts";
import { capNesting } from "./nesting.ts";
import { privateReadsOfPlan } from "./private-reads.ts";
import { isLarge } from "./progress.ts";
import { isUnchangedRepeat, outOfStep, withKeyedRules } from "./repeats.ts";
import type { RunServices } from "./services.ts";

/** By this process, right now. */
const beingPlanned = new Set<string>();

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
    await recordPlanFault(services.db, run, plan_fault);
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
  const partialLists = await partialListsOf(services.db, loaded.run);
  const inputs = { ...liveInputs(services, loaded.run), partialLists };
  const { policy } = await services.catalogues.latest();
  const repeats = cause !== null && isUnchangedRepeat(cause);
  const rules = repeats ? withKeyedRules(definition) : definition;
  const planned = cause
    ? capNesting(cleanJson(await planRun(rules, cause, { ...catalogue, policy }, inputs)), loaded.run)
    : EMPTY_PLAN;
  const whole = repeats ? await outOfStep(services, definition.lineage, planned) : planned;

  // A throttle and a wait take named locks.
  const isThrottled = definition.triggers.some((trigger) => trigger.type === "event" && trigger.throttle);
  const shared = !isThrottled && whole.waits.length === 0 && !isLarge(whole.steps);
  const stored = await withRunLocked(
    services.db,
    runId,
    async (tx, run) => {
      // Two attempts may have read different context. The first plan to be stored is the plan.
      if (!needsPlanning(run)) return EMPTY_PLAN;
      // Another attempt has let items go ahead that this one knows nothing of.
      if (!isDeepStrictEqual(await partialListsOf(tx, run), partialLists)) return EMPTY_PLAN;
      const plan = run.planned_at ? partOf(whole, run.undecided) : whole;
      const retryFrom = inputs.retryFrom();
      const undecided = retryFrom ? plan.outcomes.filter(isError).map((outcome) => outcome.rule) : [];

      const added = await addPlan(services, tx, loaded, run.cancelled ? { ...plan, waits: [] } : plan);
      await savePartialLists(tx, run, plan.partialLists ?? []);
      const makesSomething = added.some((step) => !actionNamed(step.action).skipsThrottle);
      const throttles = cause && makesSomething && run.throttle_key === null;
      await recordPlan(tx, run, {
        ...(throttles ? await throttleRun(tx, run, definition, cause, catalogue) : {}),
        outcomes: plan.outcomes,
        undecided,
        retryFrom,
        privateReads: cause ? privateReadsOfPlan(cause, plan, catalogue, services.forges) : [],
      });
      return plan;
    },
    { shared },
  );
  for (const { rule, reason } of stored.outcomes.filter(isError)) {
    services.log.warn({ run: runId, rule, outcome: "rule_eval_error" }, reason ?? "");
  }
}

function partOf(plan: Plan, rules: string[]): Plan {
  return {
    outcomes: plan.outcomes.filter((outcome) => rules.includes(outcome.rule)),
    steps: plan.steps.filter((step) => rules.includes(step.rule)),
    waits: plan.waits.filter((wait) => rules.includes(wait.rule)),
    instructions: plan.instructions.filter((instruction) => rules.includes(instruction.id)),
    partialLists: plan.partialLists?.filter((list) => rules.includes(list.rule)),
  };
}
