/** Finds the fences that run, by CommonMark's rules, and those that were probably meant to. */
import { distance } from "fastest-levenshtein";
import MarkdownIt, { type Token } from "markdown-it";
import type { Problem } from "../problem.ts";
import type { Block } from "./yaml.ts";

export interface Fence extends Block {
  /** In lower case. The line that names it is `line - 1`. */
  kind: string;
  lastLine: number;
}

const MAX_NESTING = 40;
/** Languages whose names are one slip away from a kind of ours. */
const LANGUAGES = new Set(["text", "jest", "rest"]);
/** What people type to open a fence, rightly or not, and the word after it. */
const OPENING = /^[\s>]*(?:[-*+]\s+)?(`{2,}|~{2,}|['"´‘’]{3,})\s*([a-z]+)\s*$/i;

const markdown = MarkdownIt("commonmark", { maxNesting: MAX_NESTING + 2 });
markdown.core.ruler.enableOnly(["block"]);

/** Adds what it finds wrong to `problems`. */
export function findFences(file: string, lines: string[], kinds: readonly string[], problems: Problem[]): Fence[] {
  const fences: Fence[] = [];
  const report = (index: number, message: string): void => {
    problems.push({ file, line: index + 1, severity: "error", message });
  };

  /** Where a text has a line that opens one of our fences, though Markdown does not take it so. */
  function openingsIn(text: string): { offset: number; marker: string; kind: string }[] {
    return text.split("\n").flatMap((line, offset) => {
      const [, marker = "", word = ""] = OPENING.exec(line) ?? [];
      return kinds.includes(word.toLowerCase()) ? [{ offset, marker, kind: word.toLowerCase() }] : [];
    });
  }

  function readFence(token: Token, start: number, end: number, quoted: boolean): void {
    const { markup, content } = token;
    const info = token.info.trim();
    const kind = info.split(/\s/, 1)[0]?.toLowerCase() ?? "";
    const line = start + 2;
    const inside = content.split("\n").slice(0, -1);
    const closed = end - start === inside.length + 2;
    const inner = inside.findIndex((text) => /^ {0,3}[`~]/.test(text) && text.trimStart().startsWith(markup));

    if (!kinds.includes(kind)) {
      const meant = kinds.find((candidate) => isNearMiss(info.toLowerCase(), candidate));
      const swallowed = openingsIn(content).find(({ marker }) => !closed || marker.startsWith(markup));
      if (meant) {
        report(start, `a "${info}" fence does not run; did you mean ${markup}${meant}?`);
      } else if (swallowed) {
        const cure = `close it with ${markup}, or make it longer if the ${swallowed.kind} is an example`;
        report(start, `this fence takes in the ${swallowed.kind} fence of line ${line + swallowed.offset}; ${cure}`);
      }
    } else if (inner >= 0) {
      const cure = `close it with ${markup} first, or, if that line is part of its text, fence it with ${markup}${markup[0]}`;
      report(start, `this ${kind} fence is still open when another starts in line ${line + inner}; ${cure}`);
    } else if (!closed) {
      report(start, `this ${kind} fence is never closed; end it with ${markup}, indented as its first line is`);
    } else if (quoted) {
      const cure = "remove the > to run it, or put it in <!-- --> to keep it off";
      report(start, `this ${kind} fence is in a block quote; ${cure}`);
    } else {
      const indent = lines[start]?.indexOf(markup) ?? 0;
      fences.push({ file, kind, line, lastLine: end, indent, text: content });
    }
  }

  function reportHidden(token: Token, start: number): void {
    const visible = token.type === "html_block" ? withoutComments(token.content) : token.content;
    for (const { offset, marker, kind } of openingsIn(visible)) {
      report(start + offset, `this ${kind} fence would not run: ${whyHidden(token.type, visible, marker)}`);
    }
  }

  let quotes = 0;
  /** The line of a comment that starts inside a paragraph, and so ends with it whatever the author meant. */
  let openComment: number | null = null;
  for (const token of markdown.parse(`${lines.join("\n")}\n`, {})) {
    const [start = 0, end = 0] = token.map ?? [];
    if (token.type.startsWith("blockquote_")) quotes += token.nesting;
    if (token.level > MAX_NESTING) {
      report(start, `lists and quotes are nested more than ${MAX_NESTING / 2} deep here`);
      break;
    }
    if (token.type === "fence") {
      const found = fences.length;
      readFence(token, start, end, quotes > 0);
      if (openComment !== null && fences.length > found) {
        report(openComment, "a comment that starts inside a line does not hide a fence; put <!-- on a line of its own");
        openComment = null;
      }
    } else if (token.content) {
      reportHidden(token, start);
      const text = token.content.replace(/`[^`\n]*`/g, "");
      if (text.includes("-->")) openComment = null;
      if (token.type === "inline" && text.lastIndexOf("<!--") > text.lastIndexOf("-->")) openComment = start;
    }
  }
  return fences;
}

function isNearMiss(info: string, kind: string): boolean {
  const words = info.split(/[^a-z]+/).filter(Boolean);
  const [first = ""] = words;
  const letters = (word: string): string => [...word].sort().join("");
  if (first === "yaml" || first === "yml") return words[1] === kind;
  if (LANGUAGES.has(first)) return false;
  return distance(first, kind) <= (kind.length > 6 ? 2 : 1) || letters(first) === letters(kind);
}

/** Keeps the line breaks, so that what follows a comment keeps its line. */
function withoutComments(html: string): string {
  return html.replace(/<!(?=--).*?(-->|$)/gs, (comment, closed) => (closed ? comment.replace(/[^\n]/g, "") : comment));
}

function whyHidden(type: string, text: string, marker: string): string {
  if (!/^(```|~~~)/.test(marker)) return "a fence starts with three backticks, ```";
  if (type !== "html_block") return "it is indented by four spaces or a tab, which makes it an example; unindent it";
  return text.includes("<!--")
    ? "the comment above it is never closed; end the comment with -->"
    : "it is part of the HTML above it; leave a blank line between them";
}
