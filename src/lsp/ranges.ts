/** A problem has a line and perhaps a column. An editor also wants to know where it ends. */
import { type Diagnostic, DiagnosticSeverity } from "vscode-languageserver";
import { STRING_LITERAL } from "../language/expressions/syntax.ts";
import type { Problem } from "../language/problem.ts";

const TOKEN = new RegExp(String.raw`^(?:${STRING_LITERAL.source}|\w+|\{\{.*?\}\})`);
/** A key with a simple value. Between braces, a comma ends the value. */
const PAIR = new RegExp(String.raw`^[\w.-]+: +(?:${STRING_LITERAL.source}|[^\s"'[{|>#](?:[^,#}]*[^\s,#}])?)`);
const LONGEST = 500;

export function diagnosticsOf(problems: Problem[], text: string): Diagnostic[] {
  const lines = text.split(/\r\n?|\n/);
  return problems.map(({ line: number, column, severity, message }) => {
    const line = Math.min(number, lines.length) - 1;
    const content = (lines[line] ?? "").trimEnd();
    // The checker does not count a byte order mark, which some editors leave in the text.
    const skipped = line === 0 && content.startsWith("\ufeff") ? 1 : 0;
    const start = column ? Math.min(column - 1 + skipped, content.length) : Math.max(0, content.search(/\S/));
    const end = column ? start + lengthOfCulprit(content.slice(start, start + LONGEST), message) : content.length;
    return {
      range: { start: { line, character: start }, end: { line, character: end } },
      severity: severity === "error" ? DiagnosticSeverity.Error : DiagnosticSeverity.Warning,
      source: "activity-core",
      message,
    };
  });
}

/** What the message quotes first, if that stands here. Otherwise a key with its value, one token, or the rest of the line. */
function lengthOfCulprit(rest: string, message: string): number {
  // A message that begins with a key, as in `"status" cannot be …`, is about its value.
  const quoted = /^[^"]+"([^"]+)"/.exec(message)?.[1];
  if (quoted && rest.startsWith(quoted) && !/^\w/.test(rest.slice(quoted.length))) return quoted.length;
  return (PAIR.exec(rest) ?? TOKEN.exec(rest))?.[0].length ?? rest.length;
}
