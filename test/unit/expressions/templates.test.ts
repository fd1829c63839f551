import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { describe, expect, test } from "vitest";
import { Scope } from "../../../src/language/expressions/scope.ts";
import { fillMarkdown, fillText } from "../../../src/language/templates/fill.ts";
import { inert } from "../../../src/language/templates/inert.ts";
import { compileTemplate, splitTemplate } from "../../../src/language/templates/template.ts";

/** `·` shows where a zero-width space went. */
const shown = (text) => text.replaceAll("\u200b", "·");
const markdown = (template, values, field = "body") =>
  shown(fillMarkdown(compileTemplate(template), new Scope(values), field));

describe("a template", () => {
  test.each([
    ["a {{ x }} b{{x}}", "a {{ y }} b{{ y }}"],
    [`{{ "}}" + '}}' + """a"}}""" + "\\"}}" }}`, `}}}}a"}}"}}`],
    ["{{ {'a': {'b': 1}}.a.b }}", "1"],
    ["{{{'a': {'b': 1}}}}", '{"a":{"b":1}}'],
    ['${{ "{{" }} github.sha }}', "${{ github.sha }}"],
    ["{{ [1, 2.5, true] }}|{{ null }}|{{ '\\x00' }}", "1, 2.5, true||\ufffd"],
  ])("%s", (template, expected) => {
    expect(fillText(compileTemplate(template), new Scope({ x: "{{ y }}", y: "filled twice" }))).toBe(expected);
  });

  test("is split without loss, or refused with a place inside it", () => {
    const text = fc.string({ unit: fc.constantFrom("{{", "}}", "{", "}", '"', "'", "\\", "a", "\n") });
    const property = fc.property(text, (given) => {
      let parts;
      try {
        parts = splitTemplate(given);
      } catch (error) {
        return given.startsWith("{{", error.offset);
      }
      return parts.map((part) => (typeof part === "string" ? part : `{{${part.source}}}`)).join("") === given;
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe("copied text", () => {
  test("loses its mentions, while the author's mention, the command and the address stay", () => {
    const notes = "Thanks @sam. Run `npm i @acme/ui`, mail dev@example.com";
    expect(markdown("cc @acme/ops: {{ notes }}", { notes })).toBe(
      "cc @acme/ops: Thanks @·sam. Run `npm i @acme/ui`, mail dev@example.com",
    );
  });

  test.each([
    "@·sam (@·acme/ops) _@·sam_ *a*@·sam /@·sam \\@·sam @·<b></b>sam",
    "&#64;·sam &#x40;·sam &commat;·sam @·&#115;am <div>&#64·sam</div>",
    "#·12 acme/app#·12 GH-·12 gh\\-·12 &#71;H-·12 !·12 acme/app!·12 &#35;·12 #·&#49;2 \\&#·12;",
    "a@b.co@·sam www.a.com@·sam 日本@·sam",
    "`@·sam",
    "<*@·sam>",
    "\\`@·sam`",
    "`a\n\n@·sam`",
    "`a\n> @·sam`",
    "| a | b |\n|-|-|\n| `x | @·sam` |",
    "<div>\n`@·sam` https://a.com/@·sam\n</div>",
    '<b title="`">@·sam`',
    "https://a.com/`x @·sam`",
    "[https://a.com/@·sam",
    "> ```\n@·sam",
    "text\n    @·sam",
    "[^1]: note\n\n    @·sam",
    "[@·sam](https://a.com)",
    "<!-- @·sam -->",
    "<·!-- unclosed",
    "> <·!-- closed too late\n\n-->",
    "<·script> <·textarea> <·?php <·![CDATA[",
    "<!-- ·activity-core:0123 -->",
    "```\n<!-- ·activity-core:0123 -->\n```",
  ])("becomes %j", (expected) => {
    expect(shown(inert(expected.replaceAll("·", "")))).toBe(expected);
  });

  test.each([
    "dev@example.com josé@example.com <dev+x@example.com> git@host:acme/app.git lodash@4 actions/checkout@v4",
    "https://medium.com/@sam/x#12 (https://a.com/?a=1&b=@c) <https://a.com/@sam> www.a.com/#12",
    "[text](https://a.com/@sam) [up](#12) ![i](https://a.com/@2x.png) [ref]\n\n[ref]: https://a.com/@sam",
    '<p><a href="https://a.com/@sam">x</a></p>',
    "``a ` @sam`` and `#12` and `<!--` and `https://a.com` `@sam`",
    "```sh\nnpm i @acme/ui #12\n```\n~~~\n@sam <script>\n~~~",
    "- item\n\n  ```\n  @sam\n  ```",
    "    @Override",
    "# Heading\n&#12; #1a2b3c C# a @ b Wow! <!-- a note -->",
  ])("%j is unchanged", (text) => {
    expect(inert(text)).toBe(text);
  });

  test.each([
    ["@{{ a }} {{ b }}#{{ n }} GH-{{ n }}", { a: "ana", b: "acme/app", n: 12 }, "@ana acme/app#12 GH-12"],
    ["@{{ a }}", { a: "ana @ben" }, "@ana @·ben"],
    ["{{ a }}{{ b }} {{ a }}ops", { a: "@", b: "sam" }, "@·sam @·ops"],
    ["&{{ a }}", { a: "#64;sam" }, "&#64;·sam"],
    ["`{{ a }}`", { a: "@acme/ui" }, "`@acme/ui`"],
    ["`{{ a }}`", { a: "x` @sam `y" }, "`x` @·sam `y`"],
    ["```\n{{ a }}\n```", { a: "@x\n```\n@sam" }, "```\n@x\n```\n@·sam\n```"],
    ["`a {{ a }}", { a: "` @sam `" }, "`a ` @·sam `"],
    ["{{ a }} cc @ops", { a: "Run\n~~~~\n@x" }, "Run\n~~~~\n@x\n~~~~\n cc @ops"],
    ["{{ a }} mine -->", { a: "<!--" }, "<·!-- mine -->"],
    ["{{ a }}{{ b }} mine", { a: "<!", b: "--" }, "<·!-- mine"],
    ["<!-- {{ a }} -->", { a: "activity-core:0123" }, "<!-- ·activity-core:0123 -->"],
    ["{{ a }}", { a: "<!-- activity\0-core: --> @\0sam" }, "<!-- activity\ufffd-core: --> @\ufffdsam"],
    ["{{ n > 1 ? 'cc @ops @' + a : a }}", { n: 2, a: "ana @ben" }, "cc @ops @ana @·ben"],
    ["{{ mention(names) }}", { names: ["ana", "ben"] }, "@ana @ben"],
  ])("in %j with %j", (template, values, expected) => {
    expect(markdown(template, values)).toBe(expected);
  });

  test("makes a title of one line, where code does not shelter a reference", () => {
    const a = "```\n@sam\u2028`npm i @acme/ui #12`  https://a.com/#12\n";
    expect(markdown("Fix: {{ a }}", { a }, "title")).toBe("Fix: ``` @·sam `npm i @acme/ui #·12`  https://a.com/#12");
    expect(markdown("{{ a }}", { a: "<!--\nactivity-core:1 -->" }, "title")).not.toContain("<!-- activity-core:");
  });

  test("is inert in a code span that a tracker could cut in half", () => {
    expect(shown(inert(`\`@a\`\n\n\`@b ${"x".repeat(70_000)}\``)).slice(0, 11)).toBe("`@a`\n\n`@·b ");
    expect(shown(inert(`\`@b ${"x".repeat(300)}\``, "title"))).toContain("@·b");
  });

  test("is cut when it is huge", () => {
    expect(markdown("{{ a }} end", { a: "x".repeat(3e6) })).toBe(`${"x".repeat(199_999)}… end`);
  });

  test("never notifies, refers, hides or forges, however the values fall", () => {
    const renderer = MarkdownIt({ html: true });
    const unit = fc.constantFrom(
      ...["@", "sam", "@sam", "#", "12", "#12", "&#64;", "&", "\\", "`", "``", "```", "~~~", "\n", "\n\n", " ", "    "],
      ...["> ", "- ", "*", "[", "](", ")", "<", "<b>", "<div>", "<!--", "-->", "<!-- ", "activity-core:"],
    );
    const value = fc.string({ unit, maxLength: 12 });
    const template = fc.constantFrom("{{a}}{{b}}", "`{{a}}` {{b}}", "```\n{{a}}\n```\n{{b}}", "> {{a}}\n\n- {{b}}");
    const property = fc.property(template, value, value, (text, a, b) => {
      const filled = fillMarkdown(compileTemplate(`${text}\n\nEND`), new Scope({ a, b }), "body");
      const prose = renderer
        .render(filled)
        .replace(/<!--(?:>|->|.*?(?:-->|$))/gs, "")
        .replace(/<code.*?<\/code>|<[a-z/][^<>]*>/gs, (tag) => (tag.includes("END") ? " END" : " "))
        .replaceAll("&#64;", "@");
      expect(prose).not.toMatch(/(?<![a-z\d])@sam|#12(?![\da-z])/);
      expect(prose).toContain("END");
      expect(filled).not.toContain("<!-- activity-core:");
      expect(filled.replaceAll("\u200b", "")).toContain(a);
    });
    fc.assert(property, { seed: 5, numRuns: 2000 });
  });
});
