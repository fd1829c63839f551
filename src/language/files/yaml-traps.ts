/** The places where YAML does not read a text as its author meant it, each with the cure. */
import type { Scalar, YAMLError } from "yaml";

const QUOTE = "put the whole value in quotes";
const TAB = "YAML does not indent with tabs; use spaces";
export const HARD_SPACE = "this line has a no-break space, as pasted text often does; type ordinary spaces";
/** Keys of free text, where ` #word` is more likely part of the text than a comment. */
const FREE_TEXT = new Set(["title", "body", "comment", "text", "name", "message", "prompt", "channel", "milestone"]);

export function startsWithSign(sign: string): string {
  const meaning = { "!": "a tag", "*": "an alias", "&": "an anchor", "{{": "a mapping" }[sign] ?? "its own syntax";
  return `YAML reads a value that starts with ${sign} as ${meaning}; ${QUOTE}`;
}

/** The cause of a syntax error, when the line that it is in shows one. */
export function explainSyntaxError(line: string, error: YAMLError): string | null {
  const value = line.replace(/^\s*(- +)*([\w.-]+ *: +)?/, "").trimEnd();
  if (error.code === "RESOURCE_EXHAUSTION") return "the values are nested too deeply";
  if (error.code === "TAB_AS_INDENT" || /^ *\t/.test(line)) return TAB;
  if (/^[\s-]*(?:[\w.-]+:)?\u00a0/.test(line)) return HARD_SPACE;
  if (line.startsWith("```")) return "this line is a Markdown fence, which came along with pasted YAML; remove it";
  if (error.code === "BAD_DQ_ESCAPE")
    return "inside double quotes, \\ starts an escape; use single quotes, or write \\\\";
  if (value.startsWith("{{")) return startsWithSign("{{");
  if (/^[[{]/.test(value) && value.replace(/"[^"]*"|'[^']*'/g, "").includes("{{")) {
    return 'inside [ ] or { }, put each value that holds {{ }} in quotes, as in ["{{ event.sender }}"]';
  }
  if (/^(\[|[[{].*[[,]) *@/.test(value))
    return "inside [ ], YAML takes no value that starts with @; write the name without it, or put it in quotes";
  if (/^[!*&@`%]/.test(value)) return startsWithSign(value.charAt(0));
  if (/^[|>][-+\d]* *[^-+\d\s#]/.test(value)) return startsWithSign(value.charAt(0));
  if (/^\[[^\]]*\] *[^\s#,\]}]/.test(value)) return startsWithSign("[");
  if (/^("[^"]*"|'[^']*') *[^\s#:,\]}]/.test(value)) {
    return `the value goes on after its closing quote; ${QUOTE} of the other kind, or write it on the lines after a |`;
  }
  if (/^\s*(- +)*[\w.-]+:[^\s/]/.test(line)) return "a key needs a space after its colon";
  if (value !== line.trim() && /^[^"'[{].*:( |$)/.test(value) && /^\s*(- +)*[\w.-]+ *: /.test(line)) {
    return `YAML reads a colon inside a plain value as the start of a mapping; ${QUOTE}`;
  }
  return null;
}

/** What is wrong with an unquoted value that YAML did accept. `rest` is what follows it in its line. */
export function misreading(key: unknown, scalar: Scalar, rest: string): string | null {
  const text = scalar.source ?? "";
  const comment = rest.trim();
  if (comment.startsWith("#") && (typeof scalar.value === "string" || text === "" || FREE_TEXT.has(String(key)))) {
    const cutsText = FREE_TEXT.has(String(key)) && /^#[^\s#]|\{\{/.test(comment);
    const cutsString = /^#\S/.test(comment) && text.split('"').length % 2 === 0;
    if (key === "body" && text === "") return `YAML reads "${comment}" as a comment and drops it; ${QUOTE}`;
    const isColour = text === "" && /^#([\da-f]{3}){1,2}$/i.test(comment);
    if (cutsText || cutsString || isColour || /^#(\d|\s*\{\{)/.test(comment)) {
      return `YAML reads "${comment}" as a comment and drops it; ${QUOTE}, or leave a space after # if it is a comment`;
    }
  }
  if (/^[“„”‘‚’][^“„”]*[“”‘’]$/.test(text)) {
    return 'curly quotes do not quote in YAML and would become part of the value; type straight ones, "';
  }
  return null;
}

/** A line that Markdown takes for an item, a heading, a quote, a row of a table or a fence only if it stays a line. */
const BLOCK_START = /^(?:[-*+] |\d+\. |#+ |> |\||```|~~~)/;

/** How YAML has changed a text that it did accept. `written` is the text as it stands in the file. */
export function doubtAboutText(key: unknown, { type, value }: Scalar, written: string): string | null {
  const text = String(value);
  if (type === "QUOTE_DOUBLE" && [..."\x07\b\f\v"].some((control) => text.includes(control))) {
    return "inside double quotes, \\a, \\b, \\f and \\v are control characters; use single quotes, or write \\\\";
  }
  if (type === "BLOCK_LITERAL" || !FREE_TEXT.has(String(key)) || !written.includes("\n")) return null;
  const lines = written
    .split("\n")
    .slice(1, 1000)
    .map((line) => line.trim());
  const kept = text.split("\n", 1000).map((line) => line.trimStart());
  const startsLine = (line: string): boolean =>
    kept.some((start) => start.startsWith(line.split(/["'\\]/, 1).join("")));
  const joined = lines.find((line) => BLOCK_START.test(line) && !startsLine(line));
  return joined
    ? `YAML joins the line "${joined.slice(0, 40)}" to the one before it; to keep the lines, write ${key}: |`
    : null;
}
