/** A Markdown file taken apart into frontmatter, the fences that run, and prose. */
import { ParseError, type Problem } from "../problem.ts";
import { type Fence, findFences } from "./fences.ts";
import { readLines } from "./text.ts";
import type { Block } from "./yaml.ts";

export interface MarkdownDocument {
  frontmatter: Block;
  fences: Fence[];
  /** The Markdown without the frontmatter and those fences. */
  prose: string;
  /** Fences that look as if they were meant to run, and would not. */
  problems: Problem[];
}

/** `kinds` are the fences that run, such as `rule`. Throws a ParseError when there is no YAML frontmatter to read. */
export function readDocument(file: string, bytes: Uint8Array, kinds: readonly string[]): MarkdownDocument {
  const lines = readLines(file, bytes);
  const { opening, closing } = findFrontmatter(file, lines);
  const frontmatter = { file, line: opening + 2, indent: 0, text: `${lines.slice(opening + 1, closing).join("\n")}\n` };

  // Blank lines stand in for the frontmatter, so that lines keep their numbers.
  const body = lines.fill("", 0, closing + 1);
  const { fences, problems } = findFences(file, body, kinds);
  for (const fence of fences) body.fill("", fence.line - 2, fence.lastLine);
  const prose = body
    .map((line) => (line.trim() ? line : ""))
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
  return { frontmatter, fences, prose, problems };
}

function findFrontmatter(file: string, lines: string[]): { opening: number; closing: number } {
  const opening = lines.findIndex((line) => line.trim() !== "");
  const first = lines[opening]?.trim();
  if (first === undefined) {
    throw new ParseError(file, 1, "the file is empty; it needs YAML frontmatter between two lines of ---");
  }
  if (!/^-{3,}\s*(ya?ml)?$/i.test(first)) {
    const message = /^(---\s*\w+|\+\+\+)$/.test(first)
      ? `frontmatter is YAML alone, and "${first}" starts another language; write ---`
      : "the file must start with YAML frontmatter between two lines of ---. " +
        "If it is only documentation, name it README.md or move it out of this folder";
    throw new ParseError(file, opening + 1, message);
  }
  const closing = lines.findIndex((line, index) => index > opening && /^(-{3,}|\.\.\.)\s*$/.test(line));
  if (closing < 0) {
    throw new ParseError(file, opening + 1, "the frontmatter is never closed; end it with an unindented line of ---");
  }
  return { opening, closing };
}

/** What a file is about, in one line. */
export function firstParagraph(prose: string): string {
  const paragraphs = prose.replace(/^#.*$/gm, "").trim().split(/\n\n/);
  return paragraphs[0]?.trim().replace(/\s+/g, " ") ?? "";
}
