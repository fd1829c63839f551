import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { test } from "vitest";
import { expectTheMainJob, folder, npm, repository } from "../support/package.ts";

test("installed from a git URL into an empty folder, it gets a task from a signed webhook", async () => {
  // For a git URL npm installs every devDependency. These are half of their size, and the build must not need them.
  const unused = ["@octokit/openapi", "@biomejs/biome", "knip", "playwright-core", "vitest"];
  await npm(repository, "uninstall", "--package-lock-only", "--ignore-scripts", ...unused);
  const git = execa({ cwd: repository });
  await git`git init`;
  await git`git add --all`;
  await git`git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --message=test`;

  const project = join(folder, "project");
  mkdirSync(project);
  await npm(project, "install", "--prefix", project, `git+file://${repository}`);
  const modules = join(project, "node_modules");
  await expectTheMainJob(join(modules, ".bin/activity-core"), modules, join(modules, "activity-core"));
}, 480_000);
