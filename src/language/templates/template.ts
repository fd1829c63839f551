import { ExpressionError } from "../expressions/error.ts";
import { compileExpression, type Expression } from "../expressions/expression.ts";
import type { Path } from "../expressions/scope.ts";
import { STRING_LITERAL } from "../expressions/syntax.ts";
import { type Block, type Hole, isBlock, type ParsedPart, readBlocks } from "./blocks.ts";

export type CompiledHole = Hole & { expression: Expression };
export interface CompiledBlock extends Block<Template[number]>, CompiledHole {}

/** The author's own text, and the holes and blocks in it. */
export type Template = (string | CompiledHole | CompiledBlock)[];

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

export function parseTemplate(text: string): ParsedPart[] {
  return readBlocks(text, splitTemplate(text));
}

export function compileTemplate(text: string): Template {
  return compileParts(parseTemplate(text));
}

function compileParts(parts: ParsedPart[]): Template {
  return parts.map((part) => {
    if (typeof part === "string") return part;
    const expression = compileExpression(part.source);
    if (!isBlock(part)) return { ...part, expression };
    return { ...part, expression, body: compileParts(part.body), otherwise: compileParts(part.otherwise) };
  });
}

/** Every hole, and the list or condition of every block. */
export function holesIn(parts: ParsedPart[]): Hole[] {
  return parts.flatMap((part) => {
    if (typeof part === "string") return [];
    return isBlock(part) ? [part, ...holesIn(part.body), ...holesIn(part.otherwise)] : part;
  });
}

/** What a template may read from its scope. The variables of its loops are not among that. */
export function pathsOf(template: Template): Path[] {
  return template.flatMap((part) => {
    if (typeof part === "string") return [];
    if (!isBlock(part)) return part.expression.paths;
    const inner = pathsOf(part.body).filter(([variable]) => !part.names.includes(variable));
    return [...part.expression.paths, ...inner, ...pathsOf(part.otherwise)];
  });
}

/** The hole of a template that is nothing else, but for white space such as ends a YAML block. */
export function soleHole<Part extends Hole>(parts: readonly (string | Part)[]): Part | null {
  const [first, second] = parts.filter((part) => typeof part !== "string" || part.trim() !== "");
  return typeof first === "object" && second === undefined && !isBlock(first) ? first : null;
}
