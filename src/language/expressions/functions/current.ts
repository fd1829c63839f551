import type { Scope } from "../scope.ts";

/** CEL signatures, in which `timestamp` and `duration` stand for the library's long names, with their code. */
export type FunctionTable = Record<string, (...args: never[]) => unknown>;

// A function is handed only its arguments. Evaluation is synchronous, so one variable can hold the rest.
let current: Scope | undefined;

export function evaluateIn(scope: Scope, evaluate: () => unknown): unknown {
  current = scope;
  try {
    return evaluate();
  } finally {
    current = undefined;
  }
}

export function currentScope(): Scope {
  if (!current) throw new Error("No expression is being evaluated");
  return current;
}

export function spend(units: number): void {
  currentScope().budget.spend(units);
}
