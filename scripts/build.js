// Builds dist/: the command, split so that each part loads only when it is used, and the console's script.
import { readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { glob } from "tinyglobby";
import { licensesOf } from "./licenses.js";

const manifest = JSON.parse(await readFile("package.json", "utf8"));

// The libraries that every `check` loads. Inlining them saves a third of its CPU time, which Node would spend on
// finding and linking their hundreds of files.
const INLINED = [
  "@exodus/bytes",
  "@marcbachmann/cel-js",
  "ajv",
  "commander",
  "dotenv",
  "fastest-levenshtein",
  "gray-matter",
  "markdown-it",
  "yaml",
  "zod",
];

// Our YAML parser is gray-matter's only engine. Its own, a second YAML parser and an `eval`, stay out of the build.
const withoutOwnEngines = {
  name: "gray-matter",
  setup: ({ onLoad }) => onLoad({ filter: /gray-matter.lib.engines\.js$/ }, () => ({ contents: "" })),
};

// The workflow bundle is slow to make, and has a script of its own.
const stale = (await glob("dist/*")).filter((file) => file !== "dist/workflows.js");
await Promise.all(stale.map((file) => rm(file)));
const { metafile } = await build({
  entryPoints: {
    cli: "src/cli/main.ts",
    precompile: "src/language/events/precompiled.ts",
    "try-thread": "src/console/try/thread.ts",
  },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: Object.keys(manifest.dependencies).filter((name) => !INLINED.includes(name)),
  // An inlined CommonJS library needs `require` for Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  plugins: [withoutOwnEngines],
  metafile: true,
  logLevel: "warning",
});
const script = await build({
  entryPoints: { "console-script": "src/console/browser/main.ts" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
  logLevel: "warning",
});
(await import("../dist/precompile.js")).precompileEventTypes();
await writeFile(
  "dist/THIRD-PARTY-LICENSES.txt",
  await licensesOf(Object.keys({ ...metafile.inputs, ...script.metafile.inputs })),
);
