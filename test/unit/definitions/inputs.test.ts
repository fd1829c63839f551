/** A step's input is held to its action's schema by `check` as it is by a run. */
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readActionFile } from "../../../src/language/actions/action-file.ts";
import { validateJson } from "../../../src/language/planning/schema.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

function readAction(input) {
  const file = { source: "actions", file: "deploy.md", path: "deploy.md" };
  return readActionFile(file, Buffer.from(markdown(`function: a.js\ninput: ${input}`)));
}

function withRule(rule, actions = []) {
  const text = markdown("trigger: { type: event, event_type: gitea.push }", fence("rule", `id: r\n${rule}`));
  return parse(text, { ...builtIn, actions });
}

const withStep = (action, input) => withRule(`steps: [{ action: deploy, with: ${input} }]`, [action]);
const messages = ({ problems }) => problems.map(({ message }) => message);

const EITHER = "{ properties: { a: string, b: string }, oneOf: [{ required: [a] }, { required: [b] }] }";
const IF_PROD =
  "{ properties: { env: string, by: string }, if: { properties: { env: { const: dev } } }, else: { required: [by] } }";
const SIZE =
  "{ $defs: { small: { type: integer, maximum: 3 } }, properties: { n: { anyOf: [{ $ref: '#/$defs/small' }, { const: all }] } } }";

describe("check refuses", () => {
  it.each([
    [
      "{ properties: { env: { type: string, const: prod }, n: { type: [integer, null] } } }",
      "{ env: staging, n: hello, typo_key: 1 }",
      [
        'unknown key "typo_key"; the keys here are env, n',
        '"env" cannot be "staging"; it is always prod',
        '"n" must be a whole number, not "hello"',
      ],
    ],
    [
      EITHER,
      "{}",
      ["with: fits none of its forms: it must have required property 'a'; it must have required property 'b'"],
    ],
    [EITHER, "{ a: x, b: y }", ["with: must match exactly one schema in oneOf"]],
    [EITHER, '{ a: "{{ event.branch }}", colour: red }', ['unknown key "colour"; the keys here are a, b']],
    [IF_PROD, "{ env: prod }", ['"by" is required']],
    [SIZE, "{ n: 4 }", ['n: fits none of its forms: it must be <= 3; it must be "all"']],
    ["{ properties: { env: { not: { const: prod } } } }", "{ env: prod }", ["env: must NOT be valid"]],
    [
      "{ properties: { a: string, b: string }, dependentRequired: { a: [b] } }",
      '{ a: "{{ event.branch }}" }',
      ["with: must have property b when property a is present"],
    ],
    [
      "{ properties: { a/b: { type: array, items: { type: integer } } } }",
      "{ a/b: [1, x] }",
      ['an item of "a/b" must be a whole number, not "x"'],
    ],
  ])("for the input %s the step %s", (schema, input, expected) => {
    expect(messages(withStep(readAction(schema).action, input)).toSorted()).toEqual(expected.toSorted());
  });

  it.each([
    "acme/app#1",
    "acme/äpp",
    "acme/..",
    "acme/app?x",
    "acme/{{ event.branch }}#1",
    "https://git.example/{{ event.repo_full_name }}",
  ])("the repository %s", (repo) => {
    for (const rule of [
      `task: { title: T, repo: "${repo}" }`,
      `context_sources: [{ name: open, type: issues, repo: "${repo}" }]\ntask: { title: T }`,
    ]) {
      expect(messages(withRule(rule))).toEqual([expect.stringContaining("is not a repository")]);
    }
  });

  it("an action whose default does not fit", () => {
    const action = readAction("{ properties: { env: { enum: [dev, prod], default: staging } } }");
    expect(messages(action)).toEqual([expect.stringContaining('cannot be "staging"')]);
  });
});

describe("check leaves to the run", () => {
  it.each([
    ["{ properties: { env: { const: prod } } }", '{ env: "{{ event.branch }}" }'],
    [IF_PROD, '{ env: "{{ event.branch }}" }'],
    [SIZE, '{ n: "{{ event.commits_count }}" }'],
    [
      "{ properties: { to: { type: array, minItems: 2, contains: { const: a } } } }",
      '{ to: "{{ event.changed_files }}" }',
    ],
    ["{ properties: { env: { type: string, default: dev } }, required: [env] }", "{}"],
    ["{ allOf: [{ properties: { a: { type: string } } }] }", '{ a: "{{ event.branch }}" }'],
  ])("for the input %s the step %s", (schema, input) => {
    expect(messages(withStep(readAction(schema).action, input))).toEqual([]);
  });

  it.each([
    "{{ event.repo_full_name }}",
    "{{ event.owner }}/ops",
    "acme/app-{{ event.branch }}",
    "{{ event.repo_full_name }}-docs",
  ])("the repository %s", (repo) => expect(messages(withRule(`task: { title: T, repo: "${repo}" }`))).toEqual([]));
});

it("reads an action's choices and default as typed, and keeps the default out of the step", () => {
  const { action } = readAction("{ properties: { version: { type: string, enum: [1.10, 1.20], default: 1.10 } } }");
  expect(action.input.properties.version).toEqual({ type: "string", enum: ["1.10", "1.20"], default: "1.10" });
  const inputOf = (input) => withStep(action, input).definition.rules[0].steps[0].with;
  expect([inputOf("{ version: 1.20 }"), inputOf("{}")]).toEqual([{ version: "1.20" }, {}]);
});

it("passes no written-out input that a run refuses, and refuses none that a run takes", () => {
  const actions = [EITHER, IF_PROD, SIZE].map((schema) => readAction(schema).action);
  const value = fc.constantFrom("dev", "prod", "all", 2, 7, 1.5, true, ["x"], { k: 1 });
  const inputs = fc.dictionary(fc.constantFrom("a", "b", "env", "by", "n"), value, { maxKeys: 2 });
  fc.assert(
    fc.property(fc.constantFrom(...actions), inputs, (action, input) => {
      const { definition } = withStep(action, JSON.stringify(input));
      if (definition) expect(validateJson(action.input, definition.rules[0].steps[0].with)).toEqual([]);
      else expect(validateJson(action.input, input)).not.toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});
