import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { parse, settingsAt } from "../../support/definitions.ts";

const settings = settingsAt(process.cwd());
const { files, problems, catalogue } = readWorkspace(settings, ["activity-definitions", "examples"]);

it("has no problem in what it ships, and only onboarding on by default", () => {
  expect(problems).toEqual([]);
  expect(readWorkspace(settings).definitions).toMatchObject([{ id: "onboarding", status: "active" }]);
});

describe.each(files)("$path", ({ definition, tests, path, file }) => {
  it("passes its tests", async () => {
    expect(tests.length).toBeGreaterThan(0);
    for (const test of tests) {
      expect(await runTest(test, definition, path, catalogue)).toMatchObject({
        name: test.name,
        errors: [],
        differences: [],
      });
    }
  });

  it("means the same as a Windows editor saves it, with tildes and capitals", () => {
    const text = readFileSync(path, "utf8")
      .replace(/^```(\w*)$/gm, (_, kind) => `~~~${kind.toUpperCase()}`)
      .replaceAll("\n", "\r\n");
    const variant = parse(`\ufeff${text}`, catalogue, file);
    expect(variant.tests).toEqual(tests);
    expect(variant.definition).toEqual({ ...definition, source: expect.any(String), prose: expect.any(String) });
  });
});

describe.each(readdirSync("test/releases/examples"))("the examples of %s", (release) => {
  const folders = ["activity-definitions", "examples"].map((name) => `test/releases/examples/${release}/${name}`);
  const old = readWorkspace(settings, folders);

  it("have no problem", () => {
    expect([old.problems, old.files.length]).toEqual([[], 13]);
  });

  it.each(old.files)("$file passes its tests", async ({ definition, tests, path }) => {
    const results = await Promise.all(tests.map((test) => runTest(test, definition, path, old.catalogue)));
    expect(results).toMatchObject(tests.map(() => ({ errors: [], differences: [] })));
  });
});
