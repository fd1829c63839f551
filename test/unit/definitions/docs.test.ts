import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { BUILTIN_ACTIONS } from "../../../src/actions/registry.ts";
import { paramSchema } from "../../../src/language/definitions/params.ts";
import * as schemas from "../../../src/language/definitions/schema.ts";
import { expectSchema, testSchema } from "../../../src/language/definitions/test-fence.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, parse } from "../../support/definitions.ts";

const page = readFileSync("docs/reference/definitions.md", "utf8");
const names = (cell) => [...cell.matchAll(/`([^`]+)`/g)].map(([, name]) => name);
const inputOf = (name) => BUILTIN_ACTIONS.find((action) => action.name === name).input;

/** The rows of the table under a heading, as cells. */
function rows(heading) {
  const section = page.split(/^#+ /m).find((part) => part.startsWith(`${heading}\n`));
  const lines = section.split("\n").filter((line) => line.startsWith("|"));
  return lines.slice(2).map((line) => line.split("|").slice(1));
}

it.each([
  ["Frontmatter", schemas.frontmatterSchema.shape],
  ["Trigger", schemas.eventTriggerSchema.shape],
  ["Debounce", schemas.debounceSchema.shape],
  ["Throttle", schemas.throttleSchema.shape],
  ["Governance", schemas.governanceSchema.shape],
  ["Params", paramSchema.shape],
  ["Param checks", schemas.paramCheckSchema.shape],
  ["Rule", schemas.ruleSchema.shape],
  ["Task", { ...inputOf("issue.upsert").properties, while: null }],
  ["Resolve", inputOf("issue.resolve").properties],
  ["Step", schemas.stepSchema.shape],
  ["Affinity", schemas.affinitySchema.shape],
  ["Instruction", schemas.instructionSchema.shape],
  ["Allow", schemas.allowSchema.shape],
  ["Test", testSchema.shape],
  ["Expect", expectSchema.shape],
])("lists exactly the keys under %s", (heading, shape) => {
  const listed = rows(heading).flatMap(([cell]) => names(cell));
  expect(listed.sort()).toEqual(Object.keys(shape).sort());
});

it("opens with a definition that passes its test", async () => {
  const { problems, definition, tests, path } = parse(/````markdown\n(.*?)````/s.exec(page)[1]);
  expect(problems).toEqual([]);
  expect(await runTest(tests[0], definition, path, builtIn)).toMatchObject({ passed: true });
});
