/** Runs a template's blocks. */
import { ExpressionError } from "../expressions/error.ts";
import { showValue } from "../expressions/expression.ts";
import type { Scope } from "../expressions/scope.ts";
import { keysOf, toJson } from "../expressions/values.ts";
import { isBlock } from "./blocks.ts";
import type { CompiledBlock, CompiledHole, Template } from "./template.ts";

/** For one turn of a loop, and for each `{{ }}` that a block writes. */
const TURN_WORK = 10;

/** A hole, with the variables of the loops around it. */
export interface PlacedHole extends CompiledHole {
  scope: Scope;
  /** The turn of each of those loops, from 1. */
  turns: number[];
}

/** The author's text and the holes, in the order in which they are written out. The caller pays for what it writes. */
export function* expand(template: Template, scope: Scope, turns: number[] = []): Generator<string | PlacedHole> {
  for (const part of template) {
    if (turns.length > 0 && typeof part !== "string") scope.budget.spend(TURN_WORK + part.source.length / 8);
    if (typeof part === "string") yield part;
    else if (!isBlock(part)) yield { ...part, scope, turns };
    else if (part.names.length === 0)
      yield* expand(part.expression.test(scope) ? part.body : part.otherwise, scope, turns);
    else yield* expandLoop(part, scope, turns);
  }
}

function* expandLoop(loop: CompiledBlock, scope: Scope, turns: number[]): Generator<string | PlacedHole> {
  const rows = rowsOf(loop, scope);
  if (rows.length === 0) yield* expand(loop.otherwise, scope, turns);
  for (const [index, row] of rows.entries()) {
    const values = new Map(loop.names.map((name, place) => [name, row[place]]));
    yield* expand(loop.body, scope.binding(values), [...turns, index + 1]);
  }
}

/** The values of the loop's variables, for each turn. */
function rowsOf({ expression, names }: CompiledBlock, scope: Scope): unknown[][] {
  const range = expression.evaluate(scope);
  if (range === null) return [];
  if (range instanceof Map && names.length === 2) {
    scope.budget.spend(range.size * TURN_WORK);
    return keysOf(range).map((key) => [key, range.get(key)]);
  }
  if (Array.isArray(range) && names.length === 1) {
    scope.budget.spend(range.length * TURN_WORK);
    return range.map((element) => [element]);
  }
  scope.budget.weigh(range);
  const wanted = names.length === 1 ? "a list" : "a map";
  throw new ExpressionError(`{{ for ${names.join(", ")} in … }} needs ${wanted}, but got ${showValue(toJson(range))}`);
}
