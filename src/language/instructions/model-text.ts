/**
 * A model's text, made safe to post: beyond what holds for all copied text, it loads nothing and hides nothing, so
 * that the person who approves it and the people who read it see the same.
 */
import type { Env } from "markdown-it";
import { INVISIBLE } from "../../common/invisible.ts";
import { shorten } from "../expressions/error.ts";
import { BREAK, inert } from "../templates/inert.ts";
import { markdownParser, openFence, placementsOf } from "../templates/placements.ts";

const MAX_TITLE = 200;
/** With every break that it can need, this still fits each tracker, so the closing note is never cut off. */
const MAX_BODY = 30_000;

/** A forge takes a link to an issue for a reference to it, also when its path is written with escapes. */
const ISSUE_LINK = /(?:h(?=ttps?:\/\/)|w(?=ww\.))(?=[^\s?]{0,400}?(?:\/(?:issues?|pulls?|discussions)\/|[%&\\]))/gi;
/** HTML, the address of a link or an image, a link definition, and an entity. */
const MARKUP = new RegExp(String.raw`<(?=[^ \n])|\](?=[(:])|&#?(?=\w+;)|${ISSUE_LINK.source}`, "gi");
/** What follows the language of a fence is not shown, and these languages are drawn and not printed. */
const FENCE_INFO = /^([ \t>*+\d.)-]{0,40}(?:`{3,}(?!`)|~{3,}(?!~)))([^`\n]+)$/gm;
const PLAIN_LANGUAGE = /^(?!mermaid|math|geojson|topojson|stl)[\w+#-]{0,20}$/i;

function visible(text: string): string {
  return text.replace(/\r\n?|[\u2028\u2029]/g, "\n").replace(INVISIBLE, "");
}

export function modelTitle(text: string): string {
  const line = shorten(visible(text).replace(/\s+/g, " ").trim(), MAX_TITLE);
  return inert(line.replace(ISSUE_LINK, `$&${BREAK}`), "title");
}

export function modelBody(text: string, instruction: string): string {
  const plain = shorten(visible(text).trim(), MAX_BODY).replace(FENCE_INFO, (line, fence, info) =>
    PLAIN_LANGUAGE.test(info.trim()) ? line : fence,
  );
  const safe = inert(withoutMarkup(plain));
  const fence = openFence(safe);
  const note = `_Written by a language model, for the instruction \`${instruction}\`. It may be wrong._`;
  return [fence ? `${safe}\n${fence}` : safe, note].filter(Boolean).join("\n\n");
}

/** Code stays as it is, so that it can be copied, unless that would leave any markup standing. */
function withoutMarkup(text: string): string {
  const marked = (mark: (index: number) => string): string => {
    let index = 0;
    return text.replace(MARKUP, (found) => found + mark(index++));
  };
  const placements = placementsOf(text, marked, { inline: false, uncut: null });
  const sparing = marked((index) => (placements[index] === "code" ? "" : BREAK));
  return hasMarkup(sparing) ? marked(() => BREAK) : sparing;
}

function hasMarkup(text: string): boolean {
  const found: Env = {};
  const tokens = markdownParser.parse(text, found).flatMap((token) => token.children ?? token);
  return "references" in found || tokens.some(({ type }) => /^(html_|image|link_)/.test(type));
}
