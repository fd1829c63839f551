import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { nearest } from "../../../src/common/nearest.ts";
import { checkExpression } from "../../../src/language/expressions/check.ts";
import { FUNCTION_DESCRIPTIONS } from "../../../src/language/expressions/descriptions.ts";
import { checkingEnvironment } from "../../../src/language/expressions/environment.ts";
import { ExpressionError } from "../../../src/language/expressions/error.ts";
import { compileExpression } from "../../../src/language/expressions/expression.ts";
import { OWN_FUNCTIONS } from "../../../src/language/expressions/functions/registry.ts";
import { STANDARD_FUNCTIONS } from "../../../src/language/expressions/functions/standard.ts";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { noSuchFunction } from "../../../src/language/expressions/type-errors.ts";
import { BOOL, INT, listOf, STRING, TIMESTAMP } from "../../../src/language/expressions/types.ts";
import { scopeTypes } from "../../../src/language/planning/scope-types.ts";
import { checkTemplate } from "../../../src/language/templates/check.ts";
import { definition, onEvents, step, vocabulary, WEEKLY } from "../../support/planning.ts";

const context_sources = [
  { name: "repos", type: "repos" },
  { name: "owners", type: "static", value: { "acme/app": "ana", lead: "ben" } },
];
const types = scopeTypes(definition({ context_sources, params: { size: { type: "integer" } } }), vocabulary);
const messages = (source, given = types) => checkExpression(source, given).problems.map(({ message }) => message);

describe("a mistake is reported at its place, with the cure", () => {
  test.each([
    ["event.‸brnach == 'main'", 'event has no attribute "brnach": did you mean branch?'],
    ["has(event.‸brnach)", "did you mean branch?"],
    ["event.‸repo == ''", "did you mean repo_full_name?"],
    ["event.‸zzzzzz", "It has repo_full_name, private"],
    ["context.owners.‸laed == ''", "did you mean lead?"],
    ["params.‸siz > 1", "did you mean size?"],
    ["context.repos.exists(r, r.‸archved)", 'r has no field "archved": did you mean archived?'],
    ["semver('1.2.3').‸mayor > 1", "did you mean major?"],
    ["‸commits_count == 3", "did you mean event.commits_count?"],
    ["‸evnt.private", "did you mean event?"],
    ["event.private == ‸True", "did you mean true?"],
    ["event.branch == ‸main", "If it is text, put it in quotes"],
    ["‸item.name == ''", "only in a rule with for_each"],
    [
      '‸event.commits_count == "3"',
      'cannot compare event.commits_count (an int) with "3" (a string): write 3 without the quotes',
    ],
    ["‸event.branch == null", "has(event.branch)"],
    ["‸event.pushed_at > '2027-01-01'", "write timestamp('2027-01-01')"],
    ["‸event.changed_files == 'a'", "write 'a' in event.changed_files"],
    ["‸'a' in event.branch", "write event.branch.contains('a')"],
    ["‸'n' + event.commits_count == ''", "write string(event.commits_count)"],
    ["‸event.branch", 'this must be true or false, but event.branch is a string. Compare it, as in event.branch != ""'],
    ["‸event.private && event.branch", "&& needs true or false, but got event.branch (a string)"],
    ["‸!event.branch", "! needs true or false"],
    ["event.changed_files.exists(f, ‸f)", "expected true or false"],
    ["context.‸owners.exists(k, true)", "loop over its .keys() or .values()"],
    ["event.changed_files.‸length > 0", "write size(event.changed_files)"],
    ["now.‸isoWeek == 1", "write now.isoWeek()"],
    ["‸event.branch.startswith('a')", "there is no function startswith: did you mean startsWith?"],
    ["‸event.branch.includes('a')", "did you mean contains?"],
    ["‸event.changed_files.contains('a')", "Write 'a' in event.changed_files"],
    ["‸event.branch.glob(1)", "Its forms are string.glob(string), string.glob(list<string>)"],
    ["‸default(event.branch, 1) == 1", "cannot call default like this"],
    ["event.branch.matches(‸'(a')", "bad regular expression: missing closing )"],
    ["event.branch.matches(‸'^(?!a)')", "RE2 has no look-around"],
    ["event.branch.glob(['a', ‸'{a'])", "a { without a }"],
    ["event.branch.glob(‸'[z-a]')", "invalid character class range"],
    ["now - duration(‸'1mo') > now", "months and years vary in length"],
    ["now > timestamp(‸'tomorrow')", "is not a time"],
    ["now.format(‸'%Y-%m') == ''", "yyyy, MM, dd"],
    ["now.format(‸'YYYY-MM-DD') == ''", "yyyy, MM, dd"],
    ["event.branch ‸= 'a'", "write == to compare"],
    ["event.private ‸and true", "write && for and"],
    ["not ‸event.private", "write ! for not"],
    ["event.branch ‸| lower", "There are no filters"],
    ["event.branch == ‸“a”", "use straight quotes"],
    ["event.branch.matches('‸\\d')", "raw string"],
    ["(event.private‸", "expected ), but the expression ends"],
    ["‸{{ event.private }}", "leave out the {{ }}"],
    ["‸ ", "the expression is empty"],
  ])("%s", (marked, message) => {
    expect(checkExpression(marked.replace("‸", ""), types, BOOL).problems).toMatchObject([
      { offset: marked.indexOf("‸"), message: expect.stringContaining(message) },
    ]);
  });
});

test.each([
  ["event.changed_files.map(f, size(f))", listOf(INT)],
  ["context.repos.map(r, r.topics).flatten().distinct()", listOf(STRING)],
  [
    "event.repo_full_name in context.owners ? default(context.owners[event.repo_full_name], '') : ''",
    expect.anything(),
  ],
  ["context.repos.filter(r, !r.fork)", types.variables.context.fields.repos],
  ["now.startOf('week')", TIMESTAMP],
  ["event.commits_count * 0.5", { kind: "double" }],
])("%s has its type", (source, type) => {
  expect(checkExpression(source, types)).toEqual({ type, problems: [] });
});

test("every unknown name is found in one pass, at its place in the template", () => {
  const text = "a {{ event.brnach + event.sendr }} b {{ 1 + }}";
  const offsets = checkTemplate(text, types).problems.map(({ offset }) => offset);
  expect(offsets).toEqual([text.indexOf("brnach"), text.indexOf("sendr"), text.lastIndexOf("}}")]);
  expect(checkTemplate("a {{ now", types).problems).toEqual([
    { offset: 2, message: expect.stringContaining("has no }}") },
  ]);
});

test("a template that is one expression has its type", () => {
  expect(checkTemplate("{{ event.changed_files }}\n", types).type).toEqual(listOf(STRING));
  expect(checkTemplate("a {{ event.changed_files }}", types).type).toEqual(STRING);
});

describe("a rule sees", () => {
  const seen = (triggers, place) => scopeTypes(definition({ triggers, context_sources }), vocabulary, place);

  test("the attributes that all its event types have", () => {
    const both = [onEvents("push", "release")];
    expect(messages("event.sender + event.tag", seen(both))).toEqual([
      'push has no attribute "tag". Give the rule "on: release" to run it only where there is one',
    ]);
    expect(messages("event.tag", seen(both, { on: ["release"] }))).toEqual([]);
  });

  test("no event where it can run without one", () => {
    expect(messages("event.branch", seen([onEvents("push"), WEEKLY]))[0]).toMatch(/from a schedule.*"on: push"/);
    expect(messages("events", seen([{ type: "manual" }]))[0]).toContain("runs by hand");
    expect(messages("event.branch", seen([onEvents("push"), WEEKLY], { on: ["push"] }))).toEqual([]);
  });

  test("any attribute of an unknown event type, which is reported elsewhere", () => {
    expect(messages("event.anything", seen([onEvents("nope")]))).toEqual([]);
  });

  test("its item and its earlier steps", () => {
    const given = seen([WEEKLY], { for_each: "context.repos", steps: [step("deploy", {})] });
    expect(messages("item.nmae + steps.task.output.ulr", given).join()).toMatch(/mean name\?.*mean url\?/);
  });
});

test.each([
  ["length", `"${"a".repeat(20_000)}"`],
  ["nesting", `${"(".repeat(70)}1${")".repeat(70)}`],
  ["number of parts", "1+".repeat(1500).concat("1")],
  ["run of signs", `${"!".repeat(19_000)}true`],
  ["pattern", `"".matches("${"a{1000}".repeat(11)}")`],
])("an expression is refused for its %s", (_limit, source) => {
  expect(messages(source)).toEqual([expect.stringMatching(/at most|too big|too deeply/)]);
});

test("any text gives problems inside it, or else runs or fails in an orderly way", () => {
  const unit = fc.constantFrom(
    ...[
      "event",
      ".branch",
      ".?extra",
      ".changed_files",
      "context.repos",
      "now",
      "x",
      "1",
      "2.5",
      "'a'",
      "null",
      "[]",
      "{}",
    ],
    ...[
      "(",
      ")",
      "[",
      "]",
      ",",
      " + ",
      " == ",
      " && ",
      " in ",
      "!",
      " ? ",
      " : ",
      ".map(x, ",
      "has(",
      "default(",
      ".size()",
      "'",
    ],
  );
  const values = { event: {}, context: {}, now: "2027-01-04T09:00:00Z" };
  const property = fc.property(fc.string({ unit, maxLength: 6 }), (source) => {
    const { problems } = checkExpression(source, types);
    if (problems.length > 0) return problems.every(({ offset }) => offset >= 0 && offset <= source.length);
    try {
      return compileExpression(source).json(new Scope(values, { types: types.variables })) !== undefined;
    } catch (error) {
      return error instanceof ExpressionError && !/unexpected|expected [A-Z]/.test(error.message);
    }
  });
  fc.assert(property, { seed: 2, numRuns: 3000 });
});

test("only a close name is suggested", () => {
  expect(["Titel", "lables", "colour"].map((name) => nearest(name, ["title", "labels"]))).toEqual([
    "title",
    "labels",
    null,
  ]);
});

test("each function of ours has a description, and each description a function", () => {
  const described = FUNCTION_DESCRIPTIONS.map(({ name }) => name);
  const own = Object.keys(OWN_FUNCTIONS).map((signature) => /\w+(?=\()/.exec(signature)[0]);
  expect(own.filter((name) => !described.includes(name))).toEqual([]);
  expect(described.filter(noSuchFunction)).toEqual([]);
});

test("each function that passes the check can also be run", () => {
  const bare = (signature) =>
    signature.replace(/:.*|<.*?>+/g, "").replace(/google\.protobuf\.(\w+)/g, (_, name) => name.toLowerCase());
  const runnable = Object.keys({ ...STANDARD_FUNCTIONS, ...OWN_FUNCTIONS }).map(bare);
  const accepted = checkingEnvironment()
    .getDefinitions()
    .functions.map(({ signature }) => bare(signature));
  // Macros and `optional.of` are the compiler's, and one `type` takes every value.
  const missing = accepted.filter((one) => !runnable.includes(one) && !/\bast\b|^OptionalNamespace|^type\(/.test(one));
  expect(missing).toEqual([]);
});
