import type { ActionSignature } from "../actions/action.ts";
import { BUILTIN_ACTIONS } from "../actions/registry.ts";
import { formatDuration } from "../common/duration.ts";
import { liveWorkers, serves, type WorkerRow } from "../engine/workers.ts";
import { actionId, type OperatorAction } from "../language/actions/operator-action.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { oneOf, type Page, type PageQuery, pageOf } from "./paging.ts";

const STATUSES: ActionSignature["status"][] = ["draft", "published", "retired"];

/** One version of an action. Its address or command line is left out, since either may hold a credential. */
export interface ActionItem extends ActionSignature {
  /** `name@version`, as a step pins it. */
  id: string;
  runner: "built_in" | "http" | "command" | "function";
  /** This and the keys below are null for a built-in action. */
  capability: string | null;
  /** The live workers that serve the capability. */
  workers: string[] | null;
  timeout: string | null;
  attempts: number | null;
  undo: string | null;
  file: string | null;
}

/** The built-in actions and the synced ones, by id. */
export async function listActions(
  { db, catalogues }: CatalogueStore,
  query: PageQuery & { status?: string } = {},
): Promise<Page<ActionItem>> {
  const status = oneOf("status", query.status, STATUSES);
  const [{ actions }, workers] = await Promise.all([catalogues.latest(), liveWorkers(db)]);
  const items = [...BUILTIN_ACTIONS.map(builtInItem), ...actions.map((action) => operatorItem(action, workers))]
    .filter((item) => item.id > (query.cursor ?? "") && (!status || item.status === status))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  return pageOf(items, query, "id");
}

function builtInItem({ name, version, status, description, input, output }: ActionSignature): ActionItem {
  const none = { capability: null, workers: null, timeout: null, attempts: null, undo: null, file: null };
  const id = actionId({ name, version });
  return { id, name, version, status, description, runner: "built_in", ...none, input, output };
}

function operatorItem(action: OperatorAction, workers: WorkerRow[]): ActionItem {
  return {
    ...builtInItem(action),
    runner: action.runner.type,
    capability: action.capability,
    workers: workers.filter((worker) => serves(worker, action.capability)).map(({ id }) => id),
    timeout: formatDuration(action.timeout),
    attempts: action.retry.attempts,
    undo: action.undo?.action ?? null,
    file: `${action.source}/${action.file}`,
  };
}
