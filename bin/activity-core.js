#!/usr/bin/env node
// CommonJS, because starting Node's loader of modules would be a tenth of the time that `check` takes.
if (["check", "test"].includes(process.argv[2])) require("./quick.js").runQuickBuild();
else void import("../dist/cli.js");
