/** Puts intended steps into the ledger. One that is already there, from whichever run, is left as it is. */

import { askModel } from "../actions/instruction.ts";
import { actionNamed } from "../actions/registry.ts";
import { mapYielding } from "../common/event-loop.ts";
import type { JsonObject } from "../common/json.ts";
import { type AddedStep, insertSteps, type NewStep } from "../engine/plans.ts";
import { startWaits } from "../engine/rule-waits/start.ts";
import { keyIdOf, type Step } from "../engine/steps.ts";
import { stepOf } from "../language/instructions/allow.ts";
import { buildRequest, instructionNamed } from "../language/instructions/request.ts";
import type { Cause, Plan, PlannedStep } from "../language/plan.ts";
import { trackerFor } from "../language/planning/target-tracker.ts";
import { asJson, type Queries } from "../store/database.ts";
import { stepCauseId } from "../store/events.ts";
import { holdForApproval } from "./approvals.ts";
import type { LoadedRun } from "./load.ts";
import { storedReads } from "./private-reads.ts";
import type { RunServices } from "./services.ts";

/** Stores its waits and its steps. Gives the steps that were not in the ledger yet. */
export async function addPlan(services: RunServices, tx: Queries, loaded: LoadedRun, plan: Plan): Promise<AddedStep[]> {
  const waits = plan.waits.map((wait) => ({ ...wait, privateReads: storedReads(wait.reads ?? []) }));
  if (waits.length > 0) await startWaits(tx, loaded.run, loaded.definition, await loaded.cause(tx), waits);
  const added = await addSteps(services, tx, loaded, plan.steps, null);
  if (plan.instructions.length === 0) return added;
  const cause = await loaded.cause(tx);
  const asking = plan.instructions.map((planned) => {
    const instruction = instructionNamed(loaded.definition, planned.id);
    const input = buildRequest(instruction, planned, cause, services.settings.LLM_TOKENS_PER_CALL);
    const write = { step: "ask", action: askModel.name, input };
    return rowOf(services, loaded, cause, stepOf(instruction, cause, "", write));
  });
  return [...added, ...(await insertSteps(tx, asking))];
}

/** The new ones wait for a person where the definition says so. `instruction` is the one whose model proposed them. */
export async function addSteps(
  services: RunServices,
  tx: Queries,
  loaded: LoadedRun,
  steps: PlannedStep[],
  instruction: string | null,
): Promise<AddedStep[]> {
  if (steps.length === 0) return [];
  const cause = await loaded.cause(tx);
  const rows = await mapYielding(steps.entries(), ([index, step]) =>
    rowOf(services, loaded, cause, step, steps[index - 1]),
  );
  const added = await insertSteps(tx, rows);
  await holdForApproval(services, tx, loaded, added, instruction);
  return added;
}

function rowOf(
  { sinks }: RunServices,
  loaded: LoadedRun,
  cause: Cause,
  step: PlannedStep,
  previous?: PlannedStep,
): NewStep {
  const { run } = loaded;
  const tracker = actionNamed(step.action).writesToTracker ? trackerFor([...sinks.keys()], step) : "";
  return {
    run_id: run.id,
    tracker,
    cause_id: stepCauseId(loaded.definition, step.rule, cause, run.cause_id),
    lineage: run.lineage,
    rule_id: step.rule,
    item: step.item,
    step_id: step.step,
    direction: "do",
    phase: step.phase,
    action: step.action,
    version: step.version,
    rollback: step.rollback,
    leads: step.phase === "main" && !(previous?.rule === step.rule && previous.item === step.item),
    input: step.input,
    private_reads: storedReads(step.reads ?? []),
    ...(step.affinity ? { affinity: asJson(step.affinity) } : {}),
    ...(step.deferred ? { deferred: step.deferred } : targetOf({ lineage: run.lineage, tracker }, step.input)),
  };
}

/** The columns that say where an issue step writes. */
export function targetOf(
  { lineage, tracker }: Pick<Step, "lineage" | "tracker">,
  { repo, key, order }: JsonObject,
): Partial<Pick<Step, "repo" | "key_id" | "key_order">> {
  if (!tracker || typeof repo !== "string") return {};
  if (typeof key !== "string") return { repo };
  return { repo, key_id: keyIdOf(lineage, tracker, repo, key), key_order: Number(order) };
}
