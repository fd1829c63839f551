/**
 * Turns a parsed expression into a plain function, once.
 * - A path such as `event.repo.name` is one read of the scope, straight from the JSON.
 * - Every loop and every operand that can be large is paid for, before the work is done.
 * - `has` and `default` pass over what is null or missing.
 */
import { type ASTNode, Optional } from "@marcbachmann/cel-js";
import { ExpressionError } from "./error.ts";
import { evaluateIn } from "./functions/current.ts";
import { findFunction } from "./functions/registry.ts";
import { ref } from "./functions/text.ts";
import { cannotWorkOut, TYPES, wrongKind } from "./kinds.ts";
import { asBool, decide, LOOPS } from "./loops.ts";
import { keyOf, lookUp, negate, OPERATORS, select } from "./operators.ts";
import type { ReadMode, Scope } from "./scope.ts";
import { type Binding, bindingOf, operandsOf, referenceOf } from "./syntax.ts";
import { own } from "./types.ts";
import { asGiven, keysOf } from "./values.ts";

/** `locals` has the values of the variables that the macros around the node have named, the outermost first. */
type Program = (scope: Scope, locals: unknown[]) => unknown;
type Node<Op> = Extract<ASTNode, { op: Op }>;

const WORK_PER_ITERATION = 10;
const SOURCE_CHARACTERS_PER_UNIT = 8;

const PROTOBUF_TYPES = new Map(Object.entries({ Timestamp: TYPES.timestamp, Duration: TYPES.duration }));
const CONSTANTS = { ...TYPES, null_type: TYPES.null, google: new Map([["protobuf", PROTOBUF_TYPES]]) };

export function compile(root: ASTNode): (scope: Scope) => unknown {
  const program = new Compiler([]).compile(root);
  return (scope) => evaluateIn(scope, () => program(scope, []));
}

function isLiteral(node: ASTNode): boolean {
  return node.op === "value" || (node.op === "list" && node.args.every(isLiteral));
}

function asOptional(value: unknown, name: string): Optional {
  if (value instanceof Optional) return value;
  throw wrongKind(`what ${name}() is given`, "an optional, as from a.?b", value);
}

class Compiler {
  constructor(private readonly names: readonly string[]) {}

  compile(node: ASTNode): Program {
    const read = this.#read(node);
    if (read) return read;
    const binding = bindingOf(node);
    if (binding) return this.#macro(binding);
    switch (node.op) {
      case "value":
        return () => node.args;
      case "id":
        return this.#variable(node.args);
      case ".":
      case "[]": {
        const [holder, key] = [this.compile(node.args[0]), this.#key(node.args[1])];
        return (scope, locals) => select(holder(scope, locals), key(scope, locals));
      }
      case ".?":
      case "[?]": {
        const value = this.#nullable(node);
        return (scope, locals) => Optional.of(value(scope, locals) ?? undefined);
      }
      case "call":
        return this.#function(node);
      case "rcall":
        return this.#method(node);
      case "list":
        return all(node.args.map((element) => this.compile(element)));
      case "map": {
        const entries = node.args.map(([key, value]) => [this.#weighed(key), this.compile(value)] as const);
        return (scope, locals) =>
          new Map(entries.map(([key, value]) => [keyOf(key(scope, locals)), value(scope, locals)]));
      }
      case "!_": {
        const operand = this.compile(node.args);
        return (scope, locals) => !asBool(operand(scope, locals), "what follows !");
      }
      case "-_": {
        const operand = this.compile(node.args);
        return (scope, locals) => negate(operand(scope, locals));
      }
      case "?:": {
        const condition = this.compile(node.args[0]);
        const [then, otherwise] = [this.compile(node.args[1]), this.compile(node.args[2])];
        return (scope, locals) =>
          (asBool(condition(scope, locals), "what comes before ?") ? then : otherwise)(scope, locals);
      }
      case "&&":
      case "||": {
        const parts = operandsOf(node, node.op).map((part) => this.compile(part));
        const [decisive, inLoop, what] = [node.op === "||", this.names.length > 0, `each side of ${node.op}`];
        return (scope, locals) => decide(parts, decisive, inLoop, (part) => asBool(part(scope, locals), what));
      }
      default:
        return this.#operator(node);
    }
  }

  #read(node: ASTNode, mode?: ReadMode): Program | null {
    const reference = referenceOf(node, this.names);
    if (!reference) return null;
    const [path, how] = [reference.path, mode ?? (reference.optional ? "optional" : "value")];
    return (scope) => scope.read(path, how);
  }

  #variable(name: string): Program {
    const slot = this.names.lastIndexOf(name);
    if (slot >= 0) return (_scope, locals) => locals[slot];
    const constant = own<unknown>(CONSTANTS, name);
    if (!constant) throw new ExpressionError(`there is no ${name} here`);
    return () => constant;
  }

  #key(key: ASTNode | string): Program {
    return typeof key === "string" ? () => key : this.#weighed(key);
  }

  #weighed(node: ASTNode): Program {
    const program = this.compile(node);
    if (node.op === "value") return program;
    return (scope, locals) => {
      const value = program(scope, locals);
      scope.budget.weigh(value);
      return value;
    };
  }

  /** The node's value, or null where a step on the way to it is null or missing. */
  #nullable(node: ASTNode): Program {
    const read = this.#read(node, "nullable");
    if (read) return read;
    if (node.op !== "." && node.op !== ".?" && node.op !== "[]" && node.op !== "[?]") return this.compile(node);
    const [holder, key] = [this.#nullable(node.args[0]), this.#key(node.args[1])];
    return (scope, locals) => {
      const value = holder(scope, locals);
      return lookUp(asGiven(value instanceof Optional ? value.orValue(null) : value), key(scope, locals)) ?? null;
    };
  }

  #operator({ op, args: [first, second] }: Node<keyof typeof OPERATORS>): Program {
    const operate = OPERATORS[op];
    // Comparing with a literal costs no more than its text, and nothing is charged. The router's index relies on
    // that: such a comparison is still false when the budget has run out.
    const isFree = op !== "+" && (isLiteral(second) || (isLiteral(first) && op !== "in"));
    const left = isFree ? this.compile(first) : this.#weighed(first);
    const right = isFree || op === "in" ? this.compile(second) : this.#weighed(second);
    if (isFree || op !== "in") return (scope, locals) => operate(left(scope, locals), right(scope, locals));
    return (scope, locals) => {
      const [value, holder] = [left(scope, locals), right(scope, locals)];
      // Finding a key in a map costs nothing.
      if (Array.isArray(holder)) scope.budget.weigh(holder);
      return operate(value, holder);
    };
  }

  #macro({ macro, name, value, body }: Binding): Program {
    const given = this.compile(value);
    const inner = new Compiler([...this.names, name]);
    const [first, second] = body.map((part) => inner.compile(part));
    const slot = this.names.length;
    if (!first) throw new ExpressionError("cel.bind() takes a name, a value and an expression");
    const bound = (part: Program, scope: Scope, locals: unknown[]) => (element: unknown) => {
      locals[slot] = element;
      return part(scope, locals);
    };
    const loop = own(LOOPS, macro);
    if (!loop) return (scope, locals) => bound(first, scope, locals)(given(scope, locals));

    const length = body.reduce((total, part) => total + part.end - part.start, 0);
    const work = WORK_PER_ITERATION + Math.ceil(length / SOURCE_CHARACTERS_PER_UNIT);
    return (scope, locals) => {
      const range = given(scope, locals);
      const elements = range instanceof Map ? keysOf(range) : range;
      if (!Array.isArray(elements)) throw wrongKind(`what ${macro}() goes through`, "a list or a map", range);
      scope.budget.spend(elements.length * work);
      return loop(elements, bound(first, scope, locals), second && bound(second, scope, locals));
    };
  }

  #function({ args: [name, args] }: Node<"call">): Program {
    const [first, second] = args;
    if (name === "has" && first) {
      const value = this.#nullable(first);
      return this.#read(first, "has") ?? ((scope, locals) => value(scope, locals) !== null);
    }
    if (name === "default" && first && second && args.length === 2) {
      return call(name, false, [this.#nullable(first), this.compile(second)]);
    }
    if (name === "ref" && first && second?.op === "." && args.length === 2) return this.#ref(first, second);
    return call(name, false, this.#operands(name, args));
  }

  /** `ref` is also given the address of what its number is read from, which tells a merge request from an issue. */
  #ref(repo: ASTNode, number: Node<".">): Program {
    const beside = (key: string): Program => this.#nullable({ ...number, args: [number.args[0], key] });
    const operands = all([this.#weighed(repo), this.#weighed(number), beside("url"), beside("html_url")]);
    return (scope, locals) => {
      const [name, value, url, page] = operands(scope, locals);
      if (typeof name === "string" && typeof value === "bigint") return ref(name, value, url || page);
      throw cannotWorkOut([name, value], (kinds) => `ref(${kinds.join(", ")})`);
    };
  }

  #method({ args: [name, receiver, args] }: Node<"rcall">): Program {
    const [first] = args;
    if (receiver.op === "id" && receiver.args === "optional") {
      if (name === "none" && !first) return Optional.none;
      const value = name === "of" && first && this.#weighed(first);
      if (value) return (scope, locals) => Optional.of(value(scope, locals));
    }
    if ((name === "or" || name === "orValue") && first) {
      const [given, fallback] = [this.compile(receiver), this.compile(first)];
      return (scope, locals) => {
        const optional = asOptional(given(scope, locals), name);
        if (name === "orValue") return optional.hasValue() ? optional.value() : fallback(scope, locals);
        return optional.hasValue() ? optional : asOptional(fallback(scope, locals), name);
      };
    }
    return call(name, true, this.#operands(name, [receiver, ...args]));
  }

  /** `size` pays for itself: it need not go through a list. */
  #operands(name: string, nodes: ASTNode[]): Program[] {
    return nodes.map((node) => (name === "size" ? this.compile(node) : this.#weighed(node)));
  }
}

function all(programs: Program[]): (scope: Scope, locals: unknown[]) => unknown[] {
  return (scope, locals) => programs.map((program) => program(scope, locals));
}

function call(name: string, isMethod: boolean, operands: Program[]): Program {
  const [run, values] = [findFunction(name, isMethod, operands.length), all(operands)];
  return (scope, locals) => run(values(scope, locals));
}
