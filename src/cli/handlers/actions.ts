import { listActions } from "../../operations/actions.ts";
import type { PageQuery } from "../../operations/paging.ts";
import { type JsonOption, printPage } from "../output.ts";
import { withStore } from "../store.ts";

export function actions(options: JsonOption & PageQuery & { status?: string }): Promise<void> {
  return withStore(async (store) =>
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
