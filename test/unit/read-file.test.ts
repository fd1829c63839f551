import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readAtMost } from "../../src/common/read-file.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { readDeliveryFile, readJsonFile } from "../../src/language/events/delivery-file.ts";
import { folderWith } from "../support/definitions.ts";

const MIB = 1024 * 1024;

test("a file is read up to its limit, and not a byte further", () => {
  const file = join(folderWith({ key: "" }), "key");
  truncateSync(file, MIB);
  expect(readAtMost(file).length).toBe(MIB);
  truncateSync(file, MIB + 1);
  expect(() => readAtMost(file)).toThrow("larger than 1 MiB");
});

test("a delivery file has room for the largest body", () => {
  const folder = folderWith({ "large.json": `{"body": "${'\\"'.repeat(25 * MIB)}"}` });
  expect(readDeliveryFile(join(folder, "large.json")).body.length).toBe(25 * MIB);
});

test("a device that never ends is refused as a JSON file and as .env", () => {
  expect(() => readJsonFile("/dev/zero")).toThrow("/dev/zero as JSON: it is larger than 64 MiB");
  const root = folderWith({});
  symlinkSync("/dev/zero", join(root, ".env"));
  expect(() => loadSettings({}, root)).toThrow(".env: it is larger than 1 MiB");
});
