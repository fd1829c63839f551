import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const ROOT = dirname(require.resolve("#package.json"));

/** The path of a file that ships with the package. */
export function packagePath(path: string): string {
  return join(ROOT, path);
}
