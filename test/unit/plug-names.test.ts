import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { actionNames } from "../../src/actions/registry.ts";
import { SOURCE_DESCRIPTORS } from "../../src/context/lookup.ts";
import { KIND_NAMES } from "../../src/trackers/registry.ts";

const lines = globSync("src/**/*.ts", { ignore: "**/generated/**" }).flatMap((file) =>
  readFileSync(file, "utf8")
    .split("\n")
    .map((text, index) => `${file}:${index + 1}: ${text}`),
);

const oneOf = (names) => `(${names.map((name) => name.replace(/\W/g, "\\$&")).join("|")})`;
/** In TypeScript or in SQL. Only some variables count, as a name such as "http" also stands for other things. */
const compared = (variable, names) => String.raw`\b(${variable}) (===|!==|=|<>|IN) \(?["']${oneOf(names)}["']`;

const actions = actionNames(() => true);
const dotted = actions.filter((name) => name.includes("."));
const prefixes = dotted.map((name) => name.replace(/\..*/, "."));

test.each([
  [
    "an action",
    /^src\/actions\//,
    `["']${oneOf(dotted)}["']|${compared("action", actions)}|action(\\.name)?(\\.startsWith\\(| LIKE )["']${oneOf(prefixes)}`,
    ['step.action === "notify"', "action IN ('issue.create')", 'action.startsWith("issue.")'],
  ],
  [
    "a context source",
    /^src\/context\/sources\//,
    compared(
      "(source|request)\\.type",
      SOURCE_DESCRIPTORS.map(({ type }) => type),
    ),
    ['request.type !== "repos"'],
  ],
  [
    "a tracker kind",
    new RegExp(`^src/trackers/${oneOf(KIND_NAMES)}/`),
    compared("tracker|forge|source|kind|(sink|kind|forge)\\.name", KIND_NAMES),
    ['step.tracker === "github"', "WHERE tracker = 'gitea'"],
  ],
])("outside its own folder, nothing compares the name of %s", (_plug, ownFolder, pattern, mistakes) => {
  const compares = (line) => new RegExp(pattern).test(line);
  expect(mistakes.filter(compares)).toEqual(mistakes);
  expect(lines.filter((line) => !ownFolder.test(line) && compares(line))).toEqual([]);
});
