import { ExpressionError } from "../expressions/error.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import { STRING_LITERAL } from "../expressions/syntax.ts";

/** One `{{ }}`. */
export interface Hole {
  /** The text between the braces. */
  source: string;
  /** Where that text starts in the template. */
  offset: number;
}

/** The author's own text, and the holes in it. */
export type Template = (string | (Hole & { expression: Expression }))[];

export function isTemplate(value: unknown): value is string {
  return typeof value === "string" && value.includes("{{");
}

/** At any depth. */
export function holdsTemplate(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(holdsTemplate) : isTemplate(value);
}

export function isLiteral(value: unknown): value is string {
  return typeof value === "string" && !isTemplate(value);
}

const HOLE_TOKEN = new RegExp(String.raw`${STRING_LITERAL.source}|\\["']|[{}]`, "gs");

/** Where the hole that starts at `from` ends. Braces in CEL strings and map literals do not end it. */
function findEnd(text: string, from: number): number {
  let depth = 0;
  HOLE_TOKEN.lastIndex = from;
  for (let token = HOLE_TOKEN.exec(text); token; token = HOLE_TOKEN.exec(text)) {
    if (token[0] === "{") depth++;
    else if (token[0] === "}" && depth > 0) depth--;
    else if (text.startsWith("}}", token.index)) return token.index;
  }
  throw new ExpressionError('this {{ has no }}. For the braces themselves, write {{ "{{" }}', from - 2);
}

export function splitTemplate(text: string): (string | Hole)[] {
  const parts: (string | Hole)[] = [];
  let position = 0;
  for (let start = text.indexOf("{{"); start >= 0; start = text.indexOf("{{", position)) {
    const end = findEnd(text, start + 2);
    parts.push(text.slice(position, start), { source: text.slice(start + 2, end), offset: start + 2 });
    position = end + 2;
  }
  return [...parts, text.slice(position)].filter((part) => part !== "");
}

export function compileTemplate(text: string): Template {
  return splitTemplate(text).map((part) =>
    typeof part === "string" ? part : { ...part, expression: compileExpression(part.source) },
  );
}

/** The hole of a template that is nothing else, but for white space such as ends a YAML block. */
export function soleHole<Part extends Hole>(parts: readonly (string | Part)[]): Part | null {
  const [first, second] = parts.filter((part) => typeof part !== "string" || part.trim() !== "");
  return typeof first === "object" && second === undefined ? first : null;
}
