/** Reading CEL text, and looking through what was read. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { checkingEnvironment } from "./environment.ts";
import { ExpressionError } from "./error.ts";
import { LOOPS } from "./loops.ts";
import { syntaxError } from "./messages.ts";
import type { Path } from "./scope.ts";

const MAX_SOURCE_LENGTH = 20_000;

/** A CEL string literal. Its alternatives start differently, so it is matched in linear time. */
export const STRING_LITERAL = /"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'/s;

/** Pasted text often has no-break spaces, which look like any other. Outside of quotes they count as ordinary ones. */
const TEXT_OR_ODD_SPACE = new RegExp(`${STRING_LITERAL.source}|(?! )[\\p{Zs}\\u200b]`, "gsu");

export function parse(source: string): ASTNode {
  if (source.length > MAX_SOURCE_LENGTH) {
    throw new ExpressionError(`an expression may have at most ${MAX_SOURCE_LENGTH} characters`);
  }
  const plain = source.replace(TEXT_OR_ODD_SPACE, (found) => (found.length > 1 ? found : " "));
  try {
    return checkingEnvironment().parse(plain).ast;
  } catch (error) {
    throw syntaxError(error, plain);
  }
}

/** A node as it was written. Its range leaves out brackets at its edges, which are put back. */
export function sourceOf(node: ASTNode): string {
  const text = node.input.slice(node.start, node.end);
  let open = 0;
  let unopened = 0;
  for (const character of text.replace(new RegExp(STRING_LITERAL, "gs"), "")) {
    if (character === "(") open++;
    else if (character === ")" && open > 0) open--;
    else if (character === ")") unopened++;
  }
  return "(".repeat(unopened) + text.replace(/\s*\n\s*/g, " ") + ")".repeat(open);
}

export function childrenOf(node: ASTNode): ASTNode[] {
  if (node.op === "value" || node.op === "id") return [];
  if (node.op === "." || node.op === ".?") return [node.args[0]];
  if (node.op === "!_" || node.op === "-_") return [node.args];
  if (node.op === "call") return node.args[1];
  if (node.op === "rcall") return [node.args[1], ...node.args[2]];
  return node.op === "map" ? node.args.flat() : node.args;
}

/** `a && b && c` as its three parts. */
export function operandsOf(node: ASTNode, operator: "&&" | "||" | "+"): ASTNode[] {
  return node.op === operator ? childrenOf(node).flatMap((child) => operandsOf(child, operator)) : [node];
}

/** A macro that names a variable: a loop over `value`, or `cel.bind` of it. Only `body` sees the name. */
export interface Binding {
  macro: string;
  name: string;
  value: ASTNode;
  body: ASTNode[];
}

export function bindingOf(node: ASTNode): Binding | null {
  if (node.op !== "rcall") return null;
  const [macro, receiver, [variable, second, ...rest]] = node.args;
  if (variable?.op !== "id" || !second) return null;
  if (macro === "bind") return { macro, name: variable.args, value: second, body: rest };
  return Object.hasOwn(LOOPS, macro) ? { macro, name: variable.args, value: receiver, body: [second, ...rest] } : null;
}

/** A place where an expression reads from its scope. */
export interface Reference {
  path: Path;
  /** Where each part of the path stands in the source. */
  offsets: number[];
  /** Written with `.?`. */
  optional: boolean;
}

export function referenceOf(node: ASTNode, locals: readonly string[] = []): Reference | null {
  if (node.op === "id") {
    const isConstantOrLocal = checkingEnvironment().hasVariable(node.args) || locals.includes(node.args);
    return isConstantOrLocal ? null : { path: [node.args], offsets: [node.pos], optional: false };
  }
  if (node.op !== "." && node.op !== ".?" && node.op !== "[]" && node.op !== "[?]") return null;
  const [holder, index] = node.args;
  const key = typeof index === "string" ? index : index.op === "value" ? index.args : null;
  if (typeof key !== "string" && typeof key !== "bigint") return null;
  const base = referenceOf(holder, locals);
  return (
    base && {
      path: [...base.path, typeof key === "string" ? key : Number(key)],
      offsets: [...base.offsets, typeof index === "string" ? node.pos : index.pos],
      optional: base.optional || node.op.includes("?"),
    }
  );
}

/** False for a word that CEL has taken, such as `in`, `true` or `type`. */
export function isVariableName(name: string): boolean {
  try {
    return referenceOf(parse(name)) !== null;
  } catch {
    return false;
  }
}

export function referencesIn(node: ASTNode, locals: readonly string[] = []): Reference[] {
  const reference = referenceOf(node, locals);
  if (reference) return [reference];
  const binding = bindingOf(node);
  if (!binding) return childrenOf(node).flatMap((child) => referencesIn(child, locals));
  const inner = [...locals, binding.name];
  return [...referencesIn(binding.value, locals), ...binding.body.flatMap((part) => referencesIn(part, inner))];
}
