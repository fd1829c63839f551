import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import matter from "gray-matter";
import { describe, expect, it } from "vitest";
import { readJsonFile } from "../../../src/language/events/delivery-file.ts";
import { fence, folderWith, markdown, parse } from "../../support/definitions.ts";

const PUSH = "trigger: { type: event, event_type: gitea.push }";
const RULE = "id: a\ntask:\n  title: Hello";
const header = markdown(PUSH);
const clean = markdown(PUSH, fence("rule", RULE));
const prefixed = (prefix, text) => text.replace(/^(?=.)/gm, prefix);
const withTask = (lines) => markdown(PUSH, fence("rule", `id: a\ntask:\n${prefixed("  ", lines)}`));

describe("a file as an editor saves it", () => {
  const text = markdown(
    "id: weekly\ntrigger:\n  type: cron\n  cron: 0 9 * * 1",
    "Grüße\n",
    fence(
      "rule",
      "id: a\ntask:\n  repo: acme/app\n  title: Grüße 🚀\n  body: |\n    one\n    two\n  labels:\n    - ci",
    ),
  );
  const crlf = text.replaceAll("\n", "\r\n");

  it.each([
    ["a BOM", `\ufeff${text}`],
    ["CRLF", crlf],
    ["a BOM and CRLF", `\ufeff${crlf}`],
    ["CR alone", text.replaceAll("\n", "\r")],
    ["UTF-16 LE", Buffer.from(`\ufeff${crlf}`, "utf16le")],
    ["UTF-16 BE", Buffer.from(`\ufeff${crlf}`, "utf16le").swap16()],
    ["other tools' delimiters", text.replace("---\n", "--- yaml\n").replace("\n---\n", "\n...\n")],
    ["longer lines of dashes", text.replace(/^---$/gm, "-----")],
    ["no last line break", text.trimEnd()],
    ["spaces after the dashes and fences", text.replace(/^(---|```\w*)$/gm, "$1  ")],
  ])("gives the same definition with %s", (_, content) => {
    expect(parse(content).problems).toEqual([]);
    expect(parse(content).definition).toEqual(parse(text).definition);
    expect(parse(content).definition.rules[0].steps[0].with).toMatchObject({ body: "one\ntwo\n", labels: ["ci"] });
  });

  it.each([
    ["Latin-1", Buffer.from(text, "latin1"), 7, "save the file as UTF-8"],
    ["UTF-16 without a mark", Buffer.from(text, "utf16le"), 1, "NUL"],
    ["nothing", " \n", 1, "empty"],
    ["more than 1 MiB", text + "x".repeat(2 ** 20), 1, "larger than 1 MiB"],
    ["no frontmatter", "\n# Notes\n", 2, "README.md"],
    ["TOML frontmatter", "+++\nid = 1\n+++\n", 1, "YAML alone"],
    ["unclosed frontmatter", "---\nid: a\n", 1, "never closed"],
    ["a closing line that goes on", "---\nid: a\n---js\n", 1, "never closed"],
    ["a sea of blank lines", `---\nid: a${"\n".repeat(900_000)}---\n`, 1, "line breaks in a row"],
    ["a key twice, after a BOM and blank lines", `\ufeff\r\n\r\n${crlf.replace("\n", "\nid: a\r\n")}`, 5, "in line 4"],
  ])("names the cause with %s", (_, content, line, cause) => {
    expect(parse(content).problems).toMatchObject([{ line, message: expect.stringContaining(cause) }]);
  });

  it("leaves nothing in gray-matter's cache, which has no bound", () => {
    parse(text);
    expect(matter.cache).toEqual({});
  });

  it("never runs frontmatter that is code", () => {
    const { problems } = parse("---js\n{ id: (globalThis.ran = true) }\n---\n");
    expect(problems).toMatchObject([{ line: 1, message: expect.stringContaining("YAML alone") }]);
    expect(globalThis.ran).toBeUndefined();
  });
});

describe("fences", () => {
  const example = fence("rule", "id: example\ntask: { title: Example }");

  it.each([
    ["tildes", `${header}~~~rule\n${RULE}\n~~~\n`],
    ["a capital letter", header + fence("Rule", RULE)],
    ["a space and more words", header + fence(' rule title="first"', RULE)],
    ["a list item", `${header}1. First:\n\n${prefixed("   ", fence("rule", RULE))}`],
    ["blank lines before the frontmatter", `\n\n${clean}`],
    ["an example in a longer fence", `${clean}\`\`\`\`markdown\n${example}\`\`\`\`\n`],
    ["an example in tildes", `${clean}~~~\n${example}~~~\n`],
    ["an example in a comment", `${clean}<!-- not yet\n\n${example}\n-->\n`],
    [
      "fences of other languages",
      clean + ["text", "ruby", "rust", "yaml", "ts", ""].map((name) => fence(name, "x")).join(""),
    ],
  ])("runs just the rule with %s", (_, content) => {
    const { problems, definition } = parse(content);
    expect(problems).toEqual([]);
    expect(definition.rules).toMatchObject([{ id: "a", steps: [{ with: { title: "Hello" } }] }]);
  });

  it.each([
    ["rules", fence("rules", RULE), 9, "did you mean ```rule"],
    ["rlue", fence("rlue", RULE), 9, "did you mean ```rule"],
    ["yaml rule", fence("yaml rule", RULE), 9, "did you mean ```rule"],
    ["tests", fence("tests", "name: a"), 9, "did you mean ```test"],
    ["instructions", fence("instructions", "id: b"), 9, "did you mean ```instruction"],
    ["an unclosed fence", `\`\`\`rule\n${RULE}\n`, 9, "never closed"],
    ["an unclosed fence before the next", `\`\`\`rule\n${RULE}\n${example}`, 9, "still open"],
    ["an unclosed fence of another language", `\`\`\`sh\nls\n${example}`, 9, "takes in the rule fence of line 11"],
    ["an indented fence", `\n${prefixed("    ", example)}`, 10, "unindent"],
    ["an indented fence after text", `Text\n${prefixed("\t", example)}`, 10, "unindent"],
    ["a quoted fence", prefixed("> ", example), 9, "block quote"],
    ["two backticks", `\`\`rule\n${RULE}\n\`\`\n`, 9, "three backticks"],
    ["a fence right under HTML", `<details>\n${example}</details>\n`, 10, "blank line"],
    ["an unclosed comment", `<!-- old\n${example}`, 10, "-->"],
    ["a comment that starts inside a line", `Not yet <!--\n${example}-->\n`, 9, "a line of its own"],
    ["deep nesting", `${">".repeat(5000)} deep\n`, 9, "nested"],
  ])("reports %s", (_, added, line, cause) => {
    const { problems, definition } = parse(clean + added);
    expect(problems).toMatchObject([{ line, severity: "error", message: expect.stringContaining(cause) }]);
    expect(definition).toBeNull();
  });

  it("keeps the prose without the fences that run", () => {
    expect(parse(`${header}Before.\n\n${fence("rule", RULE)}\nAfter.\n`).definition.prose).toBe("Before.\n\nAfter.");
  });
});

describe("YAML", () => {
  it.each([
    ["title: 1.10", { title: "1.10" }],
    ["title: 007", { title: "007" }],
    ["title: True", { title: "True" }],
    ["title: 12345678901234567890", { title: "12345678901234567890" }],
    ["title: 2027-01-04", { title: "2027-01-04" }],
    ["title: a\nlabels: bug", { labels: ["bug"] }],
    ["title: a\nlabels: [1.0, no]", { labels: ["1.0", "no"] }],
    ["title: a\nlabels:", { title: "a" }],
    ["title: a\ntracker: GitHub", { tracker: "github" }],
    ["title: a\nkey: k\non_repeat: Replace\ncarry_over: yes", { on_repeat: "replace", carry_over: true }],
    ["title: C# and F# # languages", { title: "C# and F#" }],
    ["title: “One” and “two”", { title: "“One” and “two”" }],
    ["title: &t Hello\nbody: *t", { body: "Hello" }],
  ])("reads %j", (lines, input) => {
    const { problems, definition } = parse(withTask(lines));
    expect(problems).toEqual([]);
    expect(definition.rules[0].steps[0].with).toMatchObject(input);
  });

  const bomb = ["a: &a [x, x, x, x, x, x, x, x, x]"];
  for (const [before, name] of ["ab", "bc", "cd", "de", "ef"]) {
    bomb.push(`${name}: &${name} [${Array(9).fill(`*${before}`).join(", ")}]`);
  }

  it.each([
    ["title: Fix #{{ event.commits_count }}", 7, /as a comment.*in quotes/],
    ["title: Fix #12", 7, /as a comment.*in quotes/],
    ["title: Ask in #ops", 7, /as a comment.*in quotes/],
    ["title: {{ event.branch }}", 7, /starts with \{\{.*in quotes/],
    ["title: {{ event.branch }} broke", 7, /starts with \{\{.*in quotes/],
    ["title: a\nlabels: [{{ event.branch }}]", 8, /in quotes/],
    ["title: !important", 7, /starts with !.*in quotes/],
    ["title: ! important", 7, /starts with !.*in quotes/],
    ["title: *bold*", 7, /starts with \*.*in quotes/],
    ["title: &more to do", 7, /starts with &.*in quotes/],
    ["title: @ana look", 7, /starts with @.*in quotes/],
    ["title: [CI] broke", 7, /starts with \[.*in quotes/],
    ["title: Fix: the build", 7, /colon.*in quotes/],
    ['title: "One" and more', 7, /after its closing quote/],
    ['title: "C:\\dir"', 7, /single quotes/],
    ["title:Hello\nbody: a", 7, /space after its colon/],
    ["title: “Hello”", 7, /curly quotes/],
    ["title: a\n\u00a0\u00a0body: b", 8, /no-break space/],
    ["title: a\nlabels:\n\t- ci", 9, /tabs/],
    ["title: a\ntitle: b", 8, /twice, here and in line 7/],
    ['title: "a\\0b"', 7, /NUL/],
    ['title: "\\ud800"', 7, /half a character/],
    ["title: a\nlabels: bug, ci", 8, /write \[bug, ci\]/],
    ["title: &a [*a]", 7, /inside the value/],
    [bomb.join("\n"), 5, /aliases/],
    [`title: ${"[".repeat(40)}${"]".repeat(40)}`, 7, /nested/],
    [`title: ${"[".repeat(20_000)}`, 7, /nested|not valid YAML/],
  ])("gives the cure for case %#", (lines, line, cure) => {
    expect(parse(withTask(lines)).problems).toMatchObject([{ line, message: expect.stringMatching(cure) }]);
  });
});

it("never crashes on a mutated file, and keeps each problem inside it", () => {
  const samples = [
    "activity-definitions/onboarding.md",
    "examples/campaign.md",
    "examples/broken-main.md",
    "examples/weekly-review.md",
  ].map((file) => readFileSync(file, "utf8"));
  const pieces = [
    "",
    "\n",
    "```",
    "```rule\n",
    "---\n",
    "{{",
    "}}",
    ": ",
    "- ",
    "\t",
    "  ",
    '"',
    "'",
    "#",
    "*a",
    "&a ",
  ];
  const words = ["null", "[]", "{}", "1", "true", "__proto__", "constructor", "<!--", "\r", "\0", "[[a]]", "{ a: 1 }"];
  const edit = fc.record({
    line: fc.nat(200),
    cut: fc.oneof(fc.nat(3), fc.nat(80)),
    put: fc.oneof(fc.constantFrom(...pieces, ...words), fc.string({ unit: "grapheme", maxLength: 4 })),
    kind: fc.constantFrom("characters", "value", "key", "line"),
  });
  const apply = (text, { line, cut, put, kind }) => {
    const lines = text.split("\n");
    const index = line % lines.length;
    const old = lines[index];
    lines[index] = {
      characters: old.slice(0, cut) + put + old.slice(cut + 1),
      value: old.replace(/:.*/, () => `: ${put}`),
      key: old.replace(/\w+/, () => put),
      line: put,
    }[kind];
    return lines.join("\n");
  };
  fc.assert(
    fc.property(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }), (sample, edits) => {
      const text = edits.reduce(apply, sample);
      const { problems, definition } = parse(text);
      // A write outside `governance.repos` is an error too, but it is the run that refuses it.
      const faults = problems.filter(
        ({ message }) => !message.includes('is outside the definition\'s "governance.repos"'),
      );
      expect(definition === null).toBe(faults.some(({ severity }) => severity === "error"));
      for (const { line, message } of problems) {
        expect(line).toBeGreaterThanOrEqual(1);
        expect(line).toBeLessThanOrEqual(text.replace(/[\r\n]$/, "").split(/\r\n?|\n/).length);
        expect(message).not.toBe("");
      }
    }),
    { seed: 2027, numRuns: Number(process.env.PROPERTY_RUNS ?? 600) },
  );
});

it.each([
  ["Latin-1", Buffer.from('{"name": "Zoë"}', "latin1"), "save the file as UTF-8"],
  ["a comma too many", '{\n  "name": "Zoë",\n}', "in line 3"],
])("a delivery file with %s is refused with the cause", (_, content, cause) => {
  expect(() => readJsonFile(join(folderWith({ "a.json": content }), "a.json"))).toThrow(cause);
});

it("names a Markdown fence that was pasted into YAML", () => {
  const [problem] = parse(markdown(fence("yaml", PUSH))).problems;
  expect(problem.message).toContain("a Markdown fence");
});
