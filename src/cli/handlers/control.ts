import { refuse } from "../../common/errors.ts";
import { setPaused } from "../../operations/definitions.ts";
import {
  cancelDefinition,
  cancelRun,
  decideHeld,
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
import { count, type JsonOption, print, printPage } from "../output.ts";
import { describeRun } from "../runs.ts";
import { withStore, writeSchedules } from "../store.ts";
import { TASK_TABLE } from "./lists.ts";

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

export async function retryCommand(id: string | undefined, options: JsonOption): Promise<void> {
  const runs = await withStore((store) => retryFailed(store, id));
  print(options, { runs }, () => runs.map((run) => `Retrying ${run}`).join("\n") || "There is no failed run to retry.");
}

export function cancelCommand(id: string, options: JsonOption & { abandon?: boolean }): Promise<void> {
  return withStore(async (store) => {
    const kind = await kindOfId(store, id, { orWait: true });
    if (kind === "wait") {
      return print(options, await cancelWait(store, id, localUser()), () => `Cancelled ${id}. Its rule will not act.`);
    }
    if (kind === "definition") {
      return print(options, await cancelDefinition(store, id, localUser(), options.abandon), ({ runs, waits }) => {
        const lines = runs.map((run) => `Cancelling ${run}`);
        if (waits > 0) lines.push(`Cancelled ${count(waits, "open wait")}.`);
        if (options.abandon && runs.length > 0) lines.push("The tracker may have what these runs have sent.");
        return lines.join("\n") || `${id} has no open run or wait.`;
      });
    }
    print(options, await cancelRun(store, id, { abandon: options.abandon }), (run) => {
      if (run.unconfirmed_writes === 0) return `Cancelling ${run.id}`;
      return options.abandon
        ? `Cancelled ${run.id}. The tracker may have what it sent: look there before you run it again.`
        : `Cancelling ${run.id}. It stays open until it knows what became of a write that it has sent, which a REST tracker cannot tell. --abandon gives that up.`;
    });
  });
}

export async function rollback(given: string, options: JsonOption & { keep?: boolean }): Promise<void> {
  const id = await withStore((store) => rollBackRun(store, given, options.keep ? "keep" : "compensate"));
  print(options, { id }, () => (options.keep ? `${id} keeps what it has done.` : `Rolling back ${id}`));
}

export async function held(id: string, verdict: "release" | "discard", options: JsonOption): Promise<void> {
  const decided = await withStore((store) => decideHeld(store, id, verdict));
  print(options, decided, ({ count }) => `${verdict === "release" ? "Released" : "Discarded"}: ${count}`);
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
