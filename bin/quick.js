// `check` runs on every save and commit, and half of its time would go into compiling. So it has a
// build of its own, and V8's compiled form of it is kept beside it. Another version of V8 ignores that, and compiles.
const { readFileSync, writeFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { Script } = require("node:vm");

const BUILD = join(__dirname, "../dist/quick.js");
const COMPILED = `${BUILD}.v8`;

function run(cachedData) {
  const script = new Script(readFileSync(BUILD, "latin1"), { filename: BUILD, cachedData });
  script.runInThisContext()(createRequire(BUILD), BUILD);
  return script;
}

exports.runQuickBuild = () => {
  run(readFileSync(COMPILED));
  // A check ends before V8's baseline compiler has paid for itself. Set any earlier, this would void the compiled form.
  require("node:v8").setFlagsFromString("--no-sparkplug");
};

/** For the build: runs the command, and keeps all that V8 has compiled by its end. */
exports.compileQuickBuild = () => {
  const script = run();
  process.on("exit", () => writeFileSync(COMPILED, script.createCachedData()));
};
