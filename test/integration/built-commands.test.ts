import { execFileSync, spawnSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fence, folderWith, markdown } from "../support/definitions.ts";

const run = (...args: string[]) =>
  execFileSync(process.execPath, ["bin/activity-core.js", ...args], { encoding: "utf8" });

test("the built command checks and tests the examples", () => {
  expect(run("check", "examples", "activity-definitions")).toContain("no problems");
  expect(run("test", "examples", "activity-definitions")).toMatch(/\d+ tests passed/);
});

test("check loads each library that a file can need, and none of those that reach a server", () => {
  const trigger =
    'trigger: [{ type: manual }, { type: recurrence, rrule: "FREQ=YEARLY;BYMONTH=2;BYDAY=2TU", start: 2027-01-01, timezone: Asia/Shanghai, days_off: { holidays: CN } }]';
  const params = "params: { v: { type: string, pattern: '^v', default: v1.0.0 } }";
  const rule =
    "id: r\ncondition: params.v.matches('^v1')\ntask: { repo: acme/app, title: Hi, due: 3d, body: '@ana {{ params.v }}' }";
  const folder = folderWith({ "all.md": markdown(`${trigger}\n${params}`, fence("rule", rule)) });
  // V8's coverage report names every script that ran.
  const reports = folderWith({});
  const env = { ...process.env, NODE_V8_COVERAGE: reports };
  const output = execFileSync(process.execPath, ["bin/activity-core.js", "check", folder, "examples"], { env });
  expect(String(output)).toContain("no problems");

  const scripts = readdirSync(reports).flatMap((name) => JSON.parse(readFileSync(join(reports, name), "utf8")).result);
  const packages = [...new Set(scripts.flatMap(({ url }) => /.*node_modules\/([^/]+)/.exec(url)?.[1] ?? []))];
  expect(packages).toEqual(expect.arrayContaining(["luxon", "re2js", "date-holidays"]));
  expect(packages.filter((name) => /^(@prisma|pg|@temporalio|@octokit|@nats-io|fastify|ai)\b/.test(name))).toEqual([]);
});

test("output that cannot be written is a failure", () => {
  const readOnly = openSync("package.json", "r");
  onTestFinished(() => closeSync(readOnly));
  const { status, stderr } = spawnSync(process.execPath, ["bin/activity-core.js", "check", "--json"], {
    stdio: ["ignore", readOnly, "pipe"],
  });
  expect([status, stderr.toString()]).toEqual([1, expect.stringContaining("Cannot write the output")]);
});

test("an error's text cannot control the terminal", () => {
  const { stderr } = spawnSync(process.execPath, ["bin/activity-core.js", "next", "a\u001b[2Jb"]);
  expect(stderr.toString()).toContain("no definition a\ufffd[2Jb");
});
