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
  const isBroken = (old: OperatorAction): boolean =>
    files.some(
      ({ action, id, source, file }) =>
        !action && (id === actionId(old) || (source === old.source && file === old.file)),
    );
  const reading = checkTogether(files, () =>
    lastGood.filter((old) => unreadable.includes(old.source) || isBroken(old)),
  );
  return {
    ...reading,
    problems: problems.concat(reading.problems),
    sources: new Set([...unreadable, ...files.map(({ source }) => source)]),
  };
}

/** For files that came from elsewhere than a folder. They are added to `inForce`, or take a version's place there. */
export function readGivenActions(
  given: { file: string; bytes: Uint8Array }[],
  inForce: readonly OperatorAction[],
): Omit<ActionReading, "sources"> {
  const files = given.map(({ file, bytes }) => readActionFile({ source: OWN_ACTIONS, file, path: file }, bytes));
  return checkTogether(files, () => inForce);
}

/** `standIns` gives the earlier versions that count unless a valid file has their id. */
function checkTogether(files: ActionFile[], standIns: () => readonly OperatorAction[]): Omit<ActionReading, "sources"> {
  checkIds(files);

  function usable(): Pick<ActionReading, "actions" | "kept"> {
    const valid = files.flatMap(({ action }) => action ?? []);
    const ids = new Set(valid.map(actionId));
    const kept = standIns().filter((old) => !ids.has(actionId(old)));
    return { actions: [...valid, ...kept], kept: kept.map(actionId) };
  }

  const { actions } = usable();
  for (const file of files) {
    if (file.action && file.yaml) checkUndo(file.yaml, file.action, actions);
    if (hasError(file.problems)) file.action = null;
  }
  return { ...usable(), problems: files.flatMap((file) => file.problems.sort((a, b) => a.line - b.line)) };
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
