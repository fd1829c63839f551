import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { expectTheMainJob, folder, npm, repository } from "../support/package.ts";

test("packed, and installed with -g and no scripts, it gets a task from a signed webhook", async () => {
  symlinkSync(packagePath("node_modules"), join(repository, "node_modules"));
  await npm(repository, "pack", "--pack-destination", folder);
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  const prefix = join(folder, "global");
  await npm(folder, "install", "--global", "--ignore-scripts", "--prefix", prefix, `./${tarball}`);
  const installed = join(prefix, "lib/node_modules/activity-core");
  await expectTheMainJob(join(prefix, "bin/activity-core"), join(installed, "node_modules"), installed);
}, 480_000);
