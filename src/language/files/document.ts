/** A Markdown file taken apart into frontmatter, the fences that run, and prose. */
import matter from "gray-matter";
import { ParseError, type Problem } from "../problem.ts";
import { type Fence, findFences } from "./fences.ts";
import { readLines } from "./text.ts";
import { parseYaml, type Yaml } from "./yaml.ts";

export interface MarkdownDocument {
  /** The whole file, with LF as its line ends. Missing when it could not be read. */
  text?: string;
  /** Null when it is not readable YAML. */
  frontmatter: Yaml | null;
  fences: Fence[];
  /** The Markdown without the frontmatter and those fences. */
  prose: string;
  /** What is wrong with the frontmatter, and fences that look as if they were meant to run, and would not. */
  problems: Problem[];
}

/** gray-matter takes quadratic time over each stretch of white space in the frontmatter. */
const MAX_WHITE_SPACE = 1000;

/** `kinds` are the fences that run, such as `rule`. Throws a ParseError when there is no YAML frontmatter to read. */
export function readDocument(file: string, bytes: Uint8Array, kinds: readonly string[]): MarkdownDocument {
  const lines = readLines(file, bytes);
  const { opening, closing } = findDelimiters(file, lines);
  const problems: Problem[] = [];
  const parse = (text: string) => ({ yaml: parseYaml({ file, line: opening + 2, indent: 0, text }, problems) });

  // gray-matter picks its engine by the word after the first ---, and `---js` would run code, so it sees plain
  // delimiters only. It keeps no cache when it is given options.
  const split = matter(lines.with(opening, "---").with(closing, "---\n").slice(opening).join("\n"), {
    delimiters: ["---", "---\n"],
    engines: { yaml: (text) => parse(`${text.slice(1)}\n`) },
  });
  // It calls no engine for frontmatter that has only comments.
  const frontmatter: Yaml | null = ("yaml" in split.data ? split.data : parse("\n")).yaml;

  // Blank lines stand in for the frontmatter, so that lines keep their numbers.
  const body = ("\n".repeat(closing + 1) + split.content).split("\n");
  const fences = findFences(file, body, kinds, problems);
  for (const fence of fences) body.fill("", fence.line - 2, fence.lastLine);
  const prose = body
    .map((line) => (line.trim() ? line : ""))
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
  return { text: lines.join("\n"), frontmatter, fences, prose, problems };
}

/** Accepts the delimiters that other tools write, such as `--- yaml` and a closing `...`. */
function findDelimiters(file: string, lines: string[]): { opening: number; closing: number } {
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
  const gaps = lines.slice(opening, closing).join("\n").match(/\s+/g);
  if (gaps?.some((gap) => gap.length > MAX_WHITE_SPACE)) {
    const message = `the frontmatter has more than ${MAX_WHITE_SPACE} spaces and line breaks in a row; remove them`;
    throw new ParseError(file, opening + 1, message);
  }
  return { opening, closing };
}

/** What a file is about, in one line. */
export function firstParagraph(prose: string): string {
  const paragraphs = prose.replace(/^#.*$/gm, "").trim().split(/\n\n/);
  return paragraphs[0]?.trim().replace(/\s+/g, " ") ?? "";
}
