import { rmSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

export function inProject(path) {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

export const BIN = inProject("bin/activity-core.js");

let bundles = 0;

/** The exports of these modules of src/, which the built command does not give out. */
export async function importSource(...modules) {
  // From dist/, the product finds its own files.
  const outfile = inProject(`dist/bench-${process.pid}-${bundles++}.js`);
  const contents = modules.map((name) => `export * from "./${name}.ts";`).join("");
  const stdin = { contents, resolveDir: inProject("src") };
  await build({ stdin, outfile, bundle: true, format: "esm", platform: "node", packages: "external" });
  return import(pathToFileURL(outfile)).finally(() => rmSync(outfile));
}
