/** What an operator can do to runs, named by their own id, a step's or a definition's. */
import { UserError } from "../common/errors.ts";
import { type CancelOptions, cancel, chooseRollback, decideHeldSteps, retry, setPaused } from "../engine/control.ts";
import { failedChildren } from "../engine/nested-runs.ts";
import { cancelWaitsByHand } from "../engine/rule-waits/end.ts";
import { WAITS_AFTER_TROUBLE } from "../engine/waits.ts";
import { didYouMean } from "../store/catalogue.ts";
import type { Prisma } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { cutPausesShort } from "../trackers/ledger/breaker.ts";
import { lineageOf } from "./definitions.ts";

/** The run that an id names, itself or through one of its steps. */
async function runIdFor({ db }: CatalogueStore, id: string): Promise<string> {
  return (await db.ledgerStep.findUnique({ where: { id }, select: { run_id: true } }))?.run_id ?? id;
}

/** What an id names, for the commands that take a run or a definition, or with `orWait` also a wait. */
export async function kindOfId(
  store: CatalogueStore,
  id: string,
  { orWait = false } = {},
): Promise<"definition" | "run" | "wait"> {
  const { db, catalogues } = store;
  if (await db.activityDefinition.count({ where: { id } })) return "definition";
  if (await db.activityRun.count({ where: { id: await runIdFor(store, id) } })) return "run";
  if (orWait && (await db.ruleWait.count({ where: { id } }))) return "wait";
  const lists = `\`activity-core runs\`${orWait ? ", `waits`" : ""} and \`definitions\` list them.`;
  const hint = didYouMean(await catalogues.latest(), id) ?? lists;
  throw new UserError(`There is no run${orWait ? ", wait" : ""} or definition ${id}. ${hint}`, "not_found");
}

async function retryRun(store: CatalogueStore, id: string): Promise<void> {
  // A step that failed with the run that it started waits for that same run again.
  await changeEach(await failedChildren(store.db, id), (child) => retryRun(store, child));
  await cutPausesShort(store.db, id);
  await retry(store.db, id);
}

export interface Cancelled {
  id: string;
  /** How many of its steps have sent a write that the tracker may have. */
  unconfirmed_writes: number;
}

export async function cancelRun(store: CatalogueStore, name: string, options?: CancelOptions): Promise<Cancelled> {
  const id = await runIdFor(store, name);
  const ended = { run_id: id, status: "waiting", run: { finished_at: { not: null } } };
  const left = await store.db.ruleWait.findFirst({ where: ended, select: { id: true } });
  if (left) {
    const cure = `\`cancel ${left.id}\` ends that, and \`waits --run ${id}\` lists all that it has left.`;
    throw new UserError(`The run ${id} has ended already, and has left a wait. ${cure}`, "conflict");
  }
  return { id, unconfirmed_writes: await cancel(store.db, id, options) };
}

export interface CancelledDefinition {
  runs: string[];
  /** How many open waits it had. */
  waits: number;
}

/** Cancels the open runs and the open waits of a definition, in the name of `person`. */
export async function cancelDefinition(
  store: CatalogueStore,
  definition: string,
  person: string,
  abandon = false,
): Promise<CancelledDefinition> {
  const lineage = (await lineageOf(store, definition)) as string;
  // A wait may become a run meanwhile, and a run may start a wait.
  const before = await cancelWaitsByHand(store.db, lineage, person);
  const runs = await cancelRunsOf(store, definition, abandon);
  return { runs, waits: before + (await cancelWaitsByHand(store.db, lineage, person)) };
}

/** Cancels the open runs of a definition, and leaves the cleanup of those that are cancelled already. */
export async function cancelRunsOf(store: CatalogueStore, definition: string, abandon = false): Promise<string[]> {
  const where = { lineage: await lineageOf(store, definition), finished_at: null, cancelled: abandon && undefined };
  return changeEach(await runIds(store, where), (id) => cancel(store.db, id, { abandon, gently: true }));
}

export async function setRunPaused(store: CatalogueStore, name: string, paused: boolean): Promise<string> {
  const id = await runIdFor(store, name);
  await setPaused(store.db, id, paused);
  return id;
}

export async function rollBackRun(store: CatalogueStore, name: string, choice: "compensate" | "keep"): Promise<string> {
  const id = await runIdFor(store, name);
  await chooseRollback(store.db, id, choice);
  return id;
}

export interface Decided {
  /** How many held steps there were. */
  count: number;
  runs: string[];
}

/** Lets the held steps of a definition, a run or a single task go ahead, or drops them. */
export async function decideHeld({ db }: CatalogueStore, id: string, verdict: "release" | "discard"): Promise<Decided> {
  const definition = await db.activityDefinition.findUnique({ where: { id }, select: { lineage: true } });
  const steps = await decideHeldSteps(db, definition ?? { OR: [{ id }, { run_id: id }] }, verdict);
  if (steps.length === 0) {
    throw new UserError(`Nothing of ${id} is held. \`activity-core tasks --status held\` lists what is.`, "not_found");
  }
  return { count: steps.length, runs: [...new Set(steps.map((step) => step.run_id))] };
}

/** Retries the run that `name` names. For a definition it retries all its failed runs, and with no name everyone's. */
export async function retryFailed(store: CatalogueStore, name?: string): Promise<string[]> {
  if (name === undefined || (await kindOfId(store, name)) === "definition") return retryRunsOf(store, name);
  const id = await runIdFor(store, name);
  await retryRun(store, id);
  return [id];
}

/** Retries the runs of a definition that have failed or sleep after some trouble, or with none everyone's. */
export async function retryRunsOf(store: CatalogueStore, definition: string | undefined): Promise<string[]> {
  const troubled = [
    { status: "failed" },
    { status: { in: ["pending", "running", "rolling_back"] }, wait_kind: { in: WAITS_AFTER_TROUBLE } },
  ];
  const where = { lineage: await lineageOf(store, definition), OR: troubled };
  return changeEach(await runIds(store, where), (id) => retryRun(store, id));
}

/** Oldest first. */
async function runIds({ db }: CatalogueStore, where: Prisma.ActivityRunWhereInput): Promise<string[]> {
  const runs = await db.activityRun.findMany({ where, select: { id: true }, orderBy: { seq: "asc" } });
  return runs.map((run) => run.id);
}

/** Gives the runs that were in a state for the change. */
async function changeEach(ids: string[], change: (id: string) => Promise<unknown>): Promise<string[]> {
  const changed: string[] = [];
  for (const id of ids) {
    try {
      await change(id);
      changed.push(id);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }
  return changed;
}
