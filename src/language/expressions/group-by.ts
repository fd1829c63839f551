/** `list.groupBy(x, key)`. It names a variable, so the library has to know it as a macro to check it. */
import type { ASTNode } from "@marcbachmann/cel-js";
import { append } from "../../common/group-by.ts";
import { ExpressionError } from "./error.ts";
import { currentScope, spend } from "./functions/current.ts";
import { textOf, toJson } from "./values.ts";

const WRONG_KEY = "the key of groupBy() must be a text, a number, true or false, or a list of those";

/** What is used here of the library's checker, which it gives no types for. */
interface CelType {
  kind: string;
  name: string;
  valueType: CelType;
  keyType: CelType;
}
interface Context {
  forkWithVariable(name: string, type: CelType): Context;
}
interface Checker {
  check(node: ASTNode, context: Context): CelType;
  getType(name: string): CelType;
  createError(code: string, message: string, node: ASTNode): Error;
}

/** The library only checks it. What runs is `grouped`. */
export function groupByMacro({ receiver, args: [variable, key] }: { receiver: ASTNode; args: [ASTNode, ASTNode] }) {
  function typeCheck(checker: Checker, _macro: unknown, context: Context): CelType {
    if (variable.op !== "id") {
      throw checker.createError("invalid_macro_argument", "groupBy() takes a name and then a key", variable);
    }
    const range = checker.check(receiver, context);
    const element = { dyn: range, list: range.valueType, map: range.keyType }[range.kind];
    if (!element) throw checker.createError("invalid_comprehension_range", "", receiver);
    const keys = checker.check(key, context.forkWithVariable(variable.args, element));
    const { kind } = keys.kind === "list" ? keys.valueType : keys;
    if (kind !== "primitive" && kind !== "dyn")
      throw checker.createError("invalid_macro_argument", WRONG_KEY, variable);
    return checker.getType(`map<string, list<${element.name}>>`);
  }
  return { typeCheck, evaluate: () => null };
}

/** An element with a list of keys is in the group of each. With none it is in the group `""`, and so is never lost. */
export function grouped(elements: unknown[], keyOf: (element: unknown) => unknown): Map<string, unknown[]> {
  const groups = new Map<string, unknown[]>();
  for (const element of elements) {
    const key = keyOf(element);
    currentScope().budget.weigh(key);
    const names = [key].flat().map(nameOf);
    spend(names.length * 4);
    for (const name of names.length > 0 ? new Set(names) : [""]) append(groups, name, element);
  }
  return groups;
}

function nameOf(key: unknown): string {
  if (key instanceof Map || Array.isArray(key)) throw new ExpressionError(WRONG_KEY);
  return textOf(toJson(key));
}
