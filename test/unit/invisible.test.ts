import { expect, test } from "vitest";
import { spellInvisible } from "../../src/common/invisible.ts";

test.each([
  ["a\u200bb\u202ec", "a⟨U+200B⟩b⟨U+202E⟩c"],
  ["tag\u{e0041}", "tag⟨U+E0041⟩"],
  ["over\rwritten\u001b\u2028", "over⟨U+000D⟩written⟨U+001B⟩⟨U+2028⟩"],
  ["a\u200db", "a⟨U+200D⟩b"],
])("%j is spelled out", (text, shown) => {
  expect(spellInvisible(text)).toBe(shown);
});

test.each(["tab\tand\r\nlines\n", "👩\u200d💻 ❤\ufe0f", "می\u200cروم"])("%j is left as it is", (text) => {
  expect(spellInvisible(text)).toBe(text);
});
