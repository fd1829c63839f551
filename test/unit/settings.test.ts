import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/settings.ts";
import { folderWith } from "../support/definitions.ts";

test("a folder named .env holds no settings", () => {
  const root = folderWith({});
  mkdirSync(join(root, ".env"));
  expect(loadSettings({}, root).PORT).toBe(8080);
});

test("a .env that cannot be read is not taken for an empty one", () => {
  const root = folderWith({});
  symlinkSync(".env", join(root, ".env"));
  expect(() => loadSettings({}, root)).toThrow(/^Cannot read the settings in .*\.env/);
});

test.each([
  ["TRACKER_TIMEOUT_SECONDS", "9999999"],
  ["LLM_TIMEOUT_SECONDS", "9999999"],
])("%s=%s, which no timer can take, is refused", (name, value) => {
  expect(() => loadSettings({ [name]: value }, folderWith({}))).toThrow(name);
});

test("a timeout with a fraction is rounded up to what a timer takes", () => {
  const { TRACKER_TIMEOUT_SECONDS } = loadSettings({ TRACKER_TIMEOUT_SECONDS: "2.01" }, folderWith({}));
  expect(TRACKER_TIMEOUT_SECONDS * 1000).toBe(2125);
});
