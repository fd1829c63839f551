/** The policy in a live run. It is always the newest, so tightening it stops what is under way and `retry` sees a change. */
import type { Governance } from "../language/definition.ts";
import { MINUTE } from "../language/duration.ts";
import { INSTRUCTION_ACTION } from "../language/instructions/constants.ts";
import type { JsonObject } from "../language/json.ts";
import { governanceOf } from "../language/policy/policy.ts";
import { whyClosed, whyNotStep } from "../language/policy/refusals.ts";
import type { Catalogues, StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import { FOR_RESUME, isPaused, isResumed } from "../store/pauses.ts";
import type { Step } from "../store/steps.ts";
import { isSuspended, recheckToken } from "../store/tokens.ts";
import { type Attempt, StepWait } from "../trackers/ledger/attempt.ts";
import { WakeableWait } from "../trackers/ledger/wakeable-wait.ts";
import { inMs } from "../waits.ts";
import { StepFailure } from "./actions/handler.ts";
import type { LoadedRun } from "./load.ts";
import { whyLeak } from "./private-reads.ts";
import type { RunServices } from "./services.ts";

/** The rule of the steps with which an operator closes a definition's issues. No file can have this id. */
export const CLEANUP_RULE = "tasks close";

/** A definition's approval and caps as they stand now, held to the policy. Inside a transaction, pass it. */
export async function effectiveGovernance(
  { catalogues }: { catalogues: Catalogues },
  definition: StoredDefinition,
  queries?: Queries,
): Promise<Governance> {
  const newest = await catalogues.latest(queries);
  return governanceOf(definition, newest.policy);
}

/** The end of a pause wakes the step. This is for one whose worker dies at that very moment. */
const LOOK_AGAIN_MS = 10 * MINUTE;

/** Makes a step wait while its definition is paused, unless it is half done or cleans up. */
export async function waitWhilePaused(
  services: RunServices,
  { run }: LoadedRun,
  step: Step,
  newest: StoredCatalogue,
): Promise<void> {
  if (isExempt(step) || run.cancelled || step.decision !== null) return;
  if (!(await isPaused(services.db, newest, run.lineage)) || (await hasSent(services, step))) return;
  throw new WakeableWait(FOR_RESUME, () => isResumed(services.db, run.lineage), inMs(LOOK_AGAIN_MS));
}

/** Throws a StepFailure unless the step, with its finished input, is allowed. */
export async function enforcePolicy(
  services: RunServices,
  loaded: LoadedRun,
  attempt: Attempt,
  input: JsonObject,
  newest: StoredCatalogue,
): Promise<void> {
  const { step } = attempt;
  const { token_id } = loaded.run;
  if (isExempt(step)) return;
  if (token_id !== null && (await isSuspended(services, token_id)) && !(await hasSent(services, step))) {
    throw new StepWait("an operator to confirm or revoke the token that started it", inMs(MINUTE));
  }
  // A run acts for the token that started it, and only while that is valid.
  if (token_id !== null && !(await recheckToken(services, token_id)) && !(await hasSent(services, step))) {
    throw new StepFailure("The token that started this run has been revoked. Start a new run with another.");
  }
  const refusal =
    whyRefused(loaded.definition, step, input, newest) ?? (await whyLeak(services, loaded, attempt, input, newest));
  if (!refusal || (await hasSent(services, step))) return;
  throw new StepFailure(`Refused: ${refusal}. Then \`activity-core retry ${step.run_id}\` finishes it.`);
}

/** Taking back what we did is never refused or held, and needs no approval. */
export function isExempt(step: Step): boolean {
  return step.direction === "undo" || step.rule_id === CLEANUP_RULE;
}

/** A step that has sent a write goes on, since only it can learn what became of that. */
export async function hasSent({ db }: RunServices, step: Step): Promise<boolean> {
  return step.attempt > 1 && (await db.trackerWrite.count({ where: { step_id: step.id } })) > 0;
}

function whyRefused(planned: StoredDefinition, step: Step, input: JsonObject, newest: StoredCatalogue): string | null {
  // Asking the model is no action that a source is given. What the model proposes comes here as issue steps.
  if (step.action === INSTRUCTION_ACTION) return whyClosed(newest.policy);
  const current = newest.definitions.get(planned.id);
  const isSame = current?.lineage === planned.lineage && current.source === planned.source;
  return whyNotStep(isSame ? current : planned, step.action, input, newest);
}
