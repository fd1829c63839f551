/** A schema's pattern cannot make a check, or the start of a run, take minutes. */
import { expect, test } from "vitest";
import { cappedProcess } from "../support/capped.ts";
import { fence, markdown } from "../support/definitions.ts";

const call = cappedProcess();

const SLOW = `"${"a?".repeat(1900)}b"`;
const REFUSAL = "matching the patterns takes too much work";
const withParam = (schema) =>
  markdown(
    `trigger: { type: manual }\nparams: { p: { ${schema} } }`,
    fence("rule", "id: r\ntask: { title: T, repo: acme/app }"),
  );
const texts = (count, length) => Array(count).fill("a".repeat(length));

test.each([
  ["one long default", `type: string, pattern: ${SLOW}, default: ${texts(1, 900_000)}`],
  ["many choices", `type: string, pattern: ${SLOW}, enum: [${texts(900, 1000)}]`],
])("a file is refused for %s", async (_what, schema) => {
  expect(await call("check", withParam(schema))).toContain(REFUSAL);
});

test("a run is refused for the work of all its params", async () => {
  const definition = withParam(`type: array, items: { type: string, pattern: ${SLOW} }`);
  expect(await call("params", definition, { p: texts(900, 1000) })).toContain(REFUSAL);
  expect(await call("params", definition, { p: ["ab", "c"] })).toMatch(/^p\.1 must match pattern/);
});

test("an ordinary pattern can be held against the largest param", async () => {
  expect(await call("params", withParam('type: string, pattern: "^[a-z]+$"'), { p: "a".repeat(1_000_000) })).toBe("");
});
