import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

/**
 * Loads a heavy library on first use, so that a command pays only for what its files need.
 *
 *     const luxon = lazy<typeof import("luxon")>("luxon");
 *     luxon().DateTime.fromISO(text);
 */
export function lazy<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => {
    library ??= load(name) as Library;
    return library;
  };
}
