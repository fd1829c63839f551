/** A copy of the checkout's files, for a test to install as a user would. That needs the npm registry, or its cache. */
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";
import { createInstance } from "./instance.ts";

export const folder = mkdtempSync(join(tmpdir(), "activity-package-"));
export const repository = join(folder, "repository");
// Under `npm test` or `make test`, these would point npm back at the checkout, or pass our arguments on to make.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(config_(local_)?prefix|package_)|MAKEFLAGS$)/.test(name)),
);
const quick = { npm_config_prefer_offline: "true", npm_config_audit: "false", npm_config_fund: "false" };
export const npm = (cwd: string, ...args: string[]) =>
  execa("npm", args, { cwd, env: { ...env, ...quick }, extendEnv: false });
export const shell = (cwd: string, script: string, more: Record<string, string>) =>
  execa("sh", ["-ec", script], { cwd, env: { ...env, ...quick, ...more }, extendEnv: false });

beforeAll(async () => {
  const { stdout } = await execa({ cwd: packagePath("") })`git ls-files -z --cached --others --exclude-standard`;
  for (const file of stdout.split("\0").filter((name) => name && existsSync(packagePath(name)))) {
    cpSync(packagePath(file), join(repository, file));
  }
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

export function expectOnlyTheProduct(modules: string, installed: string) {
  const buildTools = ["prisma", "esbuild", "typescript"];
  expect(buildTools.filter((name) => existsSync(join(modules, name)))).toEqual([]);
  expect(readFileSync(join(installed, "dist/THIRD-PARTY-LICENSES.txt"), "utf8")).toContain("= zod ");
}

export async function expectTheMainJob(bin: string, modules: string, installed: string) {
  expectOnlyTheProduct(modules, installed);
  const instance = await createInstance({ bin });
  onTestFinished(instance.remove);
  expect(await instance.cli(["init"])).toMatchObject({ code: 0 });
  await instance.start();
  expect(await instance.cli(["send", join(installed, "samples/repo-created.json")])).toMatchObject({ code: 0 });
  await expect.poll(() => instance.db.activityRun.count({ where: { status: "completed" } })).toBe(1);
  expect((await instance.json("tasks")).items[0]).toMatchObject({ status: "created", definition: "onboarding" });
  expect((await fetch(`${instance.url}/`)).status).toBeLessThan(500);
}
