/** What an operator can do to runs, named by their own id, a step's or a definition's. */
import type { ChangeReport } from "../common/change.ts";
import { counted } from "../common/counted.ts";
import { UserError } from "../common/errors.ts";
import { type CancelOptions, cancel, chooseRollback, retry, setPaused } from "../engine/control.ts";
import { failedChildren } from "../engine/nested-runs.ts";
import { pauseHolding } from "../engine/pauses.ts";
import { awaitsRollbackChoice } from "../engine/prospects.ts";
import { cancelWaitsByHand } from "../engine/rule-waits/end.ts";
import { getRun } from "../engine/runs.ts";
import { stepsOfRun } from "../engine/steps.ts";
import { WAITS_AFTER_TROUBLE } from "../engine/waits.ts";
import { didYouMean } from "../store/catalogue.ts";
import type { Prisma } from "../store/generated/client.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { cutPausesShort } from "../trackers/ledger/breaker.ts";
import { lineageOf } from "./definitions.ts";

const OPEN_WITH_STEPS = ["running", "waiting_for_approval", "rolling_back"];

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

async function retryRun(store: CatalogueStore, id: string, by: string): Promise<ChangeReport> {
  // A step that failed with the run that it started waits for that same run again.
  await changeEach(await failedChildren(store.db, id), (child) => retryRun(store, child, by));
  await cutPausesShort(store.db, id);
  return retry(store.db, id, by);
}

export type RunChange = ChangeReport & { id: string };

export interface Cancelled extends RunChange {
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
  return { id, ...(await cancel(store.db, id, options)) };
}

export interface CancelledDefinition extends ChangeReport {
  runs: string[];
  /** How many open waits it had. */
  waits: number;
}

/** Cancels the open runs and the open waits of a definition. */
export async function cancelDefinition(
  store: CatalogueStore,
  definition: string,
  by: string,
  abandon = false,
): Promise<CancelledDefinition> {
  const lineage = (await lineageOf(store, definition)) as string;
  // A wait may become a run meanwhile, and a run may start a wait.
  const before = await cancelWaitsByHand(store.db, lineage, by);
  const runs = await cancelRunsOf(store, definition, by, abandon);
  const waits = before + (await cancelWaitsByHand(store.db, lineage, by));
  const parts = [runs.length > 0 && counted(runs.length, "run"), waits > 0 && counted(waits, "open wait")];
  const what = parts.filter(Boolean).join(" and ");
  return {
    runs,
    waits,
    changed: what ? [definition] : [],
    message: what ? `Cancelled ${what}.` : `Nothing has changed. ${definition} has no run or wait left to cancel.`,
    warning: abandon && runs.length > 0 ? "The tracker may have what these runs have sent." : undefined,
  };
}

/** Cancels the open runs of a definition, and leaves the cleanup of those that are cancelled already. */
export async function cancelRunsOf(
  store: CatalogueStore,
  definition: string,
  by: string,
  abandon = false,
): Promise<string[]> {
  const where = { lineage: await lineageOf(store, definition), finished_at: null, cancelled: abandon && undefined };
  const options = { by, abandon, gently: true, keepCleanup: true };
  return changeEach(await runIds(store, where), (id) => cancel(store.db, id, options));
}

export async function setRunPaused(
  store: CatalogueStore,
  name: string,
  paused: boolean,
  by: string,
): Promise<RunChange & { paused: boolean }> {
  const id = await runIdFor(store, name);
  return { id, paused, ...(await setPaused(store.db, id, paused, by)) };
}

export async function rollBackRun(
  store: CatalogueStore,
  name: string,
  choice: "compensate" | "keep",
  by: string,
): Promise<RunChange> {
  const id = await runIdFor(store, name);
  return { id, ...(await chooseRollback(store.db, id, choice, by)) };
}

export type Retried = ChangeReport & { runs: string[] };

/** Retries the run that `name` names. For a definition it retries all its failed runs, and with no name everyone's. */
export async function retryFailed(store: CatalogueStore, name: string | undefined, by: string): Promise<Retried> {
  if (name === undefined || (await kindOfId(store, name)) === "definition") return retryRunsOf(store, name, by);
  const change = await retryRun(store, await runIdFor(store, name), by);
  return { runs: change.changed, ...change };
}

/**
 * Retries the runs of a definition that have failed or sleep after some trouble, or with none everyone's. A job may ask
 * for this, so it leaves those that wait for a person to decide on a rollback.
 */
export async function retryRunsOf(store: CatalogueStore, definition: string | undefined, by: string): Promise<Retried> {
  const troubled = [
    { status: "failed" },
    { status: { in: ["pending", "running", "rolling_back"] }, wait_kind: { in: WAITS_AFTER_TROUBLE } },
  ];
  const lineage = await lineageOf(store, definition);
  const ids = [...(await runIds(store, { lineage, OR: troubled })), ...(await openRunsWithFailures(store, lineage))];
  const undecided = await awaitingRollbackChoice(store, lineage);
  const runs = await changeEach(
    [...new Set(ids)].filter((id) => !undecided.has(id)),
    (id) => retryRun(store, id, by),
  );
  const message =
    runs.length > 0
      ? `${counted(runs.length, "run")} will be tried again.`
      : "Nothing has changed. There is no failed run to retry.";
  const warnings = [
    runs.length > 0 && (await pauseHolding(store.db, runs)),
    undecided.size > 0 &&
      `This leaves out ${counted(undecided.size, "run")} waiting for a decision on a rollback. \`retry RUN\` retries one.`,
  ];
  return { runs, changed: runs, message, warning: warnings.filter(Boolean).join(" ") || undefined };
}

async function awaitingRollbackChoice(store: CatalogueStore, lineage: string | undefined): Promise<Set<string>> {
  const steps = { some: { status: "failed", rollback: "manual" } };
  const found = new Set<string>();
  for (const id of await runIds(store, { lineage, status: { in: OPEN_WITH_STEPS }, steps })) {
    if (awaitsRollbackChoice(await getRun(store.db, id), await stepsOfRun(store.db, id))) found.add(id);
  }
  return found;
}

/** Such a run is not `failed` yet, since its other steps are held, or wait for a decision. */
function openRunsWithFailures(store: CatalogueStore, lineage: string | undefined): Promise<string[]> {
  const status = { in: OPEN_WITH_STEPS };
  return runIds(store, { lineage, status, steps: { some: { status: "failed", phase: "main", direction: "do" } } });
}

/** Oldest first. */
async function runIds({ db }: CatalogueStore, where: Prisma.ActivityRunWhereInput): Promise<string[]> {
  const runs = await db.activityRun.findMany({ where, select: { id: true }, orderBy: { seq: "asc" } });
  return runs.map((run) => run.id);
}

/** Gives the runs that were in a state for the change. */
async function changeEach(ids: string[], change: (id: string) => Promise<ChangeReport>): Promise<string[]> {
  const changed: string[] = [];
  for (const id of ids) {
    try {
      changed.push(...(await change(id)).changed);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }
  return changed;
}
