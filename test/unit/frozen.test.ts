/** What a release has shipped or stored never changes. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { packagePath } from "../../src/common/package-root.ts";

const frozen = readFileSync(packagePath("test/releases/frozen.sha256"), "utf8")
  .trim()
  .split("\n")
  .map((line) => line.split("  "));

test("released migrations and fixtures have the checksums that they were released with", () => {
  const checksum = (file) =>
    createHash("sha256")
      .update(readFileSync(packagePath(file)))
      .digest("hex");
  expect(frozen.map(([, file]) => [checksum(file), file])).toEqual(frozen);
});

test("every fixture of a release is frozen", () => {
  const files = frozen.map(([, file]) => file);
  expect(files).toEqual(expect.arrayContaining(globSync("test/fixtures/releases/**", { cwd: packagePath(".") })));
});
