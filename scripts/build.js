// Builds dist/: the command, split so that each part loads only when it is used.
import { readFile, rm } from "node:fs/promises";
import { build } from "esbuild";
import { glob } from "tinyglobby";

const manifest = JSON.parse(await readFile("package.json", "utf8"));

// `check` has to start quickly, and loading these file by file is most of its time.
const inlined = [
  "@exodus/bytes",
  "markdown-it",
  "@marcbachmann/cel-js",
  "commander",
  "fastest-levenshtein",
  "yaml",
  "zod",
];

// The workflow bundle is slow to make, and has a script of its own.
const stale = (await glob("dist/*")).filter((file) => file !== "dist/workflows.js");
await Promise.all(stale.map((file) => rm(file)));
await build({
  entryPoints: { cli: "src/cli/main.ts", precompile: "src/language/events/precompiled.ts" },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: Object.keys(manifest.dependencies).filter((name) => !inlined.includes(name)),
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  logLevel: "warning",
});
(await import("../dist/precompile.js")).precompileEventTypes();
