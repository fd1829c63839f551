/** Makes half-typed YAML readable, so that the checker gets as far as the cursor. */
import { Lexer } from "yaml";
import { parseYamlText } from "../language/files/yaml-parse.ts";

/** Stands for the cursor in a text. It is a valid part of a key, of a name and of an expression. */
export const CURSOR = "zqcursorqz";

/** The characters that may be parsed in vain for one file. */
const MAX_WORK = 60_000;
/** A quote or a bracket that is not closed is noticed only some lines later. */
const MAX_SUSPECTS = 12;

/** Readable forms of a block. There are two when the word at the cursor may become a key or stay a value. */
export function readableForms(text: string, spent: { work: number }): string[] {
  /** The index of the first line that cannot be read, or -1. */
  function firstWrongLine(lines: string[]): number {
    if (spent.work > MAX_WORK) return 0;
    const tried = lines.join("\n");
    const { value, mistakes } = parseYamlText(tried);
    if (value !== undefined) return -1;
    spent.work += tried.length + 100;
    const offset = mistakes.find(({ severity }) => !severity)?.offset ?? 0;
    return tried.slice(0, offset).split("\n").length - 1;
  }
  const isReadable = (lines: string[]): boolean => firstWrongLine(lines) < 0;

  function withoutWrongLines(lines: string[]): string[] | undefined {
    const wrong = firstWrongLine(lines);
    if (wrong < 0) return lines;
    if (spent.work > MAX_WORK) return undefined;
    const suspects = [...lines.keys()]
      .filter((index) => index <= wrong && lines[index]?.trim() && !lines[index].includes(CURSOR))
      .slice(-MAX_SUSPECTS)
      .reverse()
      .map((index) => lines.with(index, ""));
    return suspects.find(isReadable) ?? (suspects[0] && withoutWrongLines(suspects[0]));
  }

  const readings = readingsOf(text);
  const forms = readings.flatMap((attempts) => attempts.find(isReadable)?.join("\n") ?? []);
  if (forms.length > 0) return forms;
  for (const attempt of readings.flat()) {
    const lines = withoutWrongLines(attempt);
    if (lines) return [lines.join("\n")];
  }
  return [];
}

/** For each way to read the cursor's line, the ways to finish it, each as the lines of the whole block. */
function readingsOf(text: string): string[][][] {
  const lines = text.split("\n");
  const index = lines.findIndex((line) => line.includes(CURSOR));
  const line = lines[index];
  if (line === undefined) return [[lines]];

  const typed = line.slice(0, line.indexOf(CURSOR)) + CURSOR;
  const { quote, brackets } = openAtEnd(text.slice(0, text.indexOf(CURSOR)) + CURSOR);
  // People forget the quotes around a value that starts with `{{` or `!`.
  const quoted = typed.replace(/^(\s*(?:- +)*(?:[\w.-]+: +)?)(.*)/, (_, key, value) => key + JSON.stringify(value));
  const asValue = new Set([line, line + brackets, typed + quote + brackets, typed + quote, quoted]);
  const readings = /^\s*(- +)*[\w.-]+\s*$/.test(line) ? [[`${line.trimEnd()}:`], [line]] : [[...asValue]];
  return readings.map((attempts) => attempts.map((attempt) => lines.with(index, attempt)));
}

/** What would close the quote and the brackets that a text leaves open. */
function openAtEnd(text: string): { quote: string; brackets: string } {
  const brackets: string[] = [];
  let quote = "";
  for (const token of new Lexer().lex(text)) {
    if (token === "{" || token === "[") brackets.unshift(token === "{" ? "}" : "]");
    if (token === brackets[0]) brackets.shift();
    if (token.endsWith(CURSOR)) quote = /^["']/.exec(token)?.[0] ?? "";
  }
  return { quote, brackets: brackets.join("") };
}
