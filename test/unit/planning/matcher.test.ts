import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Expression } from "../../../src/language/expressions/expression.ts";
import { createMatcher } from "../../../src/language/planning/matcher.ts";
import { caused, definition, event, onEvents, plan, rule, vocabulary } from "../../support/planning.ts";

function matcherOf(definitions) {
  const named = definitions.map((given, index) => ({ ...given, id: `d${index}` }));
  const matcher = createMatcher({ ...vocabulary, definitions: new Map(named.map((given) => [given.id, given])) });
  return (envelope) => matcher.match(envelope).map(({ id }) => id);
}

const when = (condition, more = {}) => definition({ rules: [rule({ condition })], ...more });

test.each([
  ["a true condition", true, when("event.branch == 'dev' && event.commits_count in [1, 2.0]")],
  ["no condition", true, when(null)],
  ["a false condition", false, when("event.branch == 'main' || event.commits_count > 5")],
  ["an absent attribute that reads as empty", true, when("event.sender == ''")],
  ["an error", true, when("event.labels.team == 'ops'")],
  ["an error beside a false part", false, when("event.labels.team == 'ops' && event.private")],
  ["a condition that does not parse", true, when("event.branch ==")],
  ["context", true, when("context.flags.on")],
  ["context beside a false part", false, when("context.flags.on && event.branch == 'main'")],
  ["a list that was cut short", true, when("'db/x' in event.changed_files")],
  ["more work than the router does", true, when("event.extra.matches('(a|b){200}c')")],
  ["a paused definition", false, when(null, { status: "paused" })],
  ["another event type", false, when(null, { triggers: [onEvents("release")] })],
  [
    "a rule on another type",
    false,
    definition({ triggers: [onEvents("push", "release")], rules: [rule({ on: ["release"] })] }),
  ],
  ["an instruction", true, when("false", { instructions: [{ on: null, condition: "event.branch == 'dev'" }] })],
  [
    "a debounce",
    true,
    when("false", { triggers: [{ ...onEvents("push"), debounce: { key: "", wait: 1, max_wait: 1 } }] }),
  ],
])("%s starts a run: %s", (_name, starts, given) => {
  const attributes = { branch: "dev", commits_count: 2, changed_files: [], extra: "a".repeat(100_000) };
  expect(matcherOf([given])(event(attributes, { incomplete: ["changed_files"] }))).toEqual(starts ? ["d0"] : []);
});

test("an event evaluates only the definitions that name its values, however many others there are", () => {
  const condition = (n) =>
    `event.branch == 'main' && !event.private && (event.repo_full_name in ['acme/${n}', 'old/${n}'] || 'u${n}' == event.sender)`;
  const match = matcherOf(Array.from({ length: 2000 }, (_, n) => when(condition(n))));
  const evaluate = vi.spyOn(Expression.prototype, "evaluate");
  expect(match(event({ branch: "main", repo_full_name: "old/1500", sender: "u7" }))).toEqual(["d7", "d1500"]);
  expect(evaluate).toHaveBeenCalledTimes(2);
  evaluate.mockRestore();
});

const literal = fc.constantFrom("'a'", "'b'", "''", "'1'", "'true'", "0", "1", "1.0", "1.5", "true", "false", "null");
const operand = fc.constantFrom(
  ...["branch", "commits_count", "ratio", "private", "labels.team", "extra", "extra.x", "changed_files[0]"].map(
    (name) => `event.${name}`,
  ),
  "context.remote",
  "context.fixed",
  "item",
  "dyn(size(event.changed_files))",
  "dyn(size(events[0].changed_files))",
  "default(event.extra.x, 'a')",
  "dyn(1 / event.commits_count)",
);
const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 3 },
    fc.tuple(operand, fc.constantFrom("==", "==", "!="), literal).map((parts) => parts.join(" ")),
    operand.map((left) => `${left} > 0`),
    fc.tuple(literal, operand).map((parts) => parts.join(" == ")),
    fc.tuple(operand, fc.array(literal, { maxLength: 3 })).map(([left, list]) => `${left} in [${list}]`),
    fc
      .tuple(tie("condition"), fc.constantFrom("&&", "&&", "||"), tie("condition"))
      .map((parts) => `(${parts.join(" ")})`),
    tie("condition").map((inner) => `!(${inner})`),
  ),
}));
const anyRule = fc
  .record({
    condition,
    on: fc.constantFrom(null, null, ["push"], ["release"]),
    for_each: fc.constantFrom(null, null, "['a', 1]", "event.extra"),
  })
  .map(rule);
const context_sources = [
  { name: "remote", type: "http", url: "https://example.com", timeout: 1 },
  { name: "fixed", type: "static", value: "a" },
];
const anyDefinition = fc
  .array(anyRule, { minLength: 1, maxLength: 2 })
  .map((rules) => definition({ rules, context_sources, triggers: [onEvents("push", "release")] }));
const scalar = fc.constantFrom("a", "b", "", "1", 0, 1, 1.5, true, null);
const anyEvent = fc
  .tuple(
    fc.record(
      {
        branch: fc.constantFrom("a", "b", "1", null),
        commits_count: fc.constantFrom(0, 1),
        ratio: fc.constantFrom(1, 1.5),
        private: fc.boolean(),
        labels: fc.constantFrom({}, { team: "a" }),
        extra: fc.oneof(scalar, fc.record({ x: scalar }), fc.array(scalar, { maxLength: 2 })),
        changed_files: fc.constantFrom([], ["a"], ["b"]),
      },
      { requiredKeys: [] },
    ),
    fc.constantFrom({}, { incomplete: ["changed_files"] }),
  )
  .map(([attributes, more]) => event(attributes, more));

test("the shortcut never skips a run in which full evaluation would have fired or erred", async () => {
  const seen = { skipped: 0, started: 0 };
  const inputs = fc.constantFrom({}, { fetchContext: async () => "a", completeList: async () => ["a", "b"] });
  const property = fc.asyncProperty(
    fc.array(anyDefinition, { minLength: 4, maxLength: 6 }),
    fc.array(anyEvent, { minLength: 3, maxLength: 3 }),
    inputs,
    async (definitions, events, given) => {
      const match = matcherOf(definitions);
      for (const envelope of events) {
        const started = match(envelope);
        seen.started += started.length;
        for (const skipped of definitions.filter((_, index) => !started.includes(`d${index}`))) {
          seen.skipped++;
          const { outcomes } = await plan(skipped, caused(envelope), given);
          expect(outcomes.filter(({ outcome }) => outcome !== "not_matched")).toEqual([]);
        }
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 300 });
  expect(Math.min(seen.skipped, seen.started)).toBeGreaterThan(500);
});
