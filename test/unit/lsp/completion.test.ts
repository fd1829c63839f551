import { readFileSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { frontmatterSchema, ruleSchema } from "../../../src/language/definitions/schema.ts";
import { FUNCTION_DESCRIPTIONS } from "../../../src/language/expressions/descriptions.ts";
import { fence, folderWith, markdown } from "../../support/definitions.ts";
import { editorIn } from "../../support/editor.ts";

const FILE = "activity-definitions/sample.md";
const TYPE = "event-types/deploy.md";
const ACTION = "actions/ship.md";
const DEPLOY =
  "type: deploy.done\npublisher: acme/ci\nattributes:\n  env: { type: string, description: Where it went. }";
const HEAD = `trigger: { type: event, event_type: forge.push }
params:
  team: { type: string, default: core, description: Who is asked. }
context_sources:
  - { name: open, type: issues }
  - { name: all, type: repos, org: acme }`;

let editor: ReturnType<typeof editorIn>;
beforeEach(() => {
  const files = { [FILE]: "", [TYPE]: markdown(DEPLOY) };
  editor = editorIn(
    folderWith({
      ...files,
      "actions/docs.publish.md": readFileSync("actions/docs.publish.md"),
      "actions/docs.withdraw.md": readFileSync("actions/docs.withdraw.md"),
    }),
  );
});
afterEach(() => editor.session.settled());

const rule = (yaml: string, head = HEAD) => markdown(head, fence("rule", `id: a\n${yaml}`));
const inTest = (yaml: string) => rule("task: { title: x }") + fence("test", yaml);
const mapping = (yaml: string) => markdown(DEPLOY, fence("mapping", yaml));
const labels = (text: string, file = FILE) => editor.complete(file, text).map(({ label }) => label);

// The name, the text, what is offered, what is not, and the file.
test.each<[string, string, string, string?, string?]>([
  ["a trigger's keys", markdown("trigger:\n  type: event\n  ‸"), "event_type debounce", "type cron"],
  [
    "those of another type, named later",
    markdown("trigger:\n  - ‸\n    type: cron"),
    "cron missed",
    "every event_type",
  ],
  ["a trigger without a type", markdown("trigger:\n  - ‸"), "type", "cron"],
  ["keys between braces", markdown("trigger: { type: event, debounce: { ‸ } }"), "wait max_wait"],
  ["nested keys", markdown("governance:\n  max‸"), "max_tasks_per_run approval"],
  ["a param's keys", markdown("params:\n  a:\n    ‸"), "type default enum"],
  ["a source's keys", markdown("context_sources:\n  - type: repos\n    ‸"), "name org topic", "labels"],
  ["a status", markdown("status: ‸"), "draft active paused"],
  ["trigger types", markdown("trigger:\n  type: e‸"), "event cron manual"],
  ["source types", markdown("context_sources:\n  - type: ‸"), "repos http static"],
  ["true and false", markdown("trigger: { type: event, echoes: ‸ }"), "true false"],
  ["event types", markdown("trigger: { type: event, event_type: forge.‸ }"), "forge.push gitea.push deploy.done"],
  [
    "event types in a list",
    markdown("trigger:\n  type: event\n  event_type:\n    - gitea.push\n    - ‸"),
    "forge.push",
  ],
  ["the triggers, for on", rule("on: ‸"), "forge.push github.push", "deploy.done"],
  ["what cancels a wait", rule("wait:\n  cancel_on:\n    - ‸"), "forge.issue.closed event_type condition"],
  ["a wait's keys", rule("wait:\n  ‸"), "for until still"],
  ["a task's keys, also those that need a key", rule("task:\n  title: x\n  ‸"), "body key on_repeat while", "title"],
  ["a task's choices", rule("task: { key: k, on_repeat: ‸ }"), "update replace"],
  ["trackers", rule("task: { title: x, tracker: ‸ }"), "gitea github"],
  ["a resolve's keys", rule("resolve:\n  ‸"), "key comment", "title"],
  ["a step's keys", rule("steps:\n  - ‸"), "action with condition"],
  ["actions", rule("steps:\n  - action: ‸"), "issue.comment docs.publish", "issue.uncomment"],
  ["an action's inputs", rule("steps:\n  - action: issue.comment\n    with:\n      ‸"), "body number repo"],
  ["an instruction's keys", markdown(HEAD, fence("instruction", "‸")), "prompt allow"],
  ["a test's keys", inTest("expect:\n  tasks:\n    - ‸"), "title labels"],
  ["a test's attributes", inTest("event:\n  ‸"), "branch pusher"],
  ["a test's context", inTest("context: { ‸ }"), "open all"],
  ["a test's rules", inTest("expect:\n  rules:\n    ‸"), "a"],
  ["variables and functions", rule("condition: ‸"), "event context params now size has", "item steps lower"],
  ["attributes", rule("condition: event.‸"), "branch changed_files", "issue_title lower"],
  ["after an operator", rule('condition: event.branch == "a.(" && !event.fo‸ && true'), "branch"],
  ["over several lines", rule("condition: >\n  true &&\n  event\n    .branch\n    .‸"), "startsWith"],
  ["a text's methods", rule("condition: event.branch.‸"), "startsWith glob truncate", "addDays exists keys"],
  ["a time's methods", rule("condition: now.addDays(1).‸"), "isoWeek format", "lower"],
  ["a list's methods", rule("condition: event.changed_files.‸"), "exists join groupBy", "lower"],
  ["context sources", rule("condition: context.‸"), "open all"],
  ["a source's fields", rule("condition: context.all[0].‸"), "full_name topics"],
  ["a macro's variable", rule("condition: context.open.exists(i, i.labels.all(l, l != i.‸"), "title author"],
  ["not after the macro", rule("condition: context.open.exists(i, true) && ‸"), "event", "i"],
  ["a bound name", rule("condition: cel.bind(r, context.all[0], r.‸)"), "full_name"],
  ["through a filter", rule("condition: context.open.filter(i, i.replied)[0].‸"), "title"],
  ["an optional", rule("condition: context.?all.‸"), "orValue"],
  ["the item", rule('for_each: context.all\ntask: { title: "{{ item.‸ }}" }'), "full_name"],
  ["params", rule('task:\n  title: "For {{ params.‸ }}"'), "team"],
  ["a key without braces", rule("task: { title: x, key: event.‸ }"), "branch"],
  ["a template in a list", rule('task: { title: x, labels: ["{{ event.‸ }}"] }'), "branch"],
  ["a loop's variable", rule("task:\n  body: |\n    {{ for r in context.all }}\n    {{ if r.fork }}{{ r.‸"), "topics"],
  ["not after the loop", rule("task:\n  body: |\n    {{ for r in context.all }}{{ end }}{{ ‸ }}"), "event for", "r"],
  [
    "an earlier step's output",
    rule(
      "steps:\n  - { id: made, action: issue.create, with: { title: x } }\n  - action: notify\n    condition: steps.made.output.‸",
    ),
    "number url",
  ],
  ["a template of an unfinished source", rule("", `${HEAD}\n  - { type: repo-file, repo: "{{ event.‸ }}" }`), "branch"],
  [
    "a cancelling event",
    rule("wait:\n  cancel_on:\n    - event_type: deploy.done\n      condition: event.‸"),
    "env",
    "branch",
  ],
  ["an open quote", rule('task:\n  title: "Hello {{ event.‸\n  labels: [a]'), "branch"],
  ["open braces and quotes", rule('task: { labels: [a, "{{ event.‸'), "branch"],
  ["forgotten quotes", rule("task:\n  title: {{ event.‸ }}"), "branch"],
  ["a forgotten quote before !", rule("condition: !event.‸"), "branch"],
  ["a broken line elsewhere", rule('task: { title: "x\ncondition: event.‸'), "branch"],
  ["broken frontmatter", rule("condition: event.‸", `name: "a\n${HEAD}`), "branch"],
  ["an open fence", `${markdown(HEAD)}\`\`\`rule\ncondition: event.‸`, "branch"],
  [
    "an open fence before another",
    `${markdown(HEAD)}\`\`\`rule\ncondition: event.‸\n\nText.\n\n${fence("test", "")}`,
    "branch",
  ],
  ["open frontmatter", "---\ntrigger: { type: event, event_type: ‸", "forge.push"],
  ["an indented fence", `${markdown(HEAD)}- A list\n\n  \`\`\`rule\n  task:\n    ‸\n  \`\`\`\n`, "title"],
  ["BOM and CRLF", `\ufeff${rule("task:\n  ‸").replaceAll("\n", "\r\n")}`, "title"],
  ["an event type's keys", markdown(`${DEPLOY}\n‸`), "version include", "publisher", TYPE],
  ["an attribute's types", markdown(`${DEPLOY}\n  ok: ‸`), "bool timestamp", "", TYPE],
  ["shared files", markdown(`${DEPLOY}\ninclude: [‸]`), "forge.push", "", TYPE],
  ["a mapping's keys", mapping("‸"), "source when poll table", "", TYPE],
  ["a mapping's attributes", mapping("source: ci\nattributes:\n  ‸"), "env", "", TYPE],
  ["a mapping's variables", mapping("source: ci\nwhen: ‸"), "payload headers", "event", TYPE],
  ["an action's keys", markdown("http:\n  ‸"), "url method", "", ACTION],
  [
    "an action's variables",
    markdown('input: { properties: { v: string } }\nhttp: "https://a.example/{{ input.‸ }}"'),
    "v",
    "",
    ACTION,
  ],
  ["the policy's keys", "sources:\n  ./activity-definitions:\n    ‸", "read write actions", "", "policy.yaml"],
  ["the policy's sources", "sources:\n  ‸", "./activity-definitions", "", "policy.yaml"],
])("completes %s", (_, text, offered, withheld = "", file = FILE) => {
  const found = labels(text, file);
  expect(found).toEqual(expect.arrayContaining(offered.split(" ")));
  expect(found.filter((label) => withheld.split(" ").includes(label))).toEqual([]);
});

test.each([
  ["prose", `${rule("")}Some event.‸`],
  ["another fence", rule("") + fence("yaml", "ta‸")],
  ["a comment", rule("# event.‸")],
  ["a title's own text", rule("task:\n  title: The event.‸")],
  ["text after a template", rule('task:\n  title: "{{ now }} event.‸"')],
  ["a text in an expression", rule('condition: event.branch == "event.‸"')],
  ["an unknown name", rule("condition: nothing.‸")],
])("offers nothing in %s", (_, text) => {
  expect(labels(text)).toEqual([]);
});

test("a file that is far from readable is given up on", () => {
  const broken = fence("rule", "a: b: c\n".repeat(100)).repeat(10);
  expect(labels(markdown("‸", broken))).toContain("trigger");
  expect(labels(rule(`condition: ${"(a.b, ".repeat(3000)}‸`))).toContain("event");
  expect(labels(rule(`condition: event.‸\n# ${"x".repeat(2 ** 20)}`))).toEqual([]);
});

test("the keys are those of the schemas, with their descriptions", () => {
  for (const [text, { shape }] of [
    [markdown("‸"), frontmatterSchema],
    [markdown(HEAD, fence("rule", "‸")), ruleSchema],
  ] as const) {
    expect(editor.complete(FILE, text)).toMatchObject(
      Object.entries(shape).map(([label, { description }]) => ({
        label,
        documentation: { value: expect.stringContaining(description) },
      })),
    );
  }
});

test("every function of the manual is offered somewhere", () => {
  const offered = ["", "fromJson('1').", "context.?all.", "cel."].flatMap((start) =>
    labels(rule(`condition: ${start}‸`)),
  );
  expect(FUNCTION_DESCRIPTIONS.map(({ name }) => name).filter((name) => !offered.includes(name))).toEqual([]);
});

test("a completion replaces the name that is being typed, and a key brings its colon", () => {
  const editOf = (text: string, name: string) => {
    const { range, newText } = editor.complete(FILE, text).find(({ label }) => label === name).textEdit;
    return [text.split("\n")[range.start.line].slice(range.start.character, range.end.character), newText];
  };
  expect(editOf(rule("on: [forge.pu‸]"), "forge.push")).toEqual(["forge.pu", "forge.push"]);
  expect(editOf(rule('task: { title: "😀 {{ event.bra‸ }}" }'), "branch")).toEqual(["bra", "branch"]);
  expect(editOf(rule("cond‸"), "condition")).toEqual(["cond", "condition: "]);
  expect(editOf(rule("cond‸: x"), "condition")).toEqual(["cond", "condition"]);
});

test.each<[string, RegExp, string?]>([
  [
    rule("condition: event.e‸nv == 'x'", "trigger: { type: event, event_type: deploy.done }"),
    /env: string.*Where it went/s,
  ],
  [rule("condition: size(event.‸changed_files) > 0"), /changed_files: list<string>\n```\n\n\w/],
  [rule("condition: e‸vent.forced"), /event: object.*The event's attributes/s],
  [rule('task: { title: "{{ params.te‸am }}" }'), /team: string.*Who is asked/s],
  [rule("for_each: context.all\ncondition: item.priv‸ate"), /private: bool.*internal repository/s],
  [rule("for_each: context.a‸ll"), /all: list<object>.*repositories of an owner/s],
  [rule("condition: event.branch.trun‸cate(3) == ''"), /string\.truncate\(int\): string.*At most that many/s],
  [rule("task:\n  tit‸le: x"), /title: string.*title/s],
  [rule("roll‸back: none"), /rollback: none \| compensate.*Default: `none`/s],
  [rule("steps:\n  - action: iss‸ue.create"), /issue\.create.*Opens an issue/s],
  [rule("on: forge.pu‸sh"), /Stands for .*`gitea\.push`/],
  [markdown("context_sources:\n  - { name: a, type: re‸pos, org: acme }"), /repositories of an owner/],
  [markdown("context_sources:\n  - { name: a, type: repos, o‸rg: acme }"), /org: string.*An organisation/s],
  [markdown("context_sources:\n  - { name: a, ty‸pe: repos }"), /type: .*\| repos \|.*\n```$/],
  [inTest("event: { bra‸nch: main }"), /branch: string\n```\n\n\w/],
  ["sources:\n  ./activity-definitions:\n    wr‸ite: []", /write: list<string>\n```\n\n\w/, "policy.yaml"],
])("hover %# shows the type and the description", (text, expected, file = FILE) => {
  expect(editor.hover(file, text)?.contents.value).toMatch(expected);
});

test("hover has the word's range, and says nothing of an unknown one", () => {
  expect(editor.hover(FILE, rule("condition: event.bra‸nch == ''")).range).toEqual({
    start: { line: 10, character: 17 },
    end: { line: 10, character: 23 },
  });
  expect(editor.hover(FILE, rule("condition: event.bra‸nhc == ''"))).toBeNull();
});
