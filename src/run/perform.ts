/** One attempt at one step: claim it, fill in what earlier steps gave, let its action work, and record the result. */

import { messageOf, UserError } from "../language/errors.ts";
import { cleanJson } from "../language/events/values.ts";
import type { JsonObject } from "../language/json.ts";
import type { StepResult } from "../language/plan.ts";
import { finishStep } from "../language/planning/finish-step.ts";
import { asJson, type Queries } from "../store/database.ts";
import { Prisma } from "../store/generated/client.ts";
import type { Step } from "../store/steps.ts";
import { Attempt, StepWait, Superseded } from "../trackers/ledger/attempt.ts";
import { StepHeld } from "../trackers/ledger/caps.ts";
import { releaseKey, wakeNextInLine } from "../trackers/ledger/keys.ts";
import { WakeableWait } from "../trackers/ledger/wakeable-wait.ts";
import { backoffMs, inMs } from "../waits.ts";
import { type Performed, StepFailure } from "./actions/handler.ts";
import { handlerOf } from "./actions/handlers.ts";
import { targetOf } from "./add-steps.ts";
import { requireApprovalOfTask, StepNeedsApproval } from "./approvals.ts";
import { afterFault, shownError } from "./faults.ts";
import type { LoadedRun } from "./load.ts";
import { enforcePolicy, waitWhilePaused } from "./policy.ts";
import type { RunServices } from "./services.ts";

interface Ending {
  row: Prisma.LedgerStepUpdateManyMutationInput & { status: Step["status"] };
  commit?: Performed["commit"];
  waitIsOver?: WakeableWait["isOver"];
}

/** Watches over a slow step while it works. The signal stops the step; the function ends the watch. */
export type Supervisor = (attempt: Attempt) => { signal: AbortSignal; done(): void };

const UNSUPERVISED: Supervisor = () => ({ signal: new AbortController().signal, done: () => {} });

/** Says whether the step has come to an end, so that the next of its group may follow. */
export async function performStep(
  services: RunServices,
  loaded: LoadedRun,
  stepId: string,
  group: Step[],
  supervise: Supervisor = UNSUPERVISED,
): Promise<boolean> {
  const attempt = await Attempt.claim(services, stepId);
  if (!attempt) return false;
  const { signal, done } = supervise(attempt);
  try {
    const ending = await work(services, loaded, attempt, group, signal)
      .catch((error: unknown) => endingOf(services, attempt.step, error))
      .finally(done);
    await record(services, attempt, ending);
    return Boolean(ending.row.finished_at);
  } catch (error) {
    if (error instanceof Superseded) return false;
    throw error;
  }
}

async function work(
  services: RunServices,
  loaded: LoadedRun,
  attempt: Attempt,
  group: Step[],
  signal: AbortSignal,
): Promise<Ending> {
  const newest = await services.catalogues.latest();
  await waitWhilePaused(services, loaded, attempt.step, newest);
  await requireApprovalOfTask(services, loaded, attempt.step, group, newest.policy);
  const input = attempt.step.deferred ? await finishInput(loaded, attempt, group) : attempt.step.input;
  if (!input) return { row: { status: "skipped", finished_at: new Date() } };
  await enforcePolicy(services, loaded, attempt, input, newest);
  const performed = await handlerOf(attempt.step).perform({ services, loaded, attempt, input, signal });
  const { outcome, code = 0, output, losses = [], issue, undo, commit } = performed;
  const row: Ending["row"] = {
    status: "done",
    finished_at: new Date(),
    outcome,
    code,
    output: cleanJson(output),
    losses: cleanJson(losses),
    ...(undo ? { undo: asJson(cleanJson(undo)) } : {}),
    // The null sink has neither numbers nor addresses.
    ...(issue ? { repo: issue.repo, issue_number: issue.number || null, issue_url: issue.url || null } : {}),
    ...(issue?.made ? { issue_state: "open" } : {}),
  };
  return { row, commit };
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
  if (input) {
    const target = targetOf(step, input);
    await attempt.update({ input, ...target });
    Object.assign(step, target, { input });
  }
  return input;
}

function resultOf({ status, code, output, error }: Step): StepResult {
  const ended = status === "done" || status === "failed" ? status : "skipped";
  return { status: ended, code: code ?? 0, output: output ?? {}, error: error ?? "" };
}

function endingOf({ log, settings }: RunServices, step: Step, error: unknown): Ending {
  if (error instanceof Superseded) throw error;
  const message = shownError(settings, error);
  if (error instanceof StepHeld) return { row: { status: "held", waiting_for: `a person to release it: ${message}` } };
  if (error instanceof StepNeedsApproval) return { row: { status: "waiting_for_approval" }, commit: error.request };
  if (error instanceof StepFailure || error instanceof UserError) {
    const { status = "failed", code = 1, output = {} } = error instanceof StepFailure ? error.details : {};
    // A retry decides anew, since much may have changed by then.
    const row = { status, code, output: cleanJson(output), error: message, decision: Prisma.DbNull };
    return { row: { ...row, finished_at: new Date() } };
  }
  if (!(error instanceof StepWait)) log.error({ run: step.run_id, step: step.id, err: error }, "A step hit a fault");
  const wait = error instanceof StepWait ? error : new StepWait(afterFault(message));
  const since = step.waiting_since ?? new Date();
  const not_before = wait.until ?? inMs(backoffMs(since));
  const waiting_for = shownError(settings, wait.waitingFor);
  const waitIsOver = wait instanceof WakeableWait ? wait.isOver : undefined;
  return { row: { status: "pending", not_before, waiting_since: since, waiting_for }, waitIsOver };
}

async function record({ db, log, metrics }: RunServices, attempt: Attempt, ending: Ending): Promise<void> {
  const { row, commit, waitIsOver } = ending;
  const { id, key_id, run_id, rule_id, action, decision, waiting_for } = attempt.step;
  // A step that waits half-way keeps its key: nobody else can know what it has written.
  const releases = key_id !== null && (row.status !== "pending" || decision === null);
  const write = async (queries: Queries): Promise<void> => {
    await attempt.update({ lease_until: null, waiting_for: null, error: null, ...row }, queries);
    await commit?.(queries);
    if (releases) await releaseKey(queries, { id, key_id });
  };
  await (commit || releases ? db.$transaction(write) : write(db));
  if (releases && row.status !== "pending") await wakeNextInLine(db, key_id);
  if (await waitIsOver?.()) {
    const where = { id, attempt: attempt.step.attempt, status: "pending" };
    await db.ledgerStep.updateMany({ where, data: { not_before: null, waiting_for: null } });
  }

  const fields = { run: run_id, rule: rule_id, action };
  if (row.finished_at) metrics.steps.inc({ action, status: row.status });
  if (row.status === "done") log.info({ ...fields, url: row.issue_url ?? undefined }, `${action}: ${row.outcome}`);
  else if (row.status === "failed") log.warn(fields, `${action} failed: ${row.error}`);
  else if (row.waiting_for && row.waiting_for !== waiting_for) log.info(fields, `Waiting for ${row.waiting_for}`);
}
