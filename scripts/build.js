// Builds dist/: the command, split so that each part loads only when it is used.
import { readFile, rm } from "node:fs/promises";
import { build } from "esbuild";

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

await rm("dist", { recursive: true, force: true });
await build({
  entryPoints: { cli: "src/cli/main.ts" },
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
