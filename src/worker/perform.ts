/** One attempt at one step: claim it, fill in what earlier steps gave, let its action work, and record the result. */

import { actionNamed } from "../actions/registry.ts";
import type { Performed } from "../actions/step.ts";
import { messageOf, UserError } from "../common/errors.ts";
import type { JsonObject } from "../common/json.ts";
import { Attempt } from "../engine/attempt.ts";
import { StepFailure, StepNeedsApproval, StepWait, Superseded } from "../engine/step-errors.ts";
import type { Step } from "../engine/steps.ts";
import { describeWait } from "../engine/waits.ts";
import { cleanJson } from "../language/events/values.ts";
import type { StepResult } from "../language/plan.ts";
import { finishStep } from "../language/planning/finish-step.ts";
import { kindOf } from "../trackers/registry.ts";
import { stepContext } from "./actions/step-context.ts";
import { targetOf } from "./add-steps.ts";
import { requireApprovalOfTask } from "./approvals.ts";
import { shownError } from "./faults.ts";
import type { LoadedRun } from "./load.ts";
import { enforcePolicy } from "./policy.ts";
import type { RunServices } from "./services.ts";

/** Watches over a slow step while it works. The signal stops the step; the function ends the watch. */
export type Supervisor = (attempt: Attempt) => { signal: AbortSignal; done(): void };

const UNSUPERVISED: Supervisor = () => ({ signal: new AbortController().signal, done: () => {} });

/** How an attempt left its step. Only after `ended` may the next step of the group follow. */
type AttemptEnd = "ended" | "held" | "open";

export async function performStep(
  services: RunServices,
  loaded: LoadedRun,
  stepId: string,
  group: Step[],
  supervise: Supervisor = UNSUPERVISED,
): Promise<AttemptEnd> {
  const attempt = await Attempt.claim(services, stepId);
  if (!attempt) return "open";
  const { signal, done } = supervise(attempt);

  /** Null when the step's condition is false. */
  const work = async (): Promise<Performed | null> => {
    attempt.requireNotStopped();
    const newest = await services.catalogues.latest();
    await requireApprovalOfTask(services, loaded, attempt.step, group, newest.policy);
    const input = attempt.step.deferred ? await finishInput(loaded, attempt, group) : attempt.step.input;
    if (!input) return null;
    await enforcePolicy(services, loaded, attempt, input, newest);
    return actionNamed(attempt.step.action).perform(stepContext({ services, loaded, newest, attempt, input, signal }));
  };
  return work()
    .finally(done)
    .then(
      (performed) => recordResult(services, attempt, performed),
      (error: unknown) => recordInterruption(services, attempt, error),
    )
    .catch((error: unknown) => (error instanceof Superseded ? "open" : Promise.reject(error)));
}

/** Fills in a step that reads earlier ones, and stores it so. Null when its condition is false. */
async function finishInput(loaded: LoadedRun, attempt: Attempt, group: Step[]): Promise<JsonObject | null> {
  const { step } = attempt;
  const results = Object.fromEntries(
    group.filter((other) => other.direction === "do").map((other) => [other.step_id, resultOf(other)]),
  );
  const planned = { ...step, rule: step.rule_id, step: step.step_id, origin: null, input: step.input ?? {} };
  const cause = await loaded.cause();
  let input: JsonObject | null;
  try {
    input = cleanJson(finishStep(loaded.definition, cause, loaded.catalogue, planned, results));
  } catch (error) {
    throw new StepFailure(messageOf(error));
  }
  if (input?.tracker && step.tracker && input.tracker !== step.tracker && !kindOf(step.tracker)?.onlyRecords) {
    throw new StepFailure(`A step's tracker is chosen when its run is planned, so "tracker" cannot read "steps".`);
  }
  if (input) await attempt.fillIn({ input, ...targetOf(step, input) });
  return input;
}

function resultOf({ status, code, output, error }: Step): StepResult {
  const ended = status === "done" || status === "failed" ? status : "skipped";
  return { status: ended, code: code ?? 0, output: output ?? {}, error: error ?? "" };
}

function logFields({ run_id, rule_id, action }: Step): object {
  return { run: run_id, rule: rule_id, action };
}

async function recordResult(services: RunServices, attempt: Attempt, done: Performed | null): Promise<AttemptEnd> {
  const { log, metrics } = services;
  const { action } = attempt.step;
  if (done) {
    const { outcome, code = 0, output, warnings = [], issue, undo = null, commit } = done;
    // The null sink has neither numbers nor addresses.
    const about = issue && { repo: issue.repo, issue_number: issue.number || null, issue_url: issue.url || null };
    const result = { outcome, code, ...cleanJson({ output, warnings, undo }), ...about };
    await attempt.complete({ ...result, issue_state: issue?.made ? "open" : undefined }, commit);
    log.info({ ...logFields(attempt.step), url: issue?.url || undefined }, `${action}: ${outcome}`);
  } else {
    await attempt.skip();
  }
  metrics.steps.inc({ action, status: done ? "done" : "skipped" });
  return "ended";
}

async function recordInterruption(services: RunServices, attempt: Attempt, error: unknown): Promise<AttemptEnd> {
  const { log, metrics, settings } = services;
  const { step } = attempt;
  if (error instanceof Superseded) throw error;
  if (error instanceof StepNeedsApproval) {
    await attempt.awaitApproval(error.request);
    return "open";
  }
  if (error instanceof StepFailure || error instanceof UserError) {
    const message = shownError(settings, error);
    const { status = "failed", code, output = {} } = error instanceof StepFailure ? error.details : {};
    await attempt.fail(message, { status, code, output: cleanJson(output) });
    metrics.steps.inc({ action: step.action, status });
    if (status === "failed") log.warn(logFields(step), `${step.action} failed: ${message}`);
    return "ended";
  }
  if (!(error instanceof StepWait)) log.error({ run: step.run_id, step: step.id, err: error }, "A step hit a fault");
  const waiting = error instanceof StepWait ? error : new StepWait({ kind: "fault", detail: messageOf(error) });
  const wait = { ...waiting.wait, detail: waiting.wait.detail && shownError(settings, waiting.wait.detail) };
  await attempt.wait({ wait, until: waiting.until, isOver: waiting.isOver });
  const isNews = wait.kind !== step.wait_kind || (wait.detail ?? null) !== step.wait_detail;
  if (isNews) log.info(logFields(step), `Waiting for ${describeWait(wait)}`);
  return wait.kind === "release" ? "held" : "open";
}
