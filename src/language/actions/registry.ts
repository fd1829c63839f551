/** All the operator's actions: those of `./actions` and of ACTION_DIRS. */
import { join } from "node:path";
import { listMarkdown } from "../files/folder.ts";
import { foldersOf, pathInside, realPath, shownPath } from "../files/paths.ts";
import { groupBy } from "../group-by.ts";
import type { Problem } from "../problem.ts";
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
  const { files, problems, unreadable } = readFiles(settings);
  checkIds(files);

  function inForce(): Pick<ActionReading, "actions" | "kept"> {
    const sound = files.flatMap(({ action }) => action ?? []);
    const ids = new Set(sound.map(actionId));
    const broken = files.filter(({ action }) => !action);
    const isInDoubt = (old: OperatorAction): boolean =>
      unreadable.includes(old.source) ||
      broken.some(({ id, source, file }) => id === actionId(old) || (source === old.source && file === old.file));
    const kept = lastGood.filter((old) => !ids.has(actionId(old)) && isInDoubt(old));
    return { actions: [...sound, ...kept], kept: kept.map(actionId) };
  }

  const { actions } = inForce();
  for (const file of files) {
    if (file.action && file.yaml) checkUndo(file.yaml, file.action, actions);
    if (file.problems.some(({ severity }) => severity === "error")) file.action = null;
  }
  return {
    ...inForce(),
    problems: problems.concat(files.flatMap((file) => file.problems.sort((a, b) => a.line - b.line))),
    sources: new Set([...unreadable, ...files.map(({ source }) => source)]),
  };
}

function readFiles(settings: ActionSettings): { files: ActionFile[]; problems: Problem[]; unreadable: string[] } {
  const files: ActionFile[] = [];
  const problems: Problem[] = [];
  const unreadable: string[] = [];
  const folders = actionFolders(settings);
  for (const folder of folders) {
    const source = pathInside(settings.root, folder) ?? folder;
    const shown = shownPath(folder);
    const listing = listMarkdown(shown, folders.map(realPath));
    problems.push(...listing.problems);
    if (listing.state !== "read") unreadable.push(source);
    if (listing.state === "missing") {
      const message = "this folder does not exist; create it, or take it out of ACTION_DIRS";
      problems.push({ file: shown, line: 1, severity: "error", message });
    }
    for (const file of listing.files) files.push(readActionFile({ source, file, path: join(shown, file) }));
  }
  return { files, problems, unreadable };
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
