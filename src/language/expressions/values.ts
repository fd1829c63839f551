/** JSON to and from the values that CEL works on, where ints are BigInts and objects are Maps. */
import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { formatDuration, parseDuration } from "../../common/duration.ts";
import { intOf, isJsonObject, isLargeInt, type Json, writeJson } from "../../common/json.ts";
import type { ValueType } from "../event.ts";
import { formatTimestamp } from "../events/values.ts";
import { ExpressionError, shorten } from "./error.ts";
import { DYN, memberType, own } from "./types.ts";

const MAX_DEPTH = 100;

const EMPTY: Record<ValueType["kind"], Json> = {
  string: "",
  int: 0,
  double: 0,
  bool: false,
  timestamp: "1970-01-01T00:00:00Z",
  duration: 0,
  list: [],
  map: {},
  object: {},
  dyn: null,
};

/** For an object in which absent fields were given their empty values, the fields that it really has. */
const givenFields = new WeakMap<object, Map<string, unknown>>();

/** An object without its absent fields, which `has`, `default`, `in` and `size` must not see. Else the value itself. */
export function asGiven<Value>(value: Value): Value {
  return value instanceof Map ? ((givenFields.get(value) ?? value) as Value) : value;
}

/** An absent or null value becomes its type's empty one. */
export function fromJson(given: Json | undefined, type: ValueType, depth = 0): unknown {
  const value = given ?? EMPTY[type.kind];
  if (typeof value === "string") {
    if (type.kind === "timestamp") return validTime(Date.parse(value), value);
    return type.kind === "duration" ? readDuration(value) : value;
  }
  if (typeof value === "number") {
    if (type.kind === "duration") return durationOf(value);
    const whole = type.kind === "int" ? Number.isInteger(value) : type.kind !== "double" && Number.isSafeInteger(value);
    return whole ? BigInt(value) : value;
  }
  if (isLargeInt(value)) return type.kind === "double" ? Number(value.$int) : BigInt(value.$int);
  if (depth > MAX_DEPTH) throw new ExpressionError(`a value is nested more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) {
    const of = memberType(type, 0) ?? DYN;
    return value.map((element) => fromJson(element, of, depth + 1));
  }
  if (!isJsonObject(value)) return value;

  // A Map has no inherited keys, such as `constructor`.
  const map = new Map<string, unknown>();
  if (type.kind !== "object") {
    const of = memberType(type, "") ?? DYN;
    for (const key in value) map.set(key, fromJson(value[key], of, depth + 1));
    return map;
  }
  for (const [key, field] of Object.entries(type.fields)) map.set(key, fromJson(own(value, key), field, depth + 1));
  const isGiven = (key: string): boolean => (own(value, key) ?? null) !== null;
  if (!Object.keys(type.fields).every(isGiven)) {
    givenFields.set(map, new Map([...map].filter(([key]) => isGiven(key) || own(value, key) === map.get(key))));
  }
  return map;
}

export function toJson(value: unknown): Json {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (typeof value === "bigint" || value instanceof UnsignedInt) return intOf(value.valueOf());
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Map) return Object.fromEntries(keysOf(value).map((key) => [key, toJson(value.get(key))]));
  if (value instanceof Date) return formatTimestamp(validTime(value.getTime(), "the result"));
  if (value instanceof Duration) return `${Number(value) < 0 ? "-" : ""}${formatDuration(Math.abs(Number(value)))}`;
  if (value instanceof Optional) return toJson(value.orValue(null));
  const what = typeof value === "number" ? `${value} (from a division by zero?)` : "bytes or a type";
  throw new ExpressionError(`the result is ${what}, which cannot be stored or written`);
}

/** How a value reads inside text: null as nothing, a list with commas, an object as JSON. */
export function textOf(value: Json): string {
  if (Array.isArray(value)) return value.map(textOf).join(", ");
  return typeof value === "object" && value !== null ? writeJson(value) : String(value ?? "");
}

/** Sorted, because Postgres does not keep the order of an object's keys and results must not depend on it. */
export function keysOf(map: ReadonlyMap<unknown, unknown>): unknown[] {
  return [...asGiven(map).keys()].sort();
}

const FIRST_TIME = Date.parse("0001-01-01T00:00:00Z");
const LAST_TIME = Date.parse("9999-12-31T23:59:59.999Z");

export function validTime(milliseconds: number, given: string): Date {
  if (milliseconds >= FIRST_TIME && milliseconds <= LAST_TIME) return new Date(milliseconds);
  throw new ExpressionError(`${given} is not a time between the years 1 and 9999, such as 2027-01-04T09:00:00Z`);
}

export function durationOf(milliseconds: number): Duration {
  const whole = Math.round(milliseconds);
  return new Duration(BigInt(Math.trunc(whole / 1000)), (whole % 1000) * 1e6);
}

export function readDuration(text: string): Duration {
  return durationOf((text.startsWith("-") ? -1 : 1) * parseDuration(shorten(text.replace(/^[-+]/, ""), 80)));
}
