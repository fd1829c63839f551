import { type ChangeReport, describeChange } from "../../common/change.ts";
import { refuse } from "../../common/errors.ts";
import { setPaused } from "../../operations/definitions.ts";
import { decideHeld } from "../../operations/held-steps.ts";
import {
  cancelDefinition,
  cancelRun,
  kindOfId,
  retryFailed,
  rollBackRun,
  setRunPaused,
} from "../../operations/run-control.ts";
import { followRun } from "../../operations/runs.ts";
import { readSince } from "../../operations/since.ts";
import { closeTasks } from "../../operations/tasks.ts";
import { cancelWait } from "../../operations/waits.ts";
import { localUser } from "../caller.ts";
import { type JsonOption, print, printPage } from "../output.ts";
import { describeRun } from "../runs.ts";
import { withStore, writeSchedules } from "../store.ts";
import { TASK_TABLE } from "./lists.ts";

export function pause(id: string, paused: boolean, options: JsonOption): Promise<void> {
  return withStore(async (store, settings) => {
    if ((await kindOfId(store, id)) === "run") {
      return print(options, await setRunPaused(store, id, paused, localUser()), describeChange);
    }
    print(options, await setPaused(store, id, paused ? localUser() : null), describeChange);
    await writeSchedules(store, settings);
  });
}

export async function retryCommand(id: string | undefined, options: JsonOption): Promise<void> {
  print(options, await withStore((store) => retryFailed(store, id, localUser())), withRuns("Retrying"));
}

/** Names each run before it sums up. */
function withRuns(verb: string): (change: ChangeReport & { runs: string[] }) => string {
  return (change) => [...change.runs.map((run) => `${verb} ${run}`), describeChange(change)].join("\n");
}

export function cancelCommand(id: string, options: JsonOption & { abandon?: boolean }): Promise<void> {
  const { abandon } = options;
  const by = localUser();
  return withStore(async (store) => {
    const kind = await kindOfId(store, id, { orWait: true });
    if (kind === "definition") print(options, await cancelDefinition(store, id, by, abandon), withRuns("Cancelling"));
    else if (kind === "wait") print(options, await cancelWait(store, id, by), describeChange);
    else print(options, await cancelRun(store, id, { abandon, by }), describeChange);
  });
}

export async function rollback(id: string, options: JsonOption & { keep?: boolean }): Promise<void> {
  const choice = options.keep ? "keep" : "compensate";
  print(options, await withStore((store) => rollBackRun(store, id, choice, localUser())), describeChange);
}

export async function held(id: string, verdict: "release" | "discard", options: JsonOption): Promise<void> {
  print(options, await withStore((store) => decideHeld(store, id, verdict, localUser())), describeChange);
}

/** With no worker in this time, the command leaves the run to the next one that starts. */
const WORKER_WAIT_MS = 15_000;

export function closeTasksOf(
  options: JsonOption & { definition?: string; since: string; dryRun?: boolean },
): Promise<void> {
  const { definition, dryRun } = options;
  if (!definition) refuse("Say whose tasks to close, with --definition ID.");
  const since = readSince(options.since);
  return withStore(async (store) => {
    const closing = await closeTasks(store, { definition, since, dryRun });
    if (!closing.run_id) {
      printPage(options, { ...closing, next: null }, "No open task is that recent.", TASK_TABLE);
      if (closing.items.length > 0) console.error(`Dry run: ${closing.items.length} would be closed.`);
      return;
    }
    const giveUpAt = Date.now() + WORKER_WAIT_MS;
    const run = await followRun(
      store,
      closing.run_id,
      (now) => !now.wait_kind && (now.started_at !== null || Date.now() < giveUpAt),
    );
    print(options, { ...closing, status: run.status }, () => describeRun(run));
    if (!run.finished_at) console.error("The run has not ended. A worker finishes it.");
    if (run.status === "failed") process.exitCode = 1;
  }, options);
}
