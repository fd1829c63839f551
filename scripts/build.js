// Builds dist/: the command, split so that each part loads only when it is used.
import { readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { glob } from "tinyglobby";
import { buildQuick } from "./build-quick.js";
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
  metafile: true,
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
});
(await import("../dist/precompile.js")).precompileEventTypes();
const inputs = [...Object.keys(metafile.inputs), ...(await buildQuick(common))];
await writeFile("dist/THIRD-PARTY-LICENSES.txt", await licensesOf(inputs));
