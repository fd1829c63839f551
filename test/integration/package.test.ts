/** Installs the checkout's files as a user would. It needs the npm registry, or npm's cache of it. */
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/package-root.ts";
import { createInstance } from "../support/instance.ts";

const folder = mkdtempSync(join(tmpdir(), "activity-package-"));
const repository = join(folder, "repository");
// Under `npm test`, these would point npm back at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|package_)/.test(name)),
);
const npm = (cwd: string, ...args: string[]) =>
  execa("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env, extendEnv: false });

beforeAll(async () => {
  const { stdout } = await execa({ cwd: packagePath("") })`git ls-files -z --cached --others --exclude-standard`;
  for (const file of stdout.split("\0").filter((name) => name && existsSync(packagePath(name)))) {
    cpSync(packagePath(file), join(repository, file));
  }
  const git = execa({ cwd: repository });
  await git`git init`;
  await git`git add --all`;
  await git`git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --message=test`;
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

async function expectTheMainJob(bin: string, modules: string, installed: string) {
  const buildTools = ["prisma", "@prisma/client", "esbuild", "typescript"];
  expect(buildTools.filter((name) => existsSync(join(modules, name)))).toEqual([]);
  expect(readFileSync(join(installed, "dist/THIRD-PARTY-LICENSES.txt"), "utf8")).toContain("= @prisma/client ");

  const instance = await createInstance({ bin });
  onTestFinished(instance.remove);
  expect(await instance.cli(["init"])).toMatchObject({ code: 0 });
  await instance.start();
  expect(await instance.cli(["send", join(installed, "samples/repo-created.json")])).toMatchObject({ code: 0 });
  await expect.poll(() => instance.db.activityRun.count({ where: { status: "completed" } })).toBe(1);
  expect((await instance.json("tasks")).items[0]).toMatchObject({ status: "created", definition: "onboarding" });
  expect((await fetch(`${instance.url}/`)).status).toBeLessThan(500);
}

test("installed from a git URL into an empty folder, it gets a task from a signed webhook", async () => {
  const project = join(folder, "project");
  mkdirSync(project);
  await npm(project, "install", "--prefix", project, `git+file://${repository}`);
  const modules = join(project, "node_modules");
  await expectTheMainJob(join(modules, ".bin/activity-core"), modules, join(modules, "activity-core"));
}, 480_000);

test("packed, and installed with -g and no scripts, it does the same", async () => {
  symlinkSync(packagePath("node_modules"), join(repository, "node_modules"));
  await npm(repository, "pack", "--pack-destination", folder);
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  const prefix = join(folder, "global");
  await npm(folder, "install", "--global", "--ignore-scripts", "--prefix", prefix, `./${tarball}`);
  const installed = join(prefix, "lib/node_modules/activity-core");
  await expectTheMainJob(join(prefix, "bin/activity-core"), join(installed, "node_modules"), installed);
}, 480_000);
