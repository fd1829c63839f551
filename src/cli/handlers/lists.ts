import { describeChange } from "../../common/change.ts";
import { listActions } from "../../operations/actions.ts";
import { listApprovals } from "../../operations/approvals.ts";
import { listDefinitions } from "../../operations/definitions.ts";
import { describeAbout, listRefusals } from "../../operations/deliveries.ts";
import { decideParked, listEvents, listParked, placeOf } from "../../operations/events.ts";
import type { Page, PageQuery } from "../../operations/paging.ts";
import { listRepositories } from "../../operations/repositories/list.ts";
import { describeProgress } from "../../operations/run-items.ts";
import { reportRun } from "../../operations/run-report.ts";
import { listRuns } from "../../operations/runs.ts";
import { listTasks, type TaskItem } from "../../operations/tasks.ts";
import { listTokens } from "../../operations/tokens.ts";
import { listWaits, showWait } from "../../operations/waits.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { kindOf, placeName } from "../../trackers/registry.ts";
import { localCaller } from "../caller.ts";
import { type JsonOption, note, print, printPage, say, type TableColumns, table, when } from "../output.ts";
import { problemLine } from "../problems.ts";
import { describeReport, troubleOf } from "../runs.ts";
import { readStore, withStore } from "../store.ts";
import { describeWait, WAIT_TABLE } from "../waits.ts";

type ListOptions = JsonOption & PageQuery;

/** The handler of a command that prints one page of a list. Its options are the list's query. */
function printsList<Query, Item>(
  list: (store: CatalogueStore, query: Query) => Promise<Page<Item>>,
  empty: string,
  columns: TableColumns<Item>,
): (options: Query & JsonOption) => Promise<void> {
  return (options) => readStore(async (store) => printPage(options, await list(store, options), empty, columns));
}

export const runs = printsList(listRuns, "No runs.", {
  id: (run) => run.id,
  status: (run) => run.state,
  steps: describeProgress,
  created: (run) => when(run.created_at),
  note: (run) => `${run.pruned ? "(pruned) " : ""}${run.failure ?? troubleOf(run) ?? run.summary}`,
});

export async function oneRun(id: string, options: JsonOption): Promise<void> {
  print(options, await readStore((store) => reportRun(store, localCaller(), id)), describeReport);
}

export const waits = printsList(listWaits, "No waits.", WAIT_TABLE);

export async function oneWait(id: string, options: JsonOption): Promise<void> {
  print(options, await readStore((store) => showWait(store, id)), describeWait);
}

export const TASK_TABLE: TableColumns<TaskItem> = {
  id: (task) => task.id,
  status: (task) => task.status,
  definition: (task) => task.definition,
  issue: (task) => task.url ?? (task.repo && placeName(task.tracker, task.repo)),
  title: (task) => task.title ?? "(pruned)",
  note: (task) => troubleOf(task) ?? (kindOf(task.tracker)?.onlyRecords ? "only recorded" : ""),
};

export const tasks = printsList(listTasks, "No tasks.", TASK_TABLE);

export const events = printsList(listEvents, "No events.", {
  id: (event) => event.id,
  type: (event) => event.type,
  status: (event) => event.status,
  time: (event) => when(event.timestamp),
  repository: placeOf,
  outcome: (event) => event.outcome.replaceAll("_", " "),
  subject: (event) => event.subject,
});

export function parked(options: ListOptions & { retry?: string; discard?: string }): Promise<void> {
  return (options.retry || options.discard ? withStore : readStore)(async (store) => {
    if (options.retry) note(describeChange(await decideParked(store, options.retry, "retry")));
    if (options.discard) note(describeChange(await decideParked(store, options.discard, "discard")));
    printPage(options, await listParked(store, options), "Nothing is parked.", {
      id: (message) => message.id,
      parked: (message) => when(message.parked_at),
      reason: (message) => `${message.status === "pruned" ? "(pruned) " : ""}${message.reason}`,
    });
  });
}

export const definitions = printsList(listDefinitions, "No definitions. Run `activity-core sync`.", {
  id: (item) => item.id,
  status: (item) => item.state,
  owner: (item) => item.owner,
  trigger: (item) => item.triggers.flatMap((one) => (one.type === "event" ? one.event_types : one.type)).join(", "),
  note: (item) => item.problem ?? (item.paused_by ? `paused by ${item.paused_by}` : ""),
});

export const actions = printsList(listActions, "No actions.", {
  id: (action) => action.id,
  status: (action) => action.status,
  runner: (action) => action.runner.replace("_", " "),
  capability: (action) => action.capability,
  workers: (action) => action.workers?.length,
  description: (action) => action.description,
});

export const tokens = printsList(listTokens, "No named tokens. `activity-core tokens create` makes one.", {
  name: (token) => token.name,
  status: (token) => token.status,
  scopes: (token) => token.scopes.join(","),
  created: (token) => when(token.created_at),
  by: (token) => token.created_by,
});

export function deliveries(options: ListOptions & { source?: string; status?: number }): Promise<void> {
  return readStore(async (store) => {
    const page = await listRefusals(store, options);
    if (!options.json && page.counts.length > 0) {
      const rows = page.counts.map((row) => [row.source, row.status, row.count]);
      say(`${table(["source", "status", "in all"], rows)}\n`);
    }
    printPage(options, page, "No delivery has been refused.", {
      received: (one) => when(one.received_at),
      source: (one) => one.source,
      status: (one) => one.status,
      delivery: (one) => one.delivery_id,
      reason: (one) => `${one.reason} ${describeAbout(one) ?? ""}`.trimEnd(),
    });
  });
}

export function repositories(options: ListOptions): Promise<void> {
  return readStore(async (store) => {
    const page = await listRepositories(store, options);
    printPage(options, page, "No repositories. Name them in ACTIVITY_DEFINITION_REPOS, and sync.", {
      name: (one) => one.id,
      status: (one) => one.status,
      commit: (one) => one.commit?.slice(0, 12),
      synced: (one) => when(one.synced_at),
      from: (one) => `${one.url}#${one.branch ?? ""}:${one.folder}`,
    });
    const troubles = page.items.flatMap(({ id, error, failing_since, problems }) => [
      ...(error ? [`${id} cannot be read since ${when(failing_since)}: ${error}`] : []),
      ...problems.map(problemLine),
    ]);
    if (!options.json && troubles.length > 0) say(`\n${troubles.join("\n")}`);
  });
}

export const approvals = printsList(listApprovals, "No approvals.", {
  id: (item) => item.id,
  status: (item) => item.status,
  definition: (item) => item.definition,
  note: (item) => (item.status === "pending" ? `expires ${when(item.expires_at)}` : item.decided_by),
  tasks: ({ tasks }) => `${tasks.length}: ${tasks.map((task) => task.title).join("; ")}`,
});
