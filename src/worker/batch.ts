/** One pass over the runs of a batch, side by side. Each is planned and carried out as it would be alone. */
import pLimit from "p-limit";
import { leaveBatch, wakeLeavers } from "../engine/batches.ts";
import { getRun } from "../engine/runs.ts";
import { emitTasks } from "./emit.ts";
import { evaluateRules } from "./evaluate.ts";
import type { RunServices } from "./services.ts";
import type { BatchResult } from "./workflows/protocol.ts";

/**
 * A run that has to wait sleeps in Postgres, and is dispatched again when its time comes. One that needs more than
 * that, such as a slow step or another try after a fault, goes on in a workflow of its own.
 */
export async function passOverBatch(services: RunServices, batchId: string, runIds: string[]): Promise<BatchResult> {
  const { db, settings, log } = services;
  // Even a plain run may have to ask the forge for the files that a push has changed.
  const planning = pLimit(settings.WORKER_CONCURRENCY);
  const finished: string[] = [];

  async function pass(id: string): Promise<string> {
    // Temporal repeats a batch whose worker has died, and by then its runs may have been dispatched anew.
    const run = await getRun(db, id);
    if (run.finished_at) {
      finished.push(id);
      return run.status;
    }
    if (run.batch_id !== batchId) return "moved on";
    await planning(() => evaluateRules(services, id));
    const progress = await emitTasks(services, id);
    if ("result" in progress) {
      finished.push(id);
      return progress.result.status;
    }
    if (progress.waitMs !== 0 && progress.jobs.length === 0) return "waits";
    await leaveBatch(db, id, batchId);
    return "moved on";
  }

  async function passOrLeave(id: string): Promise<[string, string]> {
    try {
      return [id, await pass(id)];
    } catch (err) {
      log.warn({ run: id, err }, "A run of a batch hit a fault");
      // If this fails too, the lease brings the run back.
      await leaveBatch(db, id, batchId).catch(() => {});
      return [id, "moved on"];
    }
  }

  const runs = await Promise.all(runIds.map(passOrLeave));
  await wakeLeavers(db, finished);
  return Object.fromEntries(runs);
}
