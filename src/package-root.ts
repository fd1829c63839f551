import { fileURLToPath } from "node:url";

/** The path of a file that ships with the package. This module is one folder deep in `src` and in `dist` alike. */
export function packagePath(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}
