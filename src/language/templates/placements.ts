/** Finds what Markdown makes of given places in a text, by putting a unique word at each and seeing where it lands. */
import markdownIt, { type Env, type Token } from "markdown-it";
import { digest } from "../../common/json.ts";

export type MarkdownPlacement =
  | "code"
  /** The address of a link or an image. */
  | "address"
  /** An HTML comment that ends in the same block. */
  | "comment"
  /** Running text in which a bare URL becomes a link. */
  | "prose";

export const markdownParser = markdownIt({ html: true });

/** The backticks or tildes of a fence that is still open at the end of the text, and would take in what follows. */
export function openFence(text: string): string | null {
  if (!/```|~~~/.test(text)) return null;
  const last = markdownParser.parse(`${text}\n\nmore`, {}).at(-1);
  return last?.type === "fence" ? last.markup : null;
}

type Note = (content: string, placement: MarkdownPlacement) => void;

interface Options {
  /** The text is one line, with no blocks. */
  inline: boolean;
  /** The start of the text that is sure to be kept, when a tracker may cut off the rest. */
  uncut: string | null;
}

/** A place has no placement when it is none of these, or when the forges' parsers may disagree with ours about it. */
export function placementsOf(
  text: string,
  marked: (probe: (index: number) => string) => string,
  { inline, uncut }: Options,
): (MarkdownPlacement | undefined)[] {
  // The text cannot hold its own digest, so it cannot imitate a probe.
  const tag = `p${digest(text).slice(0, 12)}n`;
  const probes = new RegExp(`${tag}(\\d+)e`, "g");
  const placements: MarkdownPlacement[] = [];
  const note: Note = (content, placement) => {
    for (const [, index] of content.matchAll(probes)) placements[Number(index)] ??= placement;
  };

  const source = marked((index) => `${tag}${index}e`);
  const found: Env = {};
  const tokens = inline ? markdownParser.parseInline(source, found) : markdownParser.parse(source, found);
  const lastWholeLine = uncut === null ? Number.POSITIVE_INFINITY : uncut.split(/\r\n?|\n/).length - 1;
  // In a footnote or a definition list, which this parser does not know, an indented line is no code.
  const hasExtensions = /\[\^|^[ >]*:[ \t]/m.test(text);

  for (const token of tokens) {
    const isWhole = (token.map?.[1] ?? Number.MAX_VALUE) <= lastWholeLine;
    if (token.type === "fence" || (token.type === "code_block" && !hasExtensions)) note(token.content, "code");
    else if (token.type === "html_block" && isWhole) noteHtml(token.content, note);
    else if (token.type === "inline" && isWhole && !/`{80}/.test(token.content)) noteInline(token.children ?? [], note);
  }
  if (!hasExtensions) for (const { href } of Object.values(found.references ?? {})) note(href, "address");
  return placements;
}

function noteHtml(html: string, note: Note): void {
  for (const [element] of html.matchAll(/<(?:a|img)\s[^<>]*>/gi)) note(element, "address");
  note(html.slice(0, Math.max(0, html.lastIndexOf("-->"))), "comment");
}

function noteInline(tokens: Token[], note: Note): void {
  let inBrackets = false;
  let inUrl = false;
  for (const token of tokens) {
    if (token.type === "text") {
      // GitHub links no bare URL after a `[` that is still open.
      for (const part of token.content.split(/(?=[[\]])/)) {
        if (/^[[\]]/.test(part)) inBrackets = part.startsWith("[");
        if (!inBrackets) note(part, "prose");
      }
      const words = token.content.split(/[ \t]/);
      inUrl = /:\/\/|www\./i.test(words.at(-1) ?? "") || (inUrl && words.length === 1);
    } else if (token.type === "code_inline") {
      // A bare URL runs on through a backtick, and then the forge pairs the remaining backticks differently.
      if (inUrl) return;
      note(token.content, "code");
    } else if (token.type === "html_inline") {
      noteHtml(token.content, note);
    } else if (token.type === "link_open" || token.type === "image") {
      if (inUrl) return;
      const address = String(token.attrGet("href") ?? token.attrGet("src"));
      // `<*@sam>` passes for an e-mail address, and yet is shown as text.
      if (!address.startsWith("mailto:")) note(address, "address");
    } else if (/^(link_close|\w+break)$/.test(token.type)) {
      inUrl = false;
    }
  }
}
