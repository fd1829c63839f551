import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ownPath, requireOwnOrigin } from "../../../src/console/guards.ts";
import { html } from "../../../src/console/view/html.ts";
import { outsideLink } from "../../../src/console/view/links.ts";
import { message, relativeTime } from "../../../src/console/view/parts.ts";
import { prose } from "../../../src/console/view/prose.ts";

describe("html", () => {
  test("any value stays text, and reads as it was", () => {
    fc.assert(
      fc.property(fc.string(), (text) => {
        const { markup } = html`${[text]}`;
        expect(markup).not.toMatch(/[<>"']/);
        expect(markup.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(text);
      }),
      { seed: 1 },
    );
  });

  test("nests, and leaves out what is absent", () => {
    expect(html`<p>${[html`<b>${0}</b>`, null, false, undefined]}</p>`.markup).toBe("<p><b>0</b></p>");
  });

  test.each(["javascript:alert(1)", " JavaScript:alert(1)//http://a", "data:text/html,x", "//a.example", "/runs"])(
    "%s is no link",
    (url) => expect(outsideLink(url, "label")).toBe("label"),
  );
});

describe("a message", () => {
  const commandsIn = (text: string) => [...message(text).markup.matchAll(/<code>(.*?)<\/code>/g)].map((one) => one[1]);

  test.each([
    'The title is "`a` and \\"`b`\\"". Run `sync`.',
    "The title is '`a`'. Run `sync`.",
    'The title is "`a` and so o… Run `sync`.',
    'Nothing is called 5" disk. Run `sync`.',
    'Nothing is called "disk. Run `sync`.',
    'A " is not closed. Run `sync` for "a `b`".',
    "It's gone. Run `sync`, and it's back.",
  ])("%s has one command", (text) => expect(commandsIn(text)).toEqual(["sync"]));

  test("shows its own times as the page does, and quoted ones as they are", () => {
    const at = "2027-01-05T21:31:49.165Z";
    const { markup } = message(`It waits until ${at}, for "due ${at}".`);
    expect(markup.replace(/<.*?>/g, "")).toBe(`It waits until 2027-01-05 21:31:49 UTC, for &#34;due ${at}&#34;.`);
  });
});

test("a wait of two hours that has just begun ends in 2 hours", () => {
  expect(relativeTime(new Date(Date.now() + 119 * 60_000).toISOString()).markup).toContain(">in 2 hours<");
});

describe("prose", () => {
  test("renders Markdown below the page's own headings", () => {
    const { markup } = prose("# Why\n\n**Read** [this](https://docs.example/a).\n\n| a |\n|--:|\n| 1 |");
    expect(markup).toContain("<h3>Why</h3>");
    expect(markup).toContain('<strong>Read</strong> <a href="https://docs.example/a">this</a>');
    expect(markup).toContain("<td>1</td>");
  });

  test.each([
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "![<b>chart</b>](https://images.example/a.png)",
    "[a](javascript:alert(1))",
    "[a](data:image/png;base64,AAAA)",
    "[a]\n\n[a]: JAVASCRIPT&colon;alert(1)",
    "[a](../sign-out)",
    "[a](//other.example)",
  ])("%s loads and links nothing", (text) => {
    expect(prose(text).markup).not.toMatch(/<(script|img|b)\b|<a /);
  });
});

describe("the way back", () => {
  test("keeps a path and its query", () => {
    expect(ownPath("/ops/", "runs?status=failed")).toBe("/ops/runs?status=failed");
  });

  test("never leaves the console", () => {
    const pieces = fc.constantFrom(
      "/",
      "\\",
      ".",
      "..",
      "\t",
      "\n",
      "%2e",
      "%2f",
      "@",
      ":",
      "http:",
      "console",
      "a.example",
    );
    fc.assert(
      fc.property(fc.constantFrom("/", "/ops/"), fc.array(pieces, { maxLength: 7 }), (base, parts) => {
        const reached = new URL(ownPath(base, parts.join("")), "https://here.example/sign-in");
        expect(reached.href.startsWith(`https://here.example${base}`)).toBe(true);
      }),
      { seed: 1, numRuns: 3000, examples: [["/", ["/", ".", "/", "/", "a.example"]]] },
    );
  });
});

describe("the origin of a post", () => {
  const check = (headers) => () => requireOwnOrigin({ host: "node:8080", ...headers }, "https://here.example/ops");

  test.each([{ "sec-fetch-site": "same-origin" }, { origin: "https://here.example" }, { origin: "http://node:8080" }])(
    "%o is ours",
    (headers) => expect(check(headers)).not.toThrow(),
  );

  test.each([
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site" },
    { origin: "http://node:3000" },
    { origin: "http://here.example" },
    { origin: "null" },
  ])("%o is refused", (headers) => expect(check(headers)).toThrow("another site"));
});
