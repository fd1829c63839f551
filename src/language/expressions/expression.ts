import type { ASTNode } from "@marcbachmann/cel-js";
import { type Json, writeJson } from "../../common/json.ts";
import { compile } from "./compile.ts";
import { ExpressionError, shorten } from "./error.ts";
import { evaluationError } from "./messages.ts";
import type { Path, Scope } from "./scope.ts";
import { parse, referencesIn } from "./syntax.ts";
import { toJson } from "./values.ts";

/** Compiled CEL. Every method throws an ExpressionError when the evaluation fails. */
export class Expression {
  /** Every path that it may read. */
  readonly paths: readonly Path[];
  #evaluate: ((scope: Scope) => unknown) | undefined;

  constructor(readonly node: ASTNode) {
    this.paths = referencesIn(node).map((reference) => reference.path);
  }

  /** The result as CEL holds it. */
  evaluate(scope: Scope): unknown {
    try {
      this.#evaluate ??= compile(this.node);
      return this.#evaluate(scope);
    } catch (error) {
      throw evaluationError(error);
    }
  }

  json(scope: Scope): Json {
    const value = this.evaluate(scope);
    scope.budget.weigh(value);
    return toJson(value);
  }

  test(scope: Scope): boolean {
    const value = this.evaluate(scope);
    if (typeof value === "boolean") return value;
    scope.budget.weigh(value);
    throw new ExpressionError(`expected true or false, but got ${showValue(toJson(value))}`);
  }
}

export function compileExpression(source: string): Expression {
  return new Expression(parse(source));
}

/** They look like a space or like nothing. A joiner inside an emoji is seen in its picture. */
const INVISIBLE =
  /(?<!\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d|[^\P{Cf}\u200d]|[^\P{Z} ]|[\x7f-\x9f]/gu;

function escaped(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A value as a message quotes it. Two short values that differ never look the same for an invisible character. */
export function showValue(value: Json): string {
  const start = typeof value === "string" || Array.isArray(value) ? value.slice(0, 120) : value;
  const shown = shorten(shorten(writeJson(start), 120).replace(INVISIBLE, escaped), 120);
  const isCutInsideQuotes = shown.replace(/"(?:[^"\\]|\\.)*"/gs, "").includes('"');
  return isCutInsideQuotes ? `${shown}"` : shown;
}
