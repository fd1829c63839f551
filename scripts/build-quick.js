// The command once more, as one function and with only the handler of `check`. bin/quick.js says why.
import { spawnSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

/** Loaded on first use elsewhere. Most checks need them, so here they are compiled with the rest. */
const USUAL_LIBRARIES = ["luxon", "croner", "ajv/dist/2020.js"];
const LAZY_CALL = new RegExp(`lazy<[^>]*>\\(("(?:${USUAL_LIBRARIES.join("|")})")\\)`, "g");

// Zod would generate code for each schema, which pays only over many files.
const PREAMBLE = `(function (require, __filename) { "use strict";
globalThis.__zod_globalConfig = { jitless: true };
const __url = require("node:url").pathToFileURL(__filename).href;`;

function setup({ onResolve, onLoad }) {
  onResolve({ filter: /handlers\// }, ({ path }) => (/authoring\/check\.ts$/.test(path) ? null : { external: true }));
  onLoad({ filter: /src\/language\/.*\.ts$/ }, async ({ path }) => ({
    loader: "ts",
    contents: (await readFile(path, "utf8")).replace(LAZY_CALL, "(() => require($1))"),
  }));
}

/** Gives the files that went into it. */
export async function buildQuick(common) {
  const { metafile } = await build({
    ...common,
    entryPoints: ["src/cli/main.ts"],
    outfile: "dist/quick.js",
    format: "cjs",
    external: common.external.filter((name) => !USUAL_LIBRARIES.some((path) => path.split("/")[0] === name)),
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: "none",
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__url" },
    banner: { js: PREAMBLE },
    footer: { js: "})" },
    plugins: [{ name: "quick", setup }],
  });
  // esbuild leaves regular expressions unescaped, and Node reads a file of ASCII alone several times faster.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  await writeFile("dist/quick.js", (await readFile("dist/quick.js", "utf8")).replace(/[\u0080-\uffff]/g, escaped));
  // Checking the examples makes V8 compile what any check needs. Whether they pass is for the tests to say.
  spawnSync(process.execPath, ["-e", 'require("./bin/quick.js").compileQuickBuild()', "check", "examples"], {
    env: {},
  });
  return Object.keys(metafile.inputs);
}
