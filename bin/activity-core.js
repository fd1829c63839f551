#!/usr/bin/env node
// CommonJS, because starting Node's loader of modules would be a tenth of the time that `check` takes.
if (process.argv[2] === "check") require("./quick.js").runQuickBuild();
else void import("../dist/cli.js");
