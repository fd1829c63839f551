import { CST, Lexer } from "yaml";

/** The library takes up to a kilobyte for each part, and builds them all before anything can look at one. */
const MAX_PARTS = 200_000;
/** White space, and the lexer's own marks. */
const NO_PARTS = new Set(["space", "newline", "scalar", "doc-mode", "flow-error-end"]);

/** Why a text must not be given to the parser, or null. A part is a key, a value or a sign between them. */
export function whyYamlTooLarge(text: string): string | null {
  if (text.length <= MAX_PARTS) return null;
  let parts = 0;
  for (const token of new Lexer().lex(text)) {
    if (!NO_PARTS.has(CST.tokenType(token) ?? "") && ++parts > MAX_PARTS) {
      return `has more than ${MAX_PARTS} keys, values and signs`;
    }
  }
  return null;
}
