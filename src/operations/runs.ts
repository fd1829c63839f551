import { setTimeout as sleep } from "node:timers/promises";
import { getRun, RUN_STATUSES, type Run } from "../engine/runs.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { lineageOf } from "./definitions.ts";
import { mapPage, newestFirst, oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";
import { type RunItem, type RunWithSteps, runItemMaker, runWithStepsMaker } from "./run-items.ts";
import { type RunWaits, runWaitsMaker } from "./waits.ts";

export type RunDetail = RunWithSteps & RunWaits;

export async function listRuns(
  store: CatalogueStore,
  query: PageQuery & { definition?: string; status?: string } = {},
): Promise<Page<RunItem>> {
  const where = {
    lineage: await lineageOf(store, query.definition),
    status: oneOf("status", query.status, RUN_STATUSES),
  };
  // The index of a definition's runs by status leaves out the completed ones, which are nearly all.
  const indexed = where.lineage && (where.status ?? "completed") === "completed" ? "lineage" : "status";
  const runs = (await store.db.activityRun.findMany(newestFirst(query, where, indexed))) as unknown as Run[];
  return mapPage(pageOf(runs, query, "seq"), await runItemMaker(store, runs));
}

export async function showRun(store: CatalogueStore, id: string): Promise<RunDetail> {
  const run = await getRun(store.db, id);
  return (await runDetailMaker(store, [run]))(run);
}

/** Reads the steps and the waits of all these runs at once. */
export async function runDetailMaker(store: CatalogueStore, runs: Run[]): Promise<(run: Run) => RunDetail> {
  const withSteps = await runWithStepsMaker(store, runs);
  const waitsOf = await runWaitsMaker(store, runs);
  return (run) => ({ ...withSteps(run), ...waitsOf(run) });
}

const POLL_MS = 100;

/** Follows a run until it ends, or until `keepFollowing`, which sees each state of it, says no. */
export async function followRun(
  store: CatalogueStore,
  id: string,
  keepFollowing: (run: Run) => boolean | Promise<boolean>,
): Promise<RunDetail> {
  for (;;) {
    const run = await getRun(store.db, id);
    if (run.finished_at || !(await keepFollowing(run))) return showRun(store, id);
    await sleep(POLL_MS);
  }
}
