/** What an operator can do to runs. Each is a change in Postgres, after which a worker takes the run up. */

import { UserError } from "../language/errors.ts";
import { isError } from "../run/evaluate.ts";
import { groupsOf } from "../run/moves.ts";
import { didYouMean } from "../store/catalogue.ts";
import type { Queries } from "../store/database.ts";
import type { Prisma } from "../store/generated/client.ts";
import { failedChildren } from "../store/nested-runs.ts";
import { getRun, type Run, requireUnpruned, wakeRuns } from "../store/runs.ts";
import { cancelSteps, decideHeldSteps, stepsOfRun } from "../store/steps.ts";
import type { CatalogueStore } from "../store/sync/revise.ts";
import { lineageOf } from "./definitions.ts";

/** The run that an id names, itself or through one of its steps. */
async function runIdFor(queries: Queries, id: string): Promise<string> {
  return (await queries.ledgerStep.findUnique({ where: { id }, select: { run_id: true } }))?.run_id ?? id;
}

/** What an id names, for the commands that take either. */
export async function kindOfId({ db, catalogues }: CatalogueStore, id: string): Promise<"definition" | "run"> {
  if (await db.activityDefinition.count({ where: { id } })) return "definition";
  if (await db.activityRun.count({ where: { id: await runIdFor(db, id) } })) return "run";
  const hint = didYouMean(await catalogues.latest(), id) ?? "`activity-core runs` and `definitions` list them.";
  throw new UserError(`There is no run or definition ${id}. ${hint}`, "not_found");
}

/** Changes a run under its lock, and wakes it. Gives its id. */
function steer(
  { db }: CatalogueStore,
  id: string,
  change: (tx: Queries, run: Run) => Promise<Prisma.ActivityRunUpdateManyMutationInput>,
): Promise<string> {
  return db.$transaction(async (tx) => {
    const run = await getRun(tx, await runIdFor(tx, id), { lock: true });
    requireUnpruned(run);
    const data = await change(tx, run);
    await tx.activityRun.updateMany({ where: { id: run.id }, data });
    // A burst that is still open keeps its time, unless it is being cancelled.
    if (run.burst_key === null || data.cancelled) await wakeRuns(tx, [run.id]);
    return run.id;
  });
}

function requireOpen(run: Run): void {
  if (run.finished_at) throw new UserError(`The run ${run.id} has ended already: it is ${run.status}.`, "conflict");
}

/** Tries the failed steps again, and the rules that could not be evaluated. What is done is not redone. */
async function retryRun(store: CatalogueStore, id: string): Promise<string> {
  // A step that failed with the run that it started waits for that same run again.
  await steerEach(store, await failedChildren(store.db, await runIdFor(store.db, id)), retryRun);
  return steer(store, id, async (tx, run) => {
    const ids = groupsOf(await stepsOfRun(tx, run.id)).flatMap((group) => {
      // Once undoing has begun, only that can go on.
      const direction = group.some((step) => step.direction === "undo") ? "undo" : "do";
      const steps = group.filter((step) => step.direction === direction);
      if (!steps.some((step) => step.status === "failed")) return [];
      return steps.filter(({ status }) => status === "failed" || status === "not_run");
    });
    const undecided = run.outcomes.filter(isError).map((outcome) => outcome.rule);
    if (ids.length + undecided.length === 0 || (run.cancelled && !ids.some((step) => step.direction === "undo"))) {
      throw new UserError(`The run ${run.id} is ${run.status}, and has nothing that can be retried.`, "conflict");
    }
    await tx.ledgerStep.updateMany({
      where: { id: { in: ids.map((step) => step.id) } },
      data: { status: "pending", error: null, code: null, finished_at: null, not_before: null, waiting_since: null },
    });
    return { undecided, replan_at: undecided.length > 0 ? new Date() : null, rollback_choice: null };
  });
}

/** Stops the steps that have not begun, and a running command. Asked again, it also stops the cleanup. */
export function cancelRun(store: CatalogueStore, id: string, { onlyOnce = false } = {}): Promise<string> {
  return steer(store, id, async (tx, run) => {
    requireOpen(run);
    if (run.cancelled && onlyOnce) throw new UserError(`The run ${run.id} is cancelled already.`, "conflict");
    await cancelSteps(tx, run.id, run.cancelled ? "all" : "keep cleanup");
    return { cancelled: true, paused: false, throttled_until: null, rollback_choice: run.rollback_choice ?? "keep" };
  });
}

/** Cancels the open runs of a definition, and leaves the cleanup of those that are cancelled already. */
export async function cancelRunsOf(store: CatalogueStore, definition: string): Promise<string[]> {
  const where = { lineage: await lineageOf(store, definition), finished_at: null, cancelled: false };
  return steerEach(store, await runIds(store, where), (_store, id) => cancelRun(store, id, { onlyOnce: true }));
}

/** A paused run finishes the step that it is in, and begins no other. */
export function setRunPaused(store: CatalogueStore, id: string, paused: boolean): Promise<string> {
  return steer(store, id, async (_tx, run) => {
    requireOpen(run);
    return { paused };
  });
}

/** Undoes the rules of a run that failed or were cancelled half-way, or with `keep` leaves their work as it is. */
export function rollBackRun(store: CatalogueStore, id: string, choice: "compensate" | "keep"): Promise<string> {
  return steer(store, id, async (_tx, run) => {
    const ended = run.status === "failed" || run.status === "cancelled";
    if (run.status === "rolling_back" || (ended && choice === "compensate")) return { rollback_choice: choice };
    throw new UserError(`The run ${run.id} is ${run.status}, so there is no rollback to decide.`, "conflict");
  });
}

export interface Decided {
  /** How many held steps there were. */
  count: number;
  runs: string[];
}

/** Lets the held steps of a definition, a run or a single task go ahead, or drops them. */
export function decideHeld({ db }: CatalogueStore, id: string, verdict: "release" | "discard"): Promise<Decided> {
  return db.$transaction(async (tx) => {
    const definition = await tx.activityDefinition.findUnique({ where: { id }, select: { lineage: true } });
    const steps = await decideHeldSteps(tx, definition ?? { OR: [{ id }, { run_id: id }] }, verdict);
    if (steps.length === 0) {
      throw new UserError(
        `Nothing of ${id} is held. \`activity-core tasks --status held\` lists what is.`,
        "not_found",
      );
    }
    const runs = [...new Set(steps.map((step) => step.run_id))];
    await wakeRuns(tx, runs);
    return { count: steps.length, runs };
  });
}

/** Retries the run that `id` names. For a definition it retries all its failed runs, and with no id everyone's. */
export async function retryFailed(store: CatalogueStore, id?: string): Promise<string[]> {
  if (id !== undefined && (await kindOfId(store, id)) === "run") return [await retryRun(store, id)];
  return retryRunsOf(store, id);
}

/** Retries the failed runs of a definition, or with none everyone's. */
export async function retryRunsOf(store: CatalogueStore, definition: string | undefined): Promise<string[]> {
  const where = { lineage: await lineageOf(store, definition), status: "failed" };
  return steerEach(store, await runIds(store, where), retryRun);
}

/** Oldest first. */
async function runIds({ db }: CatalogueStore, where: Prisma.ActivityRunWhereInput): Promise<string[]> {
  const runs = await db.activityRun.findMany({ where, select: { id: true }, orderBy: { seq: "asc" } });
  return runs.map((run) => run.id);
}

/** Gives the runs that were in a state for it. */
async function steerEach(
  store: CatalogueStore,
  ids: string[],
  steerOne: (store: CatalogueStore, id: string) => Promise<string>,
): Promise<string[]> {
  const steered: string[] = [];
  for (const id of ids) {
    try {
      steered.push(await steerOne(store, id));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }
  return steered;
}
