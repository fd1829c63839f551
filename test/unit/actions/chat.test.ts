import fc from "fast-check";
import { expect, it } from "vitest";
import { joinChat } from "../../../src/language/templates/chat.ts";

/** Every second text is copied. */
const chat = (...texts: string[]) => joinChat(texts.map((text, index) => ({ text, authored: index % 2 === 0 })));

it.each([
  [["<!here> ", "<!channel> & <@U1>"], "<!here> &lt;!channel&gt; &amp; &lt;@\u200bU1&gt;"],
  [["", "<https://a.example|the bank>"], "&lt;https://a.example|the bank&gt;"],
  [["", "@all [the bank](https://a.example)"], "@\u200ball [the bank]\u200b(https://a.example)"],
  [["<", "https://a.example/|x", "|", "a|b", ">"], "<https://a.example/%7Cx|a|b>"],
  [["<", "!channel", "|see>"], "<\u200b!channel|see>"],
  [["<@", "U123", "> ", "dev@example.com [1] v@2"], "<@U123> dev@example.com [1] v@2"],
])("joins %j", (texts, expected) => {
  expect(chat(...texts)).toBe(expected);
});

it("lets no two copied texts make a ping or a link between them", () => {
  const copied = fc.string({ unit: fc.constantFrom("<", ">", "!", "@", "channel", "[", "]", "(", " ", "a") });
  const property = fc.property(copied, copied, (first, second) => {
    expect(chat("", first, "", second)).not.toMatch(/[<>]|\]\(|(^|\W)@\w/);
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});
