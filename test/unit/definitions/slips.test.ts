// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the texts quote workflow files
import { describe, expect, it } from "vitest";
import { checkCalls } from "../../../src/language/definitions/across-files.ts";
import { readTimestamp } from "../../../src/language/events/values.ts";
import { runTest } from "../../../src/language/testing/run-test.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";
import { readEventTypeFile } from "../../support/deliveries.ts";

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
  ...[
    ["yyyy-MM-ddTHH:mm", "error", "yyyy-MM-dd'T'HH:mm"],
    ["d MMM at HH:mm", "error", '"at" is not a token'],
    ["Week W", "error", '"Week" is not a token'],
    ["dddd", "error", "EEEE for the weekday"],
    ["h:mm A", "error", '"A" is not a token'],
    ["HH:MM", "error", "write mm for the minute"],
    ["dd mm yyyy", "error", "write MM for the month"],
    ["H o'clock", "error", "without its closing one"],
    ["yyyy-'W'WW", "warning", "write kkkk"],
    ["hh:mm", "warning", "hh counts to 12"],
  ].map(([format, ...rest]) => [`task:\n  title: On {{ now.format("${format}") }}`, ...rest]),
  ["task:\n  title: Week {{ now.year() }}-{{ now.isoWeek() }}", "warning", "isoWeekYear()"],
  ["task:\n  title: Push to ${{ event.branch }}", "warning", "the $ before"],
  ["condition: event.branch.glob('!main')\ntask: { title: T }", "error", "only leaves out"],
  ["condition: event.branch.glob('*.+(js|ts)')\ntask: { title: T }", "error", "Write {a,b}"],
  ["condition: event.branch.matches('\\bfix')\ntask: { title: T }", "error", "is a backspace"],
  ["condition: int('') == 0\ntask: { title: T }", "error", "is not a whole number"],
  ['task: { title: "See C:\\backup" }', "warning", "control characters"],
  ["task:\n  title: T\n  body: >\n    - [ ] one\n    - [ ] two", "warning", 'joins the line "- [ ] two"'],
  ['task:\n  title: T\n  body: "To do:\n    1. one"', "warning", "write body: |"],
  ["task:\n  title: T\n  labels: #ff0000", "error", "as a comment"],
  ["task: { title: T, due: 3m }", "warning", "for months write 3mo"],
  ["for_each: [2.0]\ntask: { title: T }", "warning", 'write "2.0" for the text'],
  ["for_each: [+4930123]\ntask: { title: T }", "warning", "as the number 4930123"],
  ["steps: [{ action: definition.run, with: { id: a, params: { v: 3.10 } } }]", "warning", "as the number 3.1"],
])("reports %j", (rule, severity, message) => {
  expect(withRule(rule).problems).toMatchObject([{ severity, message: expect.stringContaining(message) }]);
});

it.each(["yyyyMMdd-HHmmss", "EEEE, d MMMM yyyy 'at' h:mma ZZZZ", "kkkk-'W'WW", "yyyy-Qq", "yyyy年M月d日", "mm:ss"])(
  "takes the date format %s",
  (format) => expect(withRule(`task:\n  title: On {{ now.format("${format}") }}`).problems).toEqual([]),
);

it("takes folded prose, a list with blank lines in it, and a price", () => {
  const body = ">\n    Some\n    prose for ${{ event.commits_count }}.\n\n    - one\n\n    - two\n      - inner";
  expect(withRule(`task:\n  title: T\n  body: ${body}`).problems).toEqual([]);
});

it.each([
  "${{ secrets.NPM_TOKEN }}",
  "${{ steps.build.outputs.tag }}",
  "${{ github.event.ref || 'main' }}",
  "{{ .Values.image }}",
  "{{ $labels.instance }}",
  "{{ ansible_host }}",
])("the cure for %s in a body writes just that", async (quoted) => {
  const { problems } = withRule(`task: { title: T, body: ${JSON.stringify(`Use ${quoted}`)} }`);
  expect(problems).toHaveLength(1);
  const [, cure] = problems[0].message.split("To keep the braces as text, write ");
  const test = { event, expect: { tasks: [{ body: `Use ${quoted}` }] } };
  expect(await tried({ task: { title: "T", body: `Use ${cure}` } }, test)).toMatchObject(PASSED);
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
  const sources = `${FRONT}
  - { name: lic, type: repo-file, path: LICENSE }
  - { name: open, type: issues }
  - { name: web, type: http, url: "https://example.com" }`;

  it.each([
    ["{ lic: { exsits: true } }", ['unknown key "exsits"; did you mean "exists"?']],
    ["{ lic: MIT }", ['"lic" must be a mapping of keys to values, not "MIT"']],
    [
      "{ open: [{ number: one, titel: T }] }",
      [expect.stringContaining('"title"?'), expect.stringContaining("a number")],
    ],
    ["{ apps: [{ nmae: a }] }", ['unknown key "nmae"; did you mean "name"?']],
    ["{ lic: { exists: yes, data: { any: 1 } }, web: [{ any: 1 }], apps: [{ days: 1.5 }], open: null }", []],
  ])("holds the context %s to its sources", (context, messages) => {
    const fences = [
      fence("rule", "id: r\ntask: { title: T }"),
      fence("test", `context: ${context}\nexpect: { tasks: [] }`),
    ];
    expect(parse(markdown(sources, ...fences)).problems.map(({ message }) => message)).toEqual(messages);
  });

  it.each(["", ", { type: manual }", ", { type: event, event_type: gitea.push }"])(
    "with neither an event nor a time lets the calendar fire at the default time%s",
    async (other) => {
      const rule = { on: "schedule", task: { repo: "acme/app", title: "{{ now }}" } };
      const test = { expect: { tasks: [{ title: "2027-01-04T09:00:00Z" }] } };
      expect(await tried(rule, test, `trigger: [{ type: cron, cron: "0 7 1 * *" }${other}]`)).toMatchObject(PASSED);
    },
  );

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
  ['{ n: "{{ event.commits_count }}" }', []],
  ["{ n: 9 }", ['to run "called": n must be <= 5 (it is 9)']],
  ["{ m: 1 }", [expect.stringContaining('unknown param "m"'), 'to run "called": n is required']],
])("holds the params %s of a call to the called definition", (params, messages) => {
  const front = "id: called\ntrigger: { type: manual }\nparams: { n: { type: integer, maximum: 5 } }";
  const file = withRule(`steps: [{ action: definition.run, with: { id: called, params: ${params} } }]`);
  checkCalls([file, withRule("task: { repo: acme/app, title: T }", front)], undefined, false);
  expect(file.problems.map(({ message }) => message)).toEqual(messages);
});

it("reads the written-out attributes of a published event by their types", () => {
  const text = "---\ntype: a.b\npublisher: acme\nattributes: { version: string, n: int }\n---\n";
  const eventTypes = new Map([
    ...builtIn.eventTypes,
    ["a.b", readEventTypeFile("a.b.md", Buffer.from(text)).eventType],
  ]);
  const publishing = (attributes) => {
    const rule = `id: r\nsteps: [{ action: event.publish, with: { type: a.b, attributes: ${attributes} } }]`;
    return parse(markdown(PUSH, fence("rule", rule)), { ...builtIn, eventTypes });
  };
  const { definition, problems } = publishing("{ version: 3.10, n: 1 }");
  expect([definition.rules[0].steps[0].with.attributes, problems]).toEqual([{ version: "3.10", n: 1 }, []]);
  expect(publishing("{ version: a, n: many }").problems).toMatchObject([
    { message: '"n" must be a number, not "many"' },
  ]);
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
