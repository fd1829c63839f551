import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, it } from "vitest";
import { modelBody, modelTitle } from "../../../src/language/instructions/model-text.ts";

const NOTE = "_Written by a language model, for the instruction `read`. It may be wrong._";
const shown = (text) => modelBody(text, "read").replace(`\n\n${NOTE}`, "").replaceAll("\u200b", "·");

it.each([
  ["@ana, see #12 and acme/app#3", "@·ana, see #·12 and acme/app#·3"],
  ["![x](https://example.com/a.png)", "![x]·(https://example.com/a.png)"],
  ["<img src=x> <details>y</details>", "<·img src=x> <·details>y<·/details>"],
  ["<!-- hidden -->", "<·!-- hidden -->"],
  ["[//]: # (hidden)", "[//]·: # (hidden)"],
  ["&#x202e;a &rlm;", "&#·x202e;a &·rlm;"],
  ["a\u202eb\u{e0041}\u200d\u00adc\u001b", "abc"],
  ["https://forge.example/acme/app/issues/1", "h·ttps://forge.example/acme/app/issues/1"],
  ["https://forge.example/acme/app/%69ssues/1", "h·ttps://forge.example/acme/app/%69ssues/1"],
  ["```js hidden words\na\n```", "```\na\n```"],
  ["```mermaid\na", "```\na\n```"],
  ["`a\n<div>b`", "`a\n<·div>b`"],
])("defuses %j", (text, expected) => {
  expect(shown(text)).toBe(expected);
});

it.each([
  "Use `List<String>` and `a[0](x)`, as in https://example.com/guide?a=1",
  "```java\n@Override List<String> a; // #12\n```",
  "- [ ] 1 < 2 & 3, by 👩‍💻 ❤️‍🔥 می‌خواهم",
])("leaves %j as it is", (text) => {
  expect(shown(text)).toBe(text);
});

it("makes a title one short, inert line", () => {
  expect(modelTitle(" Ask\n@ana about\u202e #1 ")).toBe("Ask @\u200bana about #\u200b1");
  expect(modelTitle("x".repeat(1000))).toHaveLength(200);
});

it("cuts a long body, and keeps its note", () => {
  expect(modelBody("x".repeat(1_000_000), "notes")).toMatch(/^x{29999}…\n\n_Written by a language model/);
});

it("renders no HTML, image or link, and always shows the note", () => {
  const parts = ["`", "```", "~~~", "\n", "\n\n", "    ", "> ", "- ", "|", "\\", "<div>", "<!--", "-->", "<a href=x>"];
  const more = [
    "![a]",
    "[a]",
    "(x)",
    ": x",
    "<https://example.com>",
    "<1@example.com>",
    "a",
    " ",
    "\u200b",
    "<",
    "img src=x>",
  ];
  const markdown = MarkdownIt({ html: true });
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...parts, ...more), { maxLength: 14, size: "max" }), (pieces) => {
      const html = markdown.render(modelBody(pieces.join(""), "read"));
      expect(html).not.toMatch(/<(?:a|img|div|!--)/);
      expect(html).toMatch(/<p><em>Written by a language model.*<\/p>\n$/);
    }),
    { seed: 6, numRuns: 2000 },
  );
});
