/** A newcomer's three pages, and the reader that follows them in `test/integration/tutorial.test.ts`. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.ts";
import { folderWith } from "../support/definitions.ts";
import { blocksOf, shows } from "../support/pages.ts";
import { createReader } from "../support/reader.ts";

const TEXT = ["tutorial", "recipes", "running"].map((page) => readFileSync(`docs/${page}.md`, "utf8")).join("\n");

test("the pages take twenty minutes, and leave out what a beginner does not need", () => {
  expect(TEXT.split(/\s+/).length).toBeLessThan(4000);
  expect(TEXT).not.toMatch(/capabilit|affinity|snapshot|batch/i);
});

test.each([...new Set(TEXT.match(/(?<=`activity-core )[^`]+/g))])(
  "the prose's `%s` is a valid command line",
  (line) => {
    const program = createProgram();
    let accepted = false;
    for (const command of program.commands.flatMap((one) => [one, ...one.commands])) {
      command.action(() => {
        accepted = true;
      });
    }
    program.parse(line.split(" "), { from: "user" });
    expect(accepted).toBe(true);
  },
);

test.each([
  ["a  b\nat 2027-01-04T09:00:00Z", "a b\nat 2031-02-03T04:05:06.789Z", true],
  ["…\nb … d", "a\nb c d", true],
  ["a", "a\nb", false],
  ["a …", "a b\nc", false],
  ["a.c", "abc", false],
  ["", "a", false],
])("a page that has %j shows %j: %s", (shown, printed, expected) => {
  expect(shows(shown, printed)).toBe(expected);
});

test.each(["```sh\nls\n```", "    ls", "> Press it.", "- ```markdown\n  ---\n  ```", "```console\nls\n```"])(
  "a block that nothing runs fails: %j",
  async (text) => {
    const cwd = folderWith({ "page.md": text });
    const [block] = blocksOf(join(cwd, "page.md"));
    await expect(createReader({ cwd, variables: {}, bin: cwd, names: {} }).follow(block)).rejects.toThrow("page.md:1");
  },
);
