/** What the index knows of a condition: the tests of the form `event.attribute == value` on which it depends. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { type Path, showPath } from "../expressions/scope.ts";
import { childrenOf, operandsOf, referenceOf } from "../expressions/syntax.ts";

export interface Equality {
  path: Path;
  /** The path as text. */
  attribute: string;
  value: string;
}

/** A text that is the same for values that are equal in CEL. Null for values that are not indexed. */
export function indexKey(value: unknown): string | null {
  if (typeof value === "string") return `"${value}`;
  if (typeof value === "bigint" || typeof value === "number") return String(Number(value));
  return typeof value === "boolean" ? String(value) : null;
}

/** Every equality in the condition that the index could use. */
export function allEqualities(node: ASTNode): Equality[] {
  return node.op === "&&" || node.op === "||" ? childrenOf(node).flatMap(allEqualities) : (equalitiesAt(node) ?? []);
}

/**
 * Equalities such that the condition is false unless one of them holds, or null when there are none such. Of the parts
 * of an `&&` any one will do, so the one is taken whose equalities are the least shared.
 */
export function necessaryEqualities(node: ASTNode, shared: (equality: Equality) => number): Equality[] | null {
  if (node.op !== "&&" && node.op !== "||") return equalitiesAt(node);
  const parts = operandsOf(node, node.op).map((part) => necessaryEqualities(part, shared));
  const indexed = parts.filter((part) => part !== null);
  if (node.op === "||") return indexed.length === parts.length ? indexed.flat() : null;
  const cost = (part: Equality[]): number => part.reduce((total, equality) => total + shared(equality), 0);
  return indexed.toSorted((a, b) => cost(a) - cost(b))[0] ?? null;
}

function equalitiesAt(node: ASTNode): Equality[] | null {
  if (node.op === "==") {
    const [left, right] = node.args;
    return equalities(left, [literalOf(right)]) ?? equalities(right, [literalOf(left)]);
  }
  if (node.op === "in") {
    const [left, right] = node.args;
    // `x in []` would have no entry in the index, yet it fails when x cannot be read.
    return right.op === "list" && right.args.length > 0 ? equalities(left, right.args.map(literalOf)) : null;
  }
  return null;
}

function literalOf(node: ASTNode): string | null {
  return node.op === "value" ? indexKey(node.args) : null;
}

function equalities(node: ASTNode, values: (string | null)[]): Equality[] | null {
  const reference = referenceOf(node);
  if (reference?.path[0] !== "event" || reference.optional || !values.every((value) => value !== null)) return null;
  return values.map((value) => ({ path: reference.path, attribute: showPath(reference.path), value }));
}
