// Builds dist/: the command, split so that each part loads only when it is used.
import { spawnSync } from "node:child_process";
import { readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { glob } from "tinyglobby";
import { licensesOf } from "./licenses.js";

const manifest = JSON.parse(await readFile("package.json", "utf8"));

// Whatever is not among `dependencies` is inlined: the libraries of `check`, which has to start quickly, and Prisma's
// client, of which only the part for Postgres is needed. These are inlined for `check` too, and other code loads them.
const alsoInlined = ["markdown-it", "zod"];

// The workflow bundle is slow to make, and has a script of its own.
const stale = (await glob("dist/*")).filter((file) => file !== "dist/workflows.js");
await Promise.all(stale.map((file) => rm(file)));
const common = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  external: Object.keys(manifest.dependencies).filter((name) => !alsoInlined.includes(name)),
  logLevel: "warning",
};
const { metafile } = await build({
  ...common,
  entryPoints: { cli: "src/cli/main.ts", precompile: "src/language/events/precompiled.ts" },
  outdir: "dist",
  splitting: true,
  format: "esm",
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  metafile: true,
});
await writeFile("dist/THIRD-PARTY-LICENSES.txt", await licensesOf(Object.keys(metafile.inputs)));
(await import("../dist/precompile.js")).precompileEventTypes();

// The same command once more, as one function and with only the handlers of `check` and `test`: see bin/quick.js.
// It keeps zod from generating code for each schema, which pays only over many files.
const onlyQuickHandlers = ({ onResolve }) =>
  onResolve({ filter: /handlers\// }, ({ path }) =>
    /authoring\/(check|test)\.ts$/.test(path) ? null : { external: true },
  );
await build({
  ...common,
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/quick.js",
  format: "cjs",
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "none",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "__url" },
  banner: {
    js: '(function (require, __filename) { "use strict"; globalThis.__zod_globalConfig = { jitless: true }; const __url = require("node:url").pathToFileURL(__filename).href;',
  },
  footer: { js: "})" },
  plugins: [{ name: "quick", setup: onlyQuickHandlers }],
});
// Checking the examples makes V8 compile what any check needs. Whether they pass is for the tests to say.
spawnSync(process.execPath, ["-e", 'require("./bin/quick.js").compileQuickBuild()', "check", "examples"], { env: {} });
