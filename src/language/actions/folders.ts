/** All the operator's actions: those of `./actions` and of ACTION_DIRS. */

import { groupBy } from "../../common/group-by.ts";
import { foldersOf, pathInside } from "../files/paths.ts";
import { hasError, type Problem } from "../problem.ts";
import { listSources } from "../source-files.ts";
import { type ActionFile, readActionFile } from "./action-file.ts";
import { actionId, type OperatorAction } from "./operator-action.ts";
import { checkUndo } from "./undo.ts";

export const OWN_ACTIONS = "actions";

export interface ActionSettings {
  root: string;
  ACTION_DIRS: readonly string[];
}

export interface ActionReading {
  actions: OperatorAction[];
  problems: Problem[];
  /** Those among `actions` that are a last good version, as `name@version`. */
  kept: string[];
  /** The folders that hold a file, broken or not. */
  sources: Set<string>;
}

export function actionFolders({ root, ACTION_DIRS }: ActionSettings): string[] {
  return foldersOf(root, OWN_ACTIONS, ACTION_DIRS);
}

/** Where a file is broken or cannot be listed, its version in `lastGood` stands in for it. */
export function readActions(settings: ActionSettings, lastGood: readonly OperatorAction[] = []): ActionReading {
  const folders = actionFolders(settings).map((path) => ({ name: pathInside(settings.root, path) ?? path, path }));
  const { locations, problems, unreadable } = listSources(folders, "ACTION_DIRS");
  const files = locations.map((location) => readActionFile({ ...location, source: location.source.name }));
  checkIds(files);

  function usable(): Pick<ActionReading, "actions" | "kept"> {
    const valid = files.flatMap(({ action }) => action ?? []);
    const ids = new Set(valid.map(actionId));
    const broken = files.filter(({ action }) => !action);
    const mayStillExist = (old: OperatorAction): boolean =>
      unreadable.includes(old.source) ||
      broken.some(({ id, source, file }) => id === actionId(old) || (source === old.source && file === old.file));
    const kept = lastGood.filter((old) => !ids.has(actionId(old)) && mayStillExist(old));
    return { actions: [...valid, ...kept], kept: kept.map(actionId) };
  }

  const { actions } = usable();
  for (const file of files) {
    if (file.action && file.yaml) checkUndo(file.yaml, file.action, actions);
    if (hasError(file.problems)) file.action = null;
  }
  return {
    ...usable(),
    problems: problems.concat(files.flatMap((file) => file.problems.sort((a, b) => a.line - b.line))),
    sources: new Set([...unreadable, ...files.map(({ source }) => source)]),
  };
}

/** Of two files for one version, neither is used: a copy that was left behind must not decide what runs. */
function checkIds(files: ActionFile[]): void {
  const byId = groupBy(files, ({ id }) => id);
  for (const file of files) {
    const other = file.id && byId.get(file.id)?.find((one) => one !== file);
    if (!other) continue;
    file.yaml?.report(["name"], `${file.id} is also defined in ${other.path}; give one another name or version`);
    file.action = null;
  }
}
