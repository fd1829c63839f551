import { UserError } from "../../language/errors.ts";
import { setPaused } from "../../operations/definitions.ts";
import {
  cancelRun,
  cancelRunsOf,
  decideHeld,
  kindOfId,
  retryFailed,
  rollBackRun,
  setRunPaused,
} from "../../operations/run-control.ts";
import { followRun } from "../../operations/runs.ts";
import { readSince } from "../../operations/since.ts";
import { closeTasks } from "../../operations/tasks.ts";
import { localUser } from "../local-user.ts";
import { type JsonOption, print, printPage } from "../output.ts";
import { describeRun } from "../runs.ts";
import { withStore, writeSchedules } from "../store.ts";
import { TASK_COLUMNS } from "./lists.ts";

export function pause(id: string, paused: boolean, options: JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    if ((await kindOfId(store, id)) === "run") {
      await setRunPaused(store, id, paused);
      return print(options, { id, paused }, () => `${id} ${paused ? "begins no further step" : "goes on"}.`);
    }
    const status = await setPaused(store, id, paused ? localUser() : null);
    print(options, { id, status }, () => `${id} is ${status}.`);
    await writeSchedules(store, settings);
  });
}

export function retry(id: string | undefined, options: JsonOption): Promise<void> {
  return withStore(async (store) => {
    print(options, { runs: await retryFailed(store, id) }, ({ runs }) =>
      runs.length > 0 ? runs.map((run) => `Retrying ${run}`).join("\n") : "There is no failed run to retry.",
    );
  });
}

export function cancel(id: string, options: JsonOption): Promise<void> {
  return withStore(async (store) => {
    if ((await kindOfId(store, id)) === "definition") {
      return print(options, { runs: await cancelRunsOf(store, id) }, ({ runs }) =>
        runs.length > 0 ? runs.map((run) => `Cancelling ${run}`).join("\n") : `${id} has no open run.`,
      );
    }
    print(options, { id: await cancelRun(store, id) }, (run) => `Cancelling ${run.id}`);
  });
}

export function rollback(id: string, options: JsonOption & { keep?: boolean }): Promise<void> {
  return withStore(async (store) => {
    const run = { id: await rollBackRun(store, id, options.keep ? "keep" : "compensate") };
    print(options, run, () => (options.keep ? `${run.id} keeps what it has done.` : `Rolling back ${run.id}`));
  });
}

export function held(id: string, verdict: "release" | "discard", options: JsonOption): Promise<void> {
  return withStore(async (store) => {
    print(
      options,
      await decideHeld(store, id, verdict),
      ({ count }) => `${verdict === "release" ? "Released" : "Discarded"}: ${count}`,
    );
  });
}

/** With no worker in this time, the command leaves the run to the next one that starts. */
const WORKER_WAIT_MS = 15_000;

export function closeTasksOf(
  options: JsonOption & { definition?: string; since: string; dryRun?: boolean },
): Promise<void> {
  const { definition, dryRun } = options;
  if (!definition) throw new UserError("Say whose tasks to close, with --definition ID.", "invalid");
  const since = readSince(options.since);
  return withStore(async (store) => {
    const closing = await closeTasks(store, { definition, since, dryRun });
    if (!closing.run_id) {
      printPage(options, { ...closing, next: null }, "No open task is that recent.", TASK_COLUMNS);
      if (closing.items.length > 0) console.error(`Dry run: ${closing.items.length} would be closed.`);
      return;
    }
    const giveUpAt = Date.now() + WORKER_WAIT_MS;
    const run = await followRun(
      store,
      closing.run_id,
      (now) => !now.waiting_for && (now.started_at !== null || Date.now() < giveUpAt),
    );
    print(options, { ...closing, status: run.status }, () => describeRun(run));
    if (!run.finished_at) console.error("The run has not ended. A worker finishes it.");
    if (run.status === "failed") process.exitCode = 1;
  }, options);
}
