/** CEL's operators on values. An int and a double mix freely, since JSON does not tell 2 from 2.0. */
import { Optional } from "@marcbachmann/cel-js";
import { UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { ExpressionError, shorten } from "./error.ts";
import { cannotWorkOut, type Kind, kindOf, wrongKind } from "./kinds.ts";
import { asGiven, durationOf } from "./values.ts";

type Operator = (left: unknown, right: unknown) => unknown;

const isNumeric = (kind: Kind): boolean => kind === "int" || kind === "double" || kind === "uint";
const numberIn = (value: unknown): bigint | number => (value as bigint | number).valueOf();

function equals(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (typeof left === "string") return false;
  const kind = kindOf(left);
  if (isNumeric(kind)) return isNumeric(kindOf(right)) && compare(numberIn(left), numberIn(right)) === 0;
  if (kind !== kindOf(right)) return false;
  if (kind === "timestamp" || kind === "duration") return Number(left) === Number(right);
  if (kind === "list" || kind === "bytes") {
    const [ours, theirs] = [left, right] as [unknown[], unknown[]];
    return ours.length === theirs.length && ours.every((element, index) => equals(element, theirs[index]));
  }
  if (left instanceof Map && right instanceof Map) {
    return (
      left.size === right.size && [...left].every(([key, value]) => right.has(key) && equals(value, right.get(key)))
    );
  }
  if (!(left instanceof Optional && right instanceof Optional)) return false;
  return left.hasValue() && right.hasValue() && equals(left.value(), right.value());
}

/** NaN when the two have no order, so that every comparison with the result is false. */
function compare<Value>(left: Value, right: Value): number {
  if (left < right) return -1;
  if (left > right) return 1;
  return left >= right ? 0 : Number.NaN;
}

const ORDERED = new Set<Kind>(["string", "bool", "timestamp", "duration"]);

function ordering(sign: string, holds: (order: number) => boolean): Operator {
  return (left, right) => {
    const [kind, other] = [kindOf(left), kindOf(right)];
    if (kind === other && kind === "bytes") return holds(Buffer.compare(left as Uint8Array, right as Uint8Array));
    if (isNumeric(kind) ? isNumeric(other) : kind === other && ORDERED.has(kind)) return holds(compare(left, right));
    throw cannotWorkOut([left, right], (kinds) => kinds.join(` ${sign} `));
  };
}

function int(value: bigint): bigint {
  if (BigInt.asIntN(64, value) === value) return value;
  throw new ExpressionError(`integer overflow: ${value}`);
}

function divisor(value: bigint, operation: string): bigint {
  if (value === 0n) throw new ExpressionError(`${operation} by zero`);
  return value;
}

interface Arithmetic {
  whole(left: bigint, right: bigint): bigint;
  double?(left: number, right: number): number;
  /** For other operands than numbers, by their two kinds. */
  others?: Record<string, (left: never, right: never) => unknown>;
}

function arithmetic(sign: string, { whole, double, others = {} }: Arithmetic): Operator {
  return (left, right) => {
    if (typeof left === "bigint" && typeof right === "bigint") return int(whole(left, right));
    if (double && isPlainNumber(left) && isPlainNumber(right)) return double(Number(left), Number(right));
    if (left instanceof UnsignedInt && right instanceof UnsignedInt)
      return new UnsignedInt(whole(left.value, right.value));
    const other = others[`${kindOf(left)} ${kindOf(right)}`];
    if (other) return other(left as never, right as never);
    throw cannotWorkOut([left, right], (kinds) => kinds.join(` ${sign} `));
  };
}

const isPlainNumber = (value: unknown): boolean => typeof value === "bigint" || typeof value === "number";
const later = (a: object, b: object): Date => new Date(Number(a) + Number(b));
const difference = (a: object, b: object): unknown => durationOf(Number(a) - Number(b));

/** A whole number is one key or index, whichever type it has. */
export function keyOf(value: unknown): unknown {
  if (value instanceof UnsignedInt) return value.value;
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

function isIn(value: unknown, holder: unknown): boolean {
  if (Array.isArray(holder)) return holder.some((element) => equals(value, element));
  if (holder instanceof Map) return asGiven(holder).has(keyOf(value));
  throw cannotWorkOut([value, holder], (kinds) => kinds.join(" in "));
}

export const OPERATORS = {
  "==": equals,
  "!=": (left, right) => !equals(left, right),
  "<": ordering("<", (order) => order < 0),
  "<=": ordering("<=", (order) => order <= 0),
  ">": ordering(">", (order) => order > 0),
  ">=": ordering(">=", (order) => order >= 0),
  in: isIn,
  "+": arithmetic("+", {
    whole: (a, b) => a + b,
    double: (a, b) => a + b,
    others: {
      "string string": (a: string, b: string) => a + b,
      "list list": (a: unknown[], b: unknown[]) => a.concat(b),
      "bytes bytes": (a: Uint8Array, b: Uint8Array) => Buffer.concat([a, b]),
      "duration duration": (a: object, b: object) => durationOf(Number(a) + Number(b)),
      "timestamp duration": later,
      "duration timestamp": later,
    },
  }),
  "-": arithmetic("-", {
    whole: (a, b) => a - b,
    double: (a, b) => a - b,
    others: {
      "duration duration": difference,
      "timestamp timestamp": difference,
      "timestamp duration": (time: Date, span: object) => new Date(Number(time) - Number(span)),
    },
  }),
  "*": arithmetic("*", { whole: (a, b) => a * b, double: (a, b) => a * b }),
  "/": arithmetic("/", { whole: (a, b) => a / divisor(b, "division"), double: (a, b) => a / b }),
  "%": arithmetic("%", { whole: (a, b) => a % divisor(b, "modulo") }),
} satisfies Record<string, Operator>;

export function negate(value: unknown): unknown {
  if (typeof value === "bigint") return int(-value);
  if (typeof value === "number") return -value;
  throw cannotWorkOut([value], ([kind]) => `-${kind}`);
}

/** An entry of a map or an element of a list, or undefined. */
export function lookUp(holder: unknown, key: unknown): unknown {
  const found = keyOf(key);
  if (holder instanceof Map) return holder.get(found);
  return Array.isArray(holder) && typeof found === "bigint" ? holder[Number(found)] : undefined;
}

/** `holder.key` and `holder[key]`. What follows an optional is optional too. */
export function select(holder: unknown, key: unknown): unknown {
  if (holder instanceof Optional) return Optional.of(lookUp(holder.orValue(null), key));
  const value = lookUp(holder, key);
  if (value !== undefined) return value;
  const name = typeof key === "object" ? kindOf(key) : shorten(String(key), 80);
  if (holder instanceof Map) throw new ExpressionError(`no such key: ${name}`);
  if (Array.isArray(holder)) throw new ExpressionError(`no such key: ${name}, in a list of ${holder.length} items`);
  throw wrongKind(`what ${name} is read from`, "a map or a list", holder);
}
