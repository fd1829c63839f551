import { expect, test } from "vitest";
import { withNewTwins } from "../../../src/language/events/forge-types.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const opened = builtIn.eventTypes.get("gitea.issue.opened");
const only = (...types) => ({ ...builtIn, eventTypes: new Map(types.map((type) => [type, { ...opened, type }])) });
const TWO = only("gitea.a", "github.a", "gitea.b", "github.b", "github.c");
const task = "task: { title: x }";
const on = (types, ...fences) => markdown(`trigger: { type: event, event_type: ${types} }`, ...fences);
const errors = (text, vocabulary) => parse(text, vocabulary).problems.map(({ message }) => message);

const FULL = on(
  "[forge.a, Forge.B]",
  fence("rule", `id: all\non: forge.a\nwait: { for: 1h, key: k, cancel_on: [forge.b, gitea.a] }\n${task}`),
  fence("rule", `id: one\non: gitea.a\n${task}`),
);

test("forge.NAME stands for the twins that exist, in a trigger, on and cancel_on", () => {
  expect(parse(FULL, TWO).definition).toMatchObject({
    triggers: [{ event_types: ["gitea.a", "github.a", "gitea.b", "github.b"] }],
    rules: [
      {
        on: ["gitea.a", "github.a"],
        wait: { cancel_on: [{ event_type: "gitea.b" }, { event_type: "github.b" }, { event_type: "gitea.a" }] },
      },
      { on: ["gitea.a"] },
    ],
  });
  const rule = fence("rule", `id: r\non: forge.a\n${task}`);
  expect(parse(on("[forge.c, github.a]", rule), TWO).definition).toMatchObject({
    triggers: [{ event_types: ["github.c", "github.a"] }],
    rules: [{ on: ["github.a"] }],
  });
});

test("a stored definition takes a twin that is added later, only where it wrote forge.NAME", () => {
  const before = only("gitea.a", "gitea.b");
  const stored = parse(FULL, before).definition;
  expect(withNewTwins(stored, before.eventTypes)).toBe(stored);
  const { triggers, rules } = withNewTwins(stored, TWO.eventTypes);
  expect(triggers[0].event_types).toEqual(["gitea.a", "gitea.b", "github.a", "github.b"]);
  expect(rules.map((rule) => rule.on)).toEqual([["gitea.a", "github.a"], ["gitea.a"]]);
  expect(rules[0].wait.cancel_on.map(({ event_type }) => event_type)).toEqual(["gitea.b", "gitea.a", "github.b"]);
});

test("a user's own type named forge.NAME is only itself", () => {
  const vocabulary = only("forge.a", "gitea.a");
  const { definition } = parse(on("forge.a", fence("rule", `id: r\n${task}`)), vocabulary);
  expect(withNewTwins(definition, vocabulary.eventTypes).triggers[0].event_types).toEqual(["forge.a"]);
});

test("a test may name it, and a later event is on the forge of the first", () => {
  const given = (type) => `event_type: ${type}\nlater: [{ after: 1m, event_type: forge.b }]\nexpect: { tasks: [] }`;
  expect(parse(FULL + fence("test", given("forge.a")) + fence("test", given("github.a")), TWO).tests).toMatchObject([
    { given: { type: "gitea.a" }, later: [{ given: { type: "gitea.b" } }] },
    { given: { type: "github.a" }, later: [{ given: { type: "github.b" } }] },
  ]);
});

test.each([
  ["forge.issue.opend", "", 'did you mean "forge.issue.opened"?'],
  ["forge.push", "on: forge.issue.opened", "is not among the triggers, which are forge.push"],
  ["forge.push", "condition: event.brnch == ''", "did you mean branch?"],
  [
    "[forge.push, forge.issue.opened]",
    "condition: event.branch == ''",
    'forge.issue.opened has no attribute "branch". Give the rule "on: forge.push"',
  ],
])("%s with %j is a mistake", (types, key, message) => {
  expect(errors(on(types, fence("rule", `id: r\n${key}\n${task}`)))).toEqual([expect.stringContaining(message)]);
});
