/**
 * Rewrites an expression into the CEL that is run. The library has no hooks for these, so they go into the text:
 * - a path such as `event.repo.name` becomes a variable, which the scope reads straight from the JSON;
 * - every loop and every operand that can be large is paid for, before the work is done;
 * - our functions take the place of the library's, and `has` and `default` pass over what is null or missing;
 * - `ref` is also given the address of what its number is read from, which tells a merge request from an issue.
 */
import type { ASTNode } from "@marcbachmann/cel-js";
import { OWN_FUNCTIONS } from "./environment.ts";
import { ExpressionError } from "./error.ts";
import type { Path, ReadMode } from "./scope.ts";
import { type Binding, bindingOf, operandsOf, referenceOf } from "./syntax.ts";

type Reads = Map<string, { path: Path; mode: ReadMode }>;

const WORK_PER_ITERATION = 10;
const SOURCE_CHARACTERS_PER_UNIT = 8;

export function instrument(root: ASTNode): { source: string; reads: Reads } {
  const reads: Reads = new Map();
  return { source: new Printer(reads, []).print(root), reads };
}

function isLiteral(node: ASTNode): boolean {
  return node.op === "value" || (node.op === "list" && node.args.every(isLiteral));
}

class Printer {
  constructor(
    private readonly reads: Reads,
    private readonly locals: readonly string[],
  ) {}

  print(node: ASTNode): string {
    const replaced = this.#read(node) ?? this.#bound(bindingOf(node));
    if (replaced) return replaced;
    switch (node.op) {
      case "value":
        return node.input.slice(node.start, node.end);
      case "id":
        return this.locals.includes(node.args) ? `local_${node.args}` : node.args;
      case ".":
        return `(${this.print(node.args[0])}).${node.args[1]}`;
      case "[]":
        return `(${this.print(node.args[0])})[${this.#weighed(node.args[1])}]`;
      case ".?":
      case "[?]":
        return `_optional(${this.#nullable(node)})`;
      case "call":
        return this.#call(node, node.args[0], null, node.args[1]);
      case "rcall":
        return this.#call(node, ...node.args);
      case "list":
        return `[${node.args.map((element) => this.print(element))}]`;
      case "map":
        return `_map([${node.args.map(([key, value]) => `[${this.#weighed(key)},${this.print(value)}]`)}])`;
      case "!_":
      case "-_":
        return `(${node.op[0]}${this.print(node.args)})`;
      case "?:":
        return `(${this.print(node.args[0])} ? ${this.print(node.args[1])} : ${this.print(node.args[2])})`;
      case "&&":
      case "||": {
        // A long chain stays flat, or its brackets would nest too deeply for the parser.
        const parts = operandsOf(node, node.op);
        return `(${parts.map((part) => this.#attempted(part)).join(` ${node.op} `)})`;
      }
      default: {
        // Comparing with a literal costs no more than its text, and nothing is charged. The router's index relies on
        // that: such a comparison is still false when the budget has run out.
        const [left, right] = node.args;
        const free = node.op !== "+" && (isLiteral(right) || (isLiteral(left) && node.op !== "in"));
        if (node.op === "in" && !free) return `(${this.#weighed(left)} in _searched(${this.print(right)}))`;
        const operands = node.args.map((operand) => (free ? this.print(operand) : this.#weighed(operand)));
        return `(${operands.join(` ${node.op} `)})`;
      }
    }
  }

  #read(node: ASTNode, mode?: ReadMode): string | null {
    const reference = referenceOf(node, this.locals);
    if (!reference) return null;
    const name = `read_${this.reads.size}`;
    this.reads.set(name, { path: reference.path, mode: mode ?? (reference.optional ? "optional" : "value") });
    return name;
  }

  #bound(binding: Binding | null): string | null {
    if (!binding) return null;
    const value = this.print(binding.value);
    const inner = new Printer(this.reads, [...this.locals, binding.name]);
    const passesOverErrors = binding.macro === "all" || binding.macro === "exists";
    const body = binding.body.map((part) => (passesOverErrors ? inner.#attempted(part) : inner.print(part)));
    if (binding.macro === "bind") return `cel.bind(local_${binding.name},${value},${body})`;
    const length = binding.body.reduce((total, part) => total + part.end - part.start, 0);
    const work = WORK_PER_ITERATION + Math.ceil(length / SOURCE_CHARACTERS_PER_UNIT);
    const name = `local_${binding.name}`;
    if (binding.macro === "groupBy") return `_grouped(_each(${value},${work}).map(${name},[${name},_weigh(${body})]))`;
    return `_each(${value},${work}).${binding.macro}(${name},${body})`;
  }

  #weighed(node: ASTNode): string {
    return node.op === "value" ? this.print(node) : `_weigh(${this.print(node)})`;
  }

  /** For a part whose failure CEL may pass over. In a loop, it pays a deposit that it gets back only on success. */
  #attempted(node: ASTNode): string {
    return this.locals.length > 0 ? `(_deposit() ? _refund(${this.print(node)}) : false)` : this.print(node);
  }

  /** The node's value, or null where a step on the way to it is null or missing. */
  #nullable(node: ASTNode): string {
    const read = this.#read(node, "nullable");
    if (read) return read;
    if (node.op !== "." && node.op !== ".?" && node.op !== "[]" && node.op !== "[?]") return this.print(node);
    const [holder, key] = node.args;
    return `_at(${this.#nullable(holder)},${typeof key === "string" ? `"${key}"` : this.#weighed(key)})`;
  }

  #call(node: ASTNode, name: string, receiver: ASTNode | null, args: ASTNode[]): string {
    if (name.startsWith("_")) throw new ExpressionError(`there is no function ${name}`, node.pos);
    const [first, ...rest] = args;
    if (first && !receiver && name === "has")
      return this.#read(first, "has") ?? `(dyn(${this.#nullable(first)}) != null)`;
    if (first && !receiver && name === "default") {
      return `_default(${[this.#nullable(first), ...rest.map((arg) => this.print(arg))]})`;
    }
    const operand = (part: ASTNode): string => {
      if (name === "size") return `_size(${this.print(part)})`;
      return name === "orValue" || name === "or" ? this.print(part) : this.#weighed(part);
    };
    const [number] = rest;
    if (!receiver && name === "ref" && number?.op === ".") {
      const beside = (key: string): string => this.#nullable({ ...number, args: [number.args[0], key] });
      return `_ref(${args.map(operand)},_default(${beside("url")},${beside("html_url")}))`;
    }
    const call = `${OWN_FUNCTIONS.has(name) ? "_" : ""}${name}(${args.map(operand)})`;
    return receiver ? `(${operand(receiver)}).${call}` : call;
  }
}
