import { createRequire } from "node:module";
import { join } from "node:path";
import { lazily } from "../common/memoize.ts";

const load = createRequire(import.meta.url);

/**
 * Loads a heavy library on first use, so that a command pays only for what its files need. Loading them all at the
 * start would add about 120 ms, or half, to the CPU time of `check`.
 *
 *     const luxon = lazy<typeof import("luxon")>("luxon");
 *     luxon().DateTime.fromISO(text);
 */
export function lazy<Library>(name: string): () => Library {
  return lazily(() => load(name) as Library);
}

/** The file that `import` would load, of a package that also has a CommonJS build. */
export function esModuleOf(name: string): string {
  const manifest = load.resolve(`${name}/package.json`);
  return join(manifest, "..", (load(manifest) as { exports: { ".": { import: string } } }).exports["."].import);
}
