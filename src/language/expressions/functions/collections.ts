import { distinctBy } from "../../../common/group-by.ts";
import { ExpressionError } from "../error.ts";
import { keysOf, toJson } from "../values.ts";
import { type FunctionTable, spend } from "./current.ts";

function distinct(list: unknown[]): unknown[] {
  spend(list.length * 4);
  // A text is taken as it is, behind a letter that no JSON starts with.
  return distinctBy(list, (element) => (typeof element === "string" ? `s${element}` : JSON.stringify(toJson(element))));
}

function sort(list: unknown[]): unknown[] {
  spend(list.length * Math.log2(list.length + 1));
  if (list.every((element) => typeof element === "string")) return list.toSorted();
  if (list.some((element) => typeof element === "string" || element instanceof Map || Array.isArray(element))) {
    throw new ExpressionError("sort() takes a list of strings, of numbers or of timestamps");
  }
  return (list as (bigint | number)[]).toSorted((a, b) => Number(a > b) - Number(a < b));
}

function sum(list: unknown[]): bigint | number {
  if (list.every((element) => typeof element === "bigint")) return list.reduce((total, next) => total + next, 0n);
  if (list.every((element) => typeof element === "bigint" || typeof element === "number")) {
    return list.reduce<number>((total, next) => total + Number(next), 0);
  }
  throw new ExpressionError("sum() takes a list of numbers");
}

function asMap(value: unknown): Map<unknown, unknown> {
  if (value instanceof Map) return value;
  throw new ExpressionError("keys() and values() take a map or an object");
}

export const COLLECTION_FUNCTIONS: FunctionTable = {
  "default(A, A): A": (value: unknown, fallback: unknown) => (value === null || value === "" ? fallback : value),
  "list<list<A>>.flatten(): list<A>": (list: unknown[]) => list.flat(),
  "list<A>.distinct(): list<A>": distinct,
  "list<A>.sort(): list<A>": sort,
  "list<A>.reverse(): list<A>": (list: unknown[]) => list.toReversed(),
  "list<A>.slice(int, int): list<A>": (list: unknown[], from: bigint, to: bigint) =>
    list.slice(Number(from), Number(to)),
  "list<A>.sum(): A": sum,
  "dyn.keys(): list<string>": (map: unknown) => keysOf(asMap(map)),
  "dyn.values(): list<dyn>": (map: unknown) => keysOf(asMap(map)).map((key) => asMap(map).get(key)),
  "round(double): int": (value: number) => BigInt(Math.round(value)),
  "round(int): int": (value: bigint) => value,
};
