/**
 * The library looks for a function's overload at every call, which takes longer than most of ours do. One that takes
 * any values has no overload to find, so it is registered as a macro that calls it directly.
 */
import type { ASTNode, Environment } from "@marcbachmann/cel-js";

type Handler = (...args: unknown[]) => unknown;

export interface Checker {
  check(node: ASTNode, context: unknown): unknown;
  getType(name: string): unknown;
}

interface Evaluator {
  run(node: ASTNode, context: unknown): unknown;
}

const TAKES_ANYTHING = /^(\w+)\((dyn|dyn, dyn)\): (\w+)$/;

/** False, with nothing registered, unless the signature is of one or two `dyn` parameters. */
export function registerDirectly(environment: Environment, signature: string, handler: Handler): boolean {
  const [, name, parameters = "", result = ""] = TAKES_ANYTHING.exec(signature) ?? [];
  if (!name) return false;
  environment.registerFunction(
    `${name}(${parameters.replaceAll("dyn", "ast")}): ${result}`,
    ({ args }: { args: ASTNode[] }) => {
      const [first, second] = args;
      return {
        async: false,
        typeCheck(checker: Checker, _macro: unknown, context: unknown): unknown {
          for (const arg of args) checker.check(arg, context);
          return checker.getType(result);
        },
        evaluate: (evaluator: Evaluator, _macro: unknown, context: unknown): unknown =>
          handler(first && evaluator.run(first, context), second && evaluator.run(second, context)),
      };
    },
  );
  return true;
}
