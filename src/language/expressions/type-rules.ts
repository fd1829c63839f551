/** The library's type check, put right where it refuses valid CEL. Evaluation needs none of this. */
import type { ASTNode, Environment, TypeCheckResult } from "@marcbachmann/cel-js";
import { CEL_TIMESTAMP } from "./environment.ts";
import { childrenOf } from "./syntax.ts";

interface Checker {
  check(node: ASTNode, context: unknown): unknown;
  getType(name: string): unknown;
}

/** The library asks each node for its type through this method. */
interface Checkable {
  check(checker: Checker, node: ASTNode, context: unknown): unknown;
}

export function checkTypes(environment: Environment, source: string): TypeCheckResult {
  const parsed = environment.parse(source);
  correct(parsed.ast);
  return parsed.check();
}

function correct(node: ASTNode): void {
  const children = childrenOf(node);
  children.forEach(correct);
  const [first, second] = children;
  const checkable = node as unknown as Checkable;
  const usual = checkable.check.bind(node);

  if ((node.op === "list" || node.op === "map") && !first) {
    // It would leave the type of the elements open, and then never finish with a loop over them.
    checkable.check = (checker) => checker.getType(node.op);
  } else if (node.op === "+" && second) {
    // It takes the sum of a duration and a time for a duration.
    checkable.check = (checker, _node, context) => {
      const type = usual(checker, node, context);
      const timestamp = checker.getType(CEL_TIMESTAMP);
      return checker.check(second, context) === timestamp ? timestamp : type;
    };
  } else if (node.op === "call" && node.args[0] === "has" && first?.op === "." && !second) {
    // It takes only a row of names, and not `has(commits[0].author)`.
    checkable.check = (checker, _node, context) => {
      checker.check(first.args[0], context);
      return checker.getType("bool");
    };
  }
}
