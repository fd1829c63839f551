/** The policy in a live run. It is always the newest, so tightening it stops what is under way and `retry` sees a change. */

import { inMs } from "../common/backoff.ts";
import { MINUTE } from "../common/duration.ts";
import type { JsonObject } from "../common/json.ts";
import type { Attempt } from "../engine/attempt.ts";
import { StepFailure, StepWait } from "../engine/step-errors.ts";
import type { Step } from "../engine/steps.ts";
import type { Governance } from "../language/definition.ts";
import { CLEANUP_RULE } from "../language/plan.ts";
import { governanceOf } from "../language/policy/policy.ts";
import { whyNotStep } from "../language/policy/refusals.ts";
import type { Catalogues, StoredCatalogue, StoredDefinition } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import { isSuspended, recheckToken } from "../store/tokens.ts";
import type { LoadedRun } from "./load.ts";
import { whyLeak } from "./private-reads.ts";
import type { RunServices } from "./services.ts";

/** A definition's approval and caps as they stand now, held to the policy. Inside a transaction, pass it. */
export async function effectiveGovernance(
  { catalogues }: { catalogues: Catalogues },
  definition: StoredDefinition,
  queries?: Queries,
): Promise<Governance> {
  const newest = await catalogues.latest(queries);
  return governanceOf(definition, newest.policy);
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
  // A step that has sent a write goes on, since only it can learn what became of that.
  if (isExempt(step) || step.sent) return;
  if (token_id !== null && (await isSuspended(services, token_id))) {
    throw new StepWait({ kind: "token", key: token_id }, inMs(MINUTE));
  }
  // A run acts for the token that started it, and only while that is valid.
  if (token_id !== null && !(await recheckToken(services, token_id))) {
    throw new StepFailure("The token that started this run has been revoked. Start a new run with another.");
  }
  const refusal =
    whyNotAllowed(loaded, step, input, newest) ?? (await whyLeak(services, loaded, attempt, input, newest));
  if (!refusal) return;
  throw new StepFailure(`Refused: ${refusal}. Then \`activity-core retry ${step.run_id}\` finishes it.`);
}

/** What the policy has against the step's action and repositories, or null. */
export function whyNotAllowed(
  loaded: LoadedRun,
  step: Step,
  input: JsonObject,
  newest: StoredCatalogue,
): string | null {
  const planned = loaded.definition;
  const current = newest.definitions.get(planned.id);
  const definition = current?.lineage === planned.lineage && current.source === planned.source ? current : planned;
  return whyNotStep(definition, step.action, input, newest, step.tracker || null);
}

/** Taking back what we did is never refused or held, and needs no approval. */
export function isExempt(step: Step): boolean {
  return step.direction === "undo" || step.rule_id === CLEANUP_RULE;
}
