import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { distinctBy } from "../../common/group-by.ts";

/** `path` from `folder`, with `/`, or null when it is not inside it. */
export function pathInside(folder: string, path: string): string | null {
  const inside = relative(folder, path);
  return isAbsolute(inside) || inside.split(sep)[0] === ".." ? null : inside.split(sep).join("/");
}

/** The path that a message shows, and that still opens the file: short when it is under the working folder. */
export function shownPath(path: string): string {
  const inside = pathInside(process.cwd(), path);
  return inside === null ? resolve(path) : inside || ".";
}

/** The same for all spellings of a path. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    const whole = resolve(path);
    return dirname(whole) === whole ? whole : join(realPath(dirname(whole)), basename(whole));
  }
}

/** Without those that an earlier one leads to, however they are spelled. */
export function distinctFolders(folders: readonly string[]): string[] {
  return distinctBy(folders, realPath);
}

/** The project's own folder of a kind, which need not exist, and those that the operator lists, which must. */
export function foldersOf(root: string, own: string, listed: readonly string[]): string[] {
  const names = existsSync(resolve(root, own)) ? [own, ...listed] : listed;
  return distinctFolders(names.map((name) => resolve(root, name)));
}
