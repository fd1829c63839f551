/** The library's syntax and evaluation errors, in words for people. */
import { EvaluationError, ParseError } from "@marcbachmann/cel-js";
import { messageOf } from "../../common/errors.ts";
import { ExpressionError, shorten, UnexpectedToken } from "./error.ts";

/** What other languages have, by what stands at the place where the parser stopped. */
const HABITS: [RegExp, string][] = [
  [/^(and\b|&(?!&))/i, "write && for and"],
  [/^or\b/i, "write || for or"],
  [/^\|(?!\|)/, "write || for or. There are no filters: call a function, as in name.lower()"],
  [/^not\b/i, "write ! for not, as in !(x in list)"],
  [/^=~|^~/, 'write text.matches("pattern")'],
  [/^=>/, "write the variable as an argument, as in list.exists(x, x > 1)"],
  [/^=/, "write == to compare, and != for the opposite"],
  [/^(contains|matches|startsWith|endsWith)\b/, 'call it as a function, as in text.contains("word")'],
  [/^[“”„‘’`]/, "curly quotes and backticks do not quote; use straight quotes, \" or '"],
  [/^\\/, 'write a pattern as a raw string, as in r"\\d+", or double the backslash'],
  [/^#/, "a comment in an expression starts with //"],
];

const TOKENS: Record<string, string> = { RPAREN: ")", RBRACKET: "]", RBRACE: "}", COLON: ":", IDENTIFIER: "a name" };

export function syntaxError(error: unknown, source: string): ExpressionError {
  if (!(error instanceof ParseError)) return new ExpressionError("the expression is nested too deeply");
  if (source.trim() === "") return new ExpressionError("the expression is empty");
  if (/^\s*\$?\{\{/.test(source)) return new ExpressionError("this is an expression already: leave out the {{ }}");
  const offset = Math.min(error.range?.start ?? 0, source.length);
  const before = source.slice(0, offset).trimEnd();
  const rest = source.slice(offset);
  const cure =
    HABITS.find(([habit]) => habit.test(rest))?.[1] ??
    (/\bnot$/i.test(before) ? "write ! for not" : undefined) ??
    (before.endsWith("?") && /^[?.]/.test(rest) ? "write default(a.b, fallback) for what may be absent" : undefined);
  const Kind = error.code.startsWith("unexpected_") ? UnexpectedToken : ExpressionError;
  return new Kind(`${describeSyntax(error, rest)}${cure ? `: ${cure}` : ""}`, offset);
}

function describeSyntax(error: ParseError, rest: string): string {
  if (error.code === "limit_exceeded") return `the expression is too big: ${lowerFirst(error.summary)}`;
  if (!/^(un)?expected_/.test(error.code)) return lowerFirst(error.summary);
  const found = /^\w{1,40}|^\S/u.exec(rest)?.[0];
  const expected = TOKENS[/^Expected (\w+)/.exec(error.summary)?.[1] ?? ""];
  if (expected) return `expected ${expected}, but ${found ? `found "${found}"` : "the expression ends"}`;
  return found ? `unexpected "${found}"` : "the expression ends too early";
}

export function evaluationError(error: unknown): ExpressionError {
  if (error instanceof ExpressionError) return error;
  return new ExpressionError(
    lowerFirst(shorten(error instanceof EvaluationError ? error.summary : messageOf(error), 300)),
  );
}

/** The library's names of types as the manual has them. */
export function plainTypes(text: string): string {
  return text
    .replace(/dyn<(\S+)>/g, "$1")
    .replace(/google\.protobuf\.(\w+)/g, (_, name: string) => name.toLowerCase())
    .replace(/\bObject\d+/g, "object");
}

export function lowerFirst(text: string): string {
  return text.charAt(0).toLowerCase() + text.slice(1);
}
