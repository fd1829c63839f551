/** Problems in files, for a terminal and for a GitHub or Gitea workflow. */
import { readBytes, splitLines } from "../language/files/text.ts";
import type { Problem } from "../language/problem.ts";

const FRAME_WIDTH = 120;

export function hasErrors(problems: Problem[]): boolean {
  return problems.some(({ severity }) => severity === "error");
}

export function problemLine({ file, line, column, severity, message }: Problem): string {
  return `${file}:${line}${column ? `:${column}` : ""}: ${severity}: ${message}`;
}

/** Each problem with the lines of the file that it is in. */
export function describeProblems(problems: Problem[]): string {
  let shown = { file: "", lines: [] as string[] };
  return problems
    .map((problem) => {
      if (shown.file !== problem.file) shown = { file: problem.file, lines: linesOf(problem.file) };
      return [problemLine(problem), ...codeFrame(shown.lines, problem)].join("\n");
    })
    .join("\n\n");
}

/** None when the file cannot be read. */
export function linesOf(file: string): string[] {
  try {
    return splitLines(readBytes(file));
  } catch {
    return [];
  }
}

function codeFrame(lines: string[], { line, column }: Problem): string[] {
  if (!lines[line - 1]) return [];
  const from = column && column > FRAME_WIDTH ? column - FRAME_WIDTH / 2 : 0;
  const row = (label: string, text: string): string => `${label.padStart(String(line).length + 4)} | ${text}`.trimEnd();
  const cut = (text = ""): string => text.slice(from, from + FRAME_WIDTH).replaceAll("\t", " ");
  return [
    ...(lines[line - 2] ? [row(`${line - 1}`, cut(lines[line - 2]))] : []),
    row(`> ${line}`, cut(lines[line - 1])),
    ...(column ? [row("", "^".padStart(column - from))] : []),
  ];
}

/** A workflow command, which shows the problem beside its line in a pull request. */
export function annotation({ file, line, column, severity, message }: Problem): string {
  const path = file.replace(/[%\r\n:,]/g, encodeURIComponent);
  const text = message.replace(/[%\r\n]/g, encodeURIComponent);
  return `::${severity} file=${path},line=${line}${column ? `,col=${column}` : ""}::${text}`;
}
