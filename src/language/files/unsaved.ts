/** The files that are open in an editor. While it checks, they are read in place of what the disk has. */
import { pathInside, realPath } from "./paths.ts";

/** By real path. */
export type UnsavedFiles = ReadonlyMap<string, Uint8Array>;

let unsaved: UnsavedFiles | undefined;

export function withUnsaved<Result>(files: UnsavedFiles, check: () => Result): Result {
  unsaved = files;
  try {
    return check();
  } finally {
    unsaved = undefined;
  }
}

export function unsavedBytes(file: string): Uint8Array | undefined {
  return unsaved?.get(realPath(file));
}

/** Their paths inside a folder, with `/`. Some may never have been saved. */
export function unsavedIn(folder: string): string[] {
  return [...(unsaved?.keys() ?? [])].flatMap((path) => pathInside(realPath(folder), path) || []);
}
