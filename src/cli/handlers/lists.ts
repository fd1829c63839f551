import { listActions } from "../../operations/actions.ts";
import { listDefinitions } from "../../operations/definitions.ts";
import { decideParked, listEvents, listParked } from "../../operations/events.ts";
import type { PageQuery } from "../../operations/paging.ts";
import { listRuns, showRun } from "../../operations/runs.ts";
import { listTasks, type TaskItem } from "../../operations/tasks.ts";
import { type JsonOption, print, printPage, when } from "../output.ts";
import { describeRun, noteOf } from "../runs.ts";
import { readStore, withStore } from "../store.ts";

type ListOptions = JsonOption & PageQuery & { definition?: string; status?: string; type?: string; owner?: string };

export function runs(id: string | undefined, options: ListOptions): Promise<void> {
  return readStore(async (store) => {
    if (id) return print(options, await showRun(store, id), describeRun);
    printPage(options, await listRuns(store, options), "No runs.", {
      id: (run) => run.id,
      status: (run) => run.status,
      steps: (run) => `${run.progress.done}/${run.progress.total}`,
      created: (run) => when(run.created_at),
      note: (run) => `${run.pruned ? "(pruned) " : ""}${noteOf(run) ?? run.summary}`,
    });
  });
}

export const TASK_COLUMNS = {
  id: (task: TaskItem) => task.id,
  status: (task: TaskItem) => task.status,
  definition: (task: TaskItem) => task.definition,
  issue: (task: TaskItem) => task.url ?? task.repo,
  title: (task: TaskItem) => task.title ?? "(pruned)",
  note: (task: TaskItem) => noteOf(task) ?? (task.tracker === "null" ? "only recorded" : ""),
};

export function tasks(options: ListOptions): Promise<void> {
  return readStore(async (store) => printPage(options, await listTasks(store, options), "No tasks.", TASK_COLUMNS));
}

export function events(options: ListOptions): Promise<void> {
  return readStore(async (store) => {
    printPage(options, await listEvents(store, options), "No events.", {
      id: (event) => event.id,
      type: (event) => event.type,
      status: (event) => event.status,
      time: (event) => when(event.timestamp),
      repository: (event) => event.attributes.repo_full_name?.toString(),
    });
  });
}

export function parked(options: ListOptions & { retry?: string; discard?: string }): Promise<void> {
  return (options.retry || options.discard ? withStore : readStore)(async (store) => {
    if (options.retry) await decideParked(store, options.retry, "retry");
    if (options.discard) await decideParked(store, options.discard, "discard");
    printPage(options, await listParked(store, options), "Nothing is parked.", {
      id: (message) => message.id,
      parked: (message) => when(message.parked_at),
      reason: (message) => `${message.status === "pruned" ? "(pruned) " : ""}${message.reason}`,
    });
  });
}

export function definitions(options: ListOptions): Promise<void> {
  return readStore(async (store) => {
    printPage(options, await listDefinitions(store, options), "No definitions. Run sync-activity-definitions.", {
      id: (item) => item.id,
      status: (item) => item.status,
      owner: (item) => item.owner,
      trigger: (item) => item.triggers.flatMap((one) => (one.type === "event" ? one.event_types : one.type)).join(", "),
      note: (item) => item.problem ?? (item.paused_by ? `paused by ${item.paused_by}` : ""),
    });
  });
}

export function actions(options: ListOptions): Promise<void> {
  return readStore(async (store) =>
    printPage(options, await listActions(store, options), "No actions.", {
      id: (action) => action.id,
      status: (action) => action.status,
      runner: (action) => action.runner.replace("_", " "),
      capability: (action) => action.capability,
      workers: (action) => action.workers?.length,
      description: (action) => action.description,
    }),
  );
}
