import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { backtestAsMarkdown } from "../../../src/cli/handlers/backtest/markdown.ts";
import { addToTally, emptyTally } from "../../../src/operations/history/tally.ts";

const at = "2026-03-01T10:00:00.000Z";

/** A definition's result with `text` wherever a file or an event can put some. */
function resultWith(text: string, { id = "triage", times = 1, differs = true, isPublic = true } = {}) {
  const tally = emptyTally();
  const moment = { at, event_id: text, rule: isPublic ? text : "open", public: isPublic };
  for (let number = 1; number <= times; number++) {
    addToTally(tally, { ...moment, kind: "opened", repo: text, title: text, key: text }, "UTC");
    addToTally(tally, { ...moment, kind: "errors", reason: text + number }, "UTC");
    addToTally(
      tally,
      { ...moment, kind: "other_steps", step: { rule: text, action: text, repo: text, number } },
      "UTC",
    );
  }
  const changes = differs ? tally.issues : emptyTally().issues;
  const synced = { ...tally, definition: id, only_draft: changes, only_synced: changes };
  return { ...tally, definition: id, events: { tried: times, echoes: 0, pruned: 0 }, synced, notes: [text] };
}

const commentOn = (definitions, problems = []) => backtestAsMarkdown({ since: at, until: at, problems, definitions });

test("whatever files and events say, only the insides of the comment's code fences differ", () => {
  const parser = new MarkdownIt({ html: true, linkify: true });
  const commentWith = (text: string) =>
    commentOn([resultWith(text)], [{ file: text, line: 1, severity: "error", message: text }]);
  const outline = (comment: string) =>
    parser.parse(comment, {}).map(({ type, content }) => type === "fence" || content);
  const pieces = [
    "\n",
    "\n\n",
    "`",
    "```",
    "~~~",
    "@admin",
    "#1",
    "[a](http://a.example)",
    "</details>",
    "<!--",
    "|",
    " ",
  ];
  const plain = outline(commentWith("plain"));
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces), minLength: 1 }), (text) => {
      const comment = commentWith(text);
      expect(outline(comment)).toEqual(plain);
      expect(comment.slice(1)).not.toMatch(/@admin|<!--/);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("a comment fits a forge's limit, says what it leaves out, and keeps the definitions that act differently", () => {
  const long = "@a".repeat(2000);
  const same = Array.from({ length: 40 }, (_, index) =>
    resultWith(long, { id: `same${index}`, times: 30, differs: false }),
  );
  const problems = Array.from({ length: 500 }, () => ({ file: "a.md", line: 1, severity: "warning", message: long }));
  const comment = commentOn([...same, resultWith(long, { id: "changed", times: 200 })], problems);
  expect(comment.length).toBeLessThanOrEqual(60_000);
  expect(comment).toContain("### `changed`");
  expect(comment).toMatch(/Left out for lack of room: \d+ definitions/);
});

test("what is not known to be public is counted, and shown only on request", () => {
  const result = { ...resultWith("secret", { times: 2, isPublic: false }), notes: [] };
  const definitions = [result, { ...result, synced: null }];
  const comment = commentOn(definitions);
  expect(comment).not.toContain("secret");
  for (const text of ["this change: 2**", "Issues: 2**", "open fails 1 time", "2 not shown", "--show-private"]) {
    expect(comment).toContain(text);
  }
  const whole = backtestAsMarkdown({ since: at, until: at, problems: [], definitions }, true);
  expect(whole).toMatch(/opened +secret +secret +secret/);
  expect(whole).not.toContain("not shown");

  addToTally(result, { at, event_id: "e", public: true, kind: "opened", rule: "r", repo: "a/b", title: "Open" }, "UTC");
  const mixed = commentOn([result]);
  expect(mixed).toMatch(/opened +a\/b +Open +e\n… and 2 more/);
  expect(mixed).not.toContain("secret");
});
