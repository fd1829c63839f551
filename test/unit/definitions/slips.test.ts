import { describe, expect, it } from "vitest";
import { checkCalls } from "../../../src/language/definitions/across-files.ts";
import { readEventTypeFile } from "../../../src/language/events/event-type-file.ts";
import { readTimestamp } from "../../../src/language/events/values.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const PUSH = "trigger: { type: event, event_type: gitea.push }";
const FRONT = `${PUSH}
context_sources:
  - { name: apps, type: static, value: [{ name: a }, { name: b, audit: false, days: 0 }, { name: c, days: null }] }`;
const event = { repo_full_name: "acme/app", branch: "dev" };

const withRule = (rule, front = FRONT) => parse(markdown(front, fence("rule", `id: r\n${rule}`)));

async function tried(rule, test, front = FRONT) {
  const fences = [fence("rule", JSON.stringify({ id: "r", ...rule })), fence("test", JSON.stringify(test))];
  const { definition, tests, path, problems } = parse(markdown(front, ...fences));
  expect(problems).toEqual([]);
  return runTest(tests[0], definition, path, builtIn);
}

const PASSED = { errors: [], differences: [] };

describe("expressions", () => {
  it.each([
    ["context.apps.map(a, has(a.days))", "false, true, false"],
    ["context.apps.map(a, default(a.audit, true))", "true, false, true"],
    ["context.apps.map(a, a.?days.orValue(7))", "7, 0, 7"],
    ["context.apps.map(a, 'audit' in a)", "false, true, false"],
    ["context.apps.map(a, a.audit)", "false, false, false"],
    ["[size(context.apps[0]), context.apps[1].size(), context.apps[0].keys()]", "1, 3, name"],
    ["['a🚀b'.substring(0, 2), 'a🚀b'.substring(2), 'abc'.substring(1, 2)]", "a🚀, b, b"],
    ["['🚀a🚀a'.indexOf('a'), '🚀a🚀a'.indexOf('a', 2), '🚀a'.indexOf('x')]", "1, 3, -1"],
    ["['🚀a🚀a'.lastIndexOf('a'), '🚀a🚀a'.lastIndexOf('a', 2)]", "3, 1"],
    ["[now.getHours('+05:30'), now.getHours('-08:00')]", "14, 1"],
    ["now.format('dd.MM.yyyy HH:mm')", "04.01.2027 09:00"],
  ])("%s gives %s", async (source, body) => {
    const rule = { task: { title: "T", body: `{{ ${source} }}` } };
    expect(await tried(rule, { event, expect: { tasks: [{ body }] } })).toMatchObject(PASSED);
  });

  it("keeps a field absent in an item that lacks it", async () => {
    const task = { title: "{{ item.name }} {{ item.audit }}" };
    const rule = { for_each: "context.apps", condition: "default(item.audit, true)", task };
    const tasks = [{ title: "a false" }, { title: "c false" }];
    expect(await tried(rule, { event, expect: { tasks } })).toMatchObject(PASSED);
  });
});

it.each([
  ["task: { title: \"{{ now.format('yyyy-mm-dd') }}\" }", "error", "mm is the minute"],
  ["task: { title: \"{{ now.format('2006-01-02') }}\" }", "error", "with yyyy, MM"],
  ["condition: event.changed_files.any(f, f == 'a')\ntask: { title: T }", "error", "did you mean exists?"],
  ["condition: >\n  event.private // secret\n  && event.branch == 'main'\ntask: { title: T }", "warning", "after a |"],
  ["task: { title: T, assignees: [event.pusher] }", "warning", "write {{ event.pusher }}"],
  ["task:\n  title: Push to {event.branch}", "warning", "write {{ event.branch }}"],
  ["task:\n  title: T\n  assignees: [ana, @ben]", "error", "without it"],
  ["task:\n  title: T\n  body: ## Checklist", "error", "as a comment"],
  ["task: { title: T, key: event.brnach }", "error", "did you mean branch?"],
])("reports %j", (rule, severity, message) => {
  expect(withRule(rule).problems).toMatchObject([{ severity, message: expect.stringContaining(message) }]);
});

it("does not take a file's name or an address for a slip", () => {
  const rule = `condition: event.compare_url.startsWith("https://a") && true\ntask: { title: event.ts, body: package.json }`;
  expect(withRule(rule).problems).toEqual([]);
});

it("reads a key without braces as an expression", () => {
  const flow = "debounce: { key: event.branch, wait: 1m }, throttle: { key: all, limit: 1, per: 1h }";
  const { definition } = withRule("task: { title: T, key: event.branch }", PUSH.replace(" }", `, ${flow} }`));
  expect(definition.triggers).toMatchObject([{ debounce: { key: "{{ event.branch }}" }, throttle: { key: "all" } }]);
  expect(definition.rules[0].steps[0].with.key).toBe("{{ event.branch }}");
});

describe("a test fence", () => {
  it.each([
    [{}, true],
    [{ milestone: "v1" }, false],
  ])("that expects no milestone, of a task with %j", async (more, passed) => {
    const test = { event, expect: { tasks: [{ milestone: null }] } };
    expect(await tried({ task: { title: "T", ...more } }, test)).toMatchObject({ passed });
  });

  it.each([
    [1, []],
    [9, [expect.stringContaining("9 is too many")]],
  ])("is held to the param checks, with %i", async (n, errors) => {
    const front = `trigger: { type: manual }
params: { n: { type: integer } }
param_checks: [{ condition: params.n < 5, message: "{{ params.n }} is too many" }]`;
    const test = { params: { n }, expect: { tasks: [{ title: "T" }] } };
    expect(await tried({ task: { title: "T", repo: "acme/app" } }, test, front)).toMatchObject({ errors });
  });
});

it.each([
  [false, 1],
  [true, 0],
])("warns of a call of an unknown id unless a git source may have it: %s", (moreElsewhere, warnings) => {
  const file = withRule("steps: [{ action: definition.run, with: { id: theirs } }]");
  checkCalls([file], undefined, moreElsewhere);
  expect(file.problems).toHaveLength(warnings);
});

it.each([
  "2027-01-04T10:00:00+0100",
  "2027-01-04 10:00:00 +0100",
  "2027-01-04 10:00:00+01",
  "2027-01-04T03:30-0530",
  "2027-01-04 09:00:00 UTC",
])("reads the time %s", (text) => {
  expect(readTimestamp(text, "timestamp")).toBe("2027-01-04T09:00:00Z");
});

it.each(["list(string)", "string[]"])("reads the attribute type %s", (type) => {
  const text = `---\ntype: a.b\npublisher: acme\nattributes:\n  tags: ${type}\n---\n`;
  const { eventType } = readEventTypeFile("a.b.md", Buffer.from(text));
  expect(eventType.attributes.tags.type).toEqual({ kind: "list", of: { kind: "string" } });
});
