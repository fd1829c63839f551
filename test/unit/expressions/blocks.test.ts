import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkExpression } from "../../../src/language/expressions/check.ts";
import { compileExpression } from "../../../src/language/expressions/expression.ts";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { DYN, INT, listOf, objectOf, STRING, TIMESTAMP } from "../../../src/language/expressions/types.ts";
import { planRun } from "../../../src/language/planning/plan-run.ts";
import { checkTemplate } from "../../../src/language/templates/check.ts";
import { fillChat, fillMarkdown, fillText, fillUrl } from "../../../src/language/templates/fill.ts";
import { compileTemplate, pathsOf } from "../../../src/language/templates/template.ts";
import { builtIn, fence, markdown, parse } from "../../support/definitions.ts";

const ISSUE = objectOf({ repo: STRING, number: INT, title: STRING, labels: listOf(STRING), at: TIMESTAMP });
const types = { issues: listOf(ISSUE), text: STRING, data: DYN };
const issues = [
  { repo: "acme/app", number: 1, title: "Ask @sam about #7", labels: ["ui", "bug"], at: "2027-01-04T09:00:00Z" },
  { repo: "acme/api", number: 2, title: "Slow", labels: [] },
  { repo: "acme/app", number: 3, title: "Crash", labels: ["bug"] },
];
const scopeOf = (values = {}) => new Scope({ issues, text: "", data: null, ...values }, { types });
/** `·` shows where a zero-width space went. */
const body = (template, values?) =>
  fillMarkdown(compileTemplate(template), scopeOf(values), "body").replaceAll("\u200b", "·");
const evaluate = (source, values?) => compileExpression(source).json(scopeOf(values));

const DIGEST = `{{ for label, group in issues.groupBy(i, i.labels) }}
### {{ default(label, "No label") }} ({{ size(group) }})
  {{ for issue in group }}
- {{ ref(issue.repo, issue.number) }} {{ issue.title }}
  {{ end }}
{{ else }}
Nothing is open.
{{ end }}
`;

describe("blocks", () => {
  test("write a grouped list with live references and inert titles, or the text for an empty one", () => {
    expect(checkTemplate(DIGEST, { variables: types })).toEqual({ type: STRING, problems: [] });
    const expected = `### No label (1)
- acme/api#2 Slow
### bug (2)
- acme/app#1 Ask @·sam about #·7
- acme/app#3 Crash
### ui (1)
- acme/app#1 Ask @·sam about #·7
`;
    expect(body(DIGEST)).toBe(expected);
    expect(body(DIGEST.replaceAll("\n", "\r\n"))).toBe(expected.replaceAll("\n", "\r\n"));
    expect(body(DIGEST, { issues: [] })).toBe("Nothing is open.\n");
  });

  test.each([
    ["{{ for i in issues }}#{{ i.number }} {{ end }}", "#1 #2 #3 "],
    ["{{for i in issues}}{{if has(i.at)}}{{ i.at.year() }}{{else}}-{{end}}{{end}}", "2027--"],
    ["{{ for i in issues }}{{ default(i.labels[1], '-') }}{{ end }}", "bug--"],
    ["{{ for text in [1, 2] }}{{ text }}{{ end }}{{ text }}", "12outer"],
    ["{{ for x in data }}{{ x }}{{ else }}none{{ end }}", "none"],
    ["{{ for k, v in {'b': 1, 'a': 2} }}{{ k }}={{ v }};{{ end }}", "a=2;b=1;"],
    ["a\n{{ if false }}\nb\n{{ end }}\nc {{ if true }}d{{ end }}\ne", "a\nc d\ne"],
    ["{{ if true }} {{ end }}", " "],
  ])("%j", (template, expected) => {
    expect(checkTemplate(template, { variables: types }).problems).toEqual([]);
    expect(body(template, { text: "outer" })).toBe(expected);
  });

  test("a value is never read as a tag, and stays in its own part of a URL", () => {
    const template = compileTemplate("/x?{{ for t in data }}t={{ t }}&{{ end }}");
    expect(fillUrl(template, scopeOf({ data: ["a&b", "{{ end }}"] }))).toBe("/x?t=a%26b&t=%7B%7B%20end%20%7D%7D&");
  });

  test("read what their expressions read, apart from their own variables", () => {
    const template = compileTemplate(
      "{{ for item in context.a }}{{ item.x }}{{ event.y }}{{ else }}{{ item.z }}{{ end }}",
    );
    expect(pathsOf(template).map((path) => path.join("."))).toEqual(["context.a", "event.y", "item.z"]);
  });

  test.each([
    ["{{ for i in issues }}{{ i.titel }}{{ end }}", "titel", "did you mean title?"],
    ["{{ for k, g in issues.groupBy(i, i.repo) }}{{ g[0].nr }}{{ end }}", "nr", 'has no field "nr"'],
    ["{{ for i in issues }}{{ else }}{{ i.title }}{{ end }}", "i.title", 'unknown name "i"'],
    ["{{ for g in issues.groupBy(i, i.repo) }}{{ end }}", "issues", "write {{ for key, g in"],
    ["{{ for n, i in issues }}{{ end }}", "issues", "write {{ for i in issues }}"],
    ["{{ for c in text }}{{ end }}", "text", "a loop needs a list or a map"],
    ["{{ if issues }}{{ end }}", "issues", "size(issues) > 0"],
    ["a {{ for i in issues }}", "{{", "has no {{ end }}"],
    ["a {{ end }}", "{{", 'To keep the braces as text, write {{ "{{" }} end }}'],
    ["{{ for issues }}{{ end }}", "{{", "write {{ for x in list }}"],
    ["{{ for type in issues }}{{ end }}", "{{", 'cannot call its variable "type"'],
    ["{{ if true }}{{ else if false }}{{ end }}", "{{ else", "one plain {{ else }}"],
    [`${"{{ if true }}".repeat(10)}{{ if false }}`, "{{ if false", "more than 10 blocks"],
  ])("%s is refused", (template, place, message) => {
    expect(checkTemplate(template, { variables: types }).problems).toMatchObject([
      { offset: template.indexOf(place), message: expect.stringContaining(message) },
    ]);
  });

  test("a mistake inside a loop is reported at its line", () => {
    const rule =
      "id: a\ntask:\n  repo: a/b\n  title: T\n  body: |\n    {{ for t in [now] }}\n    - {{ t.yaer() }}\n    {{ end }}";
    const file = markdown("trigger: { type: manual }", fence("rule", rule));
    const line = file.split("\n").findIndex((text) => text.includes("yaer")) + 1;
    expect(parse(file).problems).toMatchObject([{ line, message: expect.stringContaining("did you mean year?") }]);
  });

  test("any row of tags is either refused by the check or can be filled in", () => {
    const tags = ["for x in [1, 2]", "for k, x in {'a': 1}", "if true", "else", "end", "end", "x"].map(
      (tag) => `{{ ${tag} }}`,
    );
    const text = fc.string({ unit: fc.constantFrom(...tags, "\n", " ", "a"), maxLength: 8 });
    const property = fc.property(text, (template) => {
      const { problems } = checkTemplate(template, { variables: {} });
      for (const { offset } of problems) expect(offset).toBeLessThan(template.length);
      if (problems.length === 0) expect(fillText(compileTemplate(template), new Scope({}))).toMatch(/^[12a\s]*$/);
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  test.each([
    ["nested loops", "{{ for a in data }}{{ for b in data }}{{ for c in data }}{{ end }}{{ end }}{{ end }}"],
    ["repeated text", `{{ for a in data }}${"x".repeat(100_000)}{{ end }}`],
    ["fences that values leave open", "{{ for a in data }}{{ a }}\n{{ end }}"],
  ])("%s run out of work", (_name, template) => {
    expect(() => body(template, { data: Array(2000).fill("```".padEnd(100, "x")) })).toThrow(
      "more work than is allowed",
    );
  });

  test("5,000 issues fit, whatever their titles", () => {
    const many = Array.from({ length: 5000 }, (_, index) => ({ ...issues[2], number: index + 1, title: "``` @sam" }));
    expect(body(DIGEST, { issues: many }).match(/^- acme\/app#\d+ ``` @·sam$/gm)).toHaveLength(5000);
  });
});

describe("a block in a plan", () => {
  async function plan(kind: string, yaml: string) {
    const { definition, problems } = parse(markdown("trigger: { type: manual }", fence(kind, `id: a\n${yaml}`)));
    expect(problems).toEqual([]);
    const cause = { kind: "manual" as const, now: "2027-01-04T09:00:00Z", params: {} };
    return planRun(definition, cause, builtIn, { fetchContext: async () => null });
  }

  test("stands as written while it waits for an earlier step", async () => {
    const text = "{{ if steps.one.code == 0 }}fine{{ end }}";
    const create = (body) => `action: issue.create, with: { repo: a/b, title: T, body: "${body}" }`;
    const { steps } = await plan("rule", `steps: [{ id: one, ${create("")} }, { ${create(`{{ 1 }} ${text}`)} }]`);
    expect(steps[1]).toMatchObject({ input: { body: `1 ${text}` }, deferred: expect.any(Object) });
  });

  test("gives a model each turn's value apart from the prompt", async () => {
    const yaml = `allow: { repos: [a/b] }\nprompt: "{{ for word in ['x', 'y'] }}Read {{ word }}{{ end }}"`;
    expect((await plan("instruction", yaml)).instructions[0].prompt).toEqual([
      ...[{ text: "Read " }, { expression: "word (1)", value: "x" }],
      ...[{ text: "Read " }, { expression: "word (2)", value: "y" }],
    ]);
  });
});

describe("groupBy", () => {
  test.each([
    ["[1, 2, 3].groupBy(n, n % 2)", { 0: [2], 1: [1, 3] }],
    ["['b', 'a', 'bb'].groupBy(s, s.substring(0, 1)).keys()", ["a", "b"]],
    ["[['a', 'a'], []].groupBy(l, l)", { a: [["a", "a"]], "": [[]] }],
    ["['__proto__'].groupBy(s, s)['__proto__']", ["__proto__"]],
    ["[].groupBy(s, s)", {}],
    ["issues.groupBy(i, i.repo)['acme/app'].map(i, i.number)", [1, 3]],
  ])("%s", (source, expected) => {
    expect(checkExpression(source, { variables: types }).problems).toEqual([]);
    expect(evaluate(source)).toEqual(expected);
  });

  test("keeps its elements' type", () => {
    const { type } = checkExpression("issues.groupBy(i, i.labels)", { variables: types });
    expect(type).toEqual({ kind: "map", of: listOf(ISSUE) });
  });

  test.each([
    ["issues.groupBy(i, i.label)", "did you mean labels?"],
    ["issues.groupBy(i, i)", "must be a text"],
    ["issues.groupBy('repo')", ".groupBy(…, …)"],
    ["text.groupBy(c, c)", "cannot loop over text"],
  ])("%s is refused", (source, message) => {
    expect(checkExpression(source, { variables: types }).problems[0].message).toContain(message);
  });
});

describe("ref", () => {
  test("tells a merge request from the issue with its number", () => {
    const at = (page) => `https://lab.example/a/b/${page}/7`;
    const data = [
      { number: 7, url: at("-/merge_requests") },
      { number: 7, html_url: at("-/merge_requests") },
      { number: 7, url: at("-/issues") },
      { number: 7, url: at("pull") },
      { number: 7 },
    ];
    for (const template of [
      "{{ data.map(one, ref('a/b', one.number)).join(' ') }}",
      "{{ for one in data }}{{ ref('a/b', one.number) }} {{ end }}",
    ]) {
      expect(body(template, { data }).trim()).toBe("a/b!7 a/b!7 a/b#7 a/b#7 a/b#7");
    }
  });

  test.each([
    ["{{ ref('a/b/c', 1) }} {{ text }}", "a/b/c#1 a/b#2", "a/b/c#1 a/b/c#·1 a/b#·2"],
    ["{{ [1, 2].map(n, ref('a/b', n) + ' ' + text).join('; ') }}", "@x a/b#12", "a/b#1 @·x a/b#·12; a/b#2 @·x a/b#·12"],
    ["{{ text + ref('a/b', 1) }}", "@", "@·a/b#1"],
    ["{{ text + ref('a/b', 1) }}", "x", "xa/b#·1"],
    ["{{ ref('a/b', 1) + text }}", "2", "a/b#·12"],
    ["{{ ref('a/b', 1).replace('a/b', text) }}", "c/d", "c/d#·1"],
    ["{{ text }} {{ ref('a/b', 1) }}", "This fixes:", "This f·ixes: a/b#1"],
    ["{{ text }} #1", "closes", "c·loses #1"],
    ["Closes {{ ref('a/b', 1) }}, {{ text }}", "fixes #2", "Closes a/b#1, fixes #·2"],
    ["{{ text }}", "Resolves https://x.example/a/b/issues/1", "R·esolves https://x.example/a/b/issues/1"],
  ])("%s with %s", (template, text, expected) => expect(body(template, { text })).toBe(expected));

  test.each(["@sam a/b", "a/b#1 a/b", "a/b\n/close", "<!channel>/b", "", "b"])("refuses the repository %j", (text) => {
    expect(() => body("{{ ref(text, 1) }}", { text })).toThrow("ref() takes a repository");
  });

  test("makes nothing else live, whatever is copied around it", () => {
    const text = fc.string({
      unit: fc.constantFrom("a/b", "c/d", "#", "1", "2", "@", " ", "/", "x", "fixes ", "\u200b"),
    });
    const property = fc.property(text, text, (before, after) => {
      const filled = body("{{ [1].map(n, data[0] + ref('a/b', n) + data[1]).join() }}", { data: [before, after] });
      for (const reference of filled.match(/[\w/]*#\d+\b/g) ?? []) expect(reference).toBe("a/b#1");
      expect(filled).not.toMatch(/(^| )(@\w|fixes +a\/b#1\b)/);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("is plain text in a chat message", () => {
    const template = compileTemplate("{{ [1].map(n, ref('a/b', n) + text).join() }}");
    expect(fillChat(template, scopeOf({ text: " <!here>" }))).toBe("a/b#1 &lt;!here&gt;");
  });
});

describe("fromJson", () => {
  test("keeps the digits of a large number, and passes over a byte order mark", () => {
    const text = '\ufeff{"id": 9007199254740993, "parts": [1, 2.5, null]}\r\n';
    expect(body("{{ fromJson(text).id + 1 }} {{ fromJson(text) }}", { text })).toBe(
      '9007199254740994 {"id":9007199254740993,"parts":[1,2.5,null]}',
    );
  });

  test.each([
    ["fromJson() got no JSON", "{a: 1}"],
    ["fromJson() got no JSON", ""],
    ["nested more than 100 levels", "[".repeat(100_000) + "]".repeat(100_000)],
    ["at most 2000000 characters", " ".repeat(2_000_001)],
  ])("%s", (message, text) => expect(() => evaluate("fromJson(text)", { text })).toThrow(message));
});
