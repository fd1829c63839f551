import { groupBy } from "../../common/group-by.ts";
import { isJsonObject, isLargeInt, type Json, type JsonObject } from "../../common/json.ts";
import type { ValueType } from "../event.ts";

/** What an expression may read. */
export interface ScopeTypes {
  variables: Record<string, ValueType>;
  /** Why a name or path that exists elsewhere, such as `event` or `event.tag`, is missing here, with the cure. */
  absent?: Record<string, string>;
}

export const DYN: ValueType = { kind: "dyn" };
export const STRING: ValueType = { kind: "string" };
export const INT: ValueType = { kind: "int" };
const DOUBLE: ValueType = { kind: "double" };
export const BOOL: ValueType = { kind: "bool" };
export const TIMESTAMP: ValueType = { kind: "timestamp" };

export function listOf(of: ValueType): ValueType {
  return { kind: "list", of };
}

/** Apart from the types, which are compared and stored as JSON. */
const descriptions = new WeakMap<ValueType, (field: string) => unknown>();

export function objectOf(fields: Record<string, ValueType>, describe?: (field: string) => unknown): ValueType {
  const type: ValueType = { kind: "object", fields };
  if (describe) descriptions.set(type, describe);
  return type;
}

/** What an editor says of a field. */
export function describeField(type: ValueType, field: string): string | undefined {
  const description = descriptions.get(type)?.(field);
  return typeof description === "string" && description !== "" ? description : undefined;
}

/** An object with a field for each schema. */
export function typeOfProperties(properties: JsonObject): ValueType {
  return objectOf(mapValues(properties, typeOfSchema), (name) => Object(properties[name]).description);
}

/** A record's own entry. Names come from users, so `constructor` and `__proto__` must find nothing. */
export function own<Value>(record: Readonly<Record<string, Value>>, name: string): Value | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  change: (value: From, name: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));
}

/** The type of a field or an element, or undefined when the type has no such thing. */
export function memberType(type: ValueType, key: string | number): ValueType | undefined {
  if (type.kind === "dyn") return type;
  if (typeof key === "number") return type.kind === "list" || type.kind === "map" ? type.of : undefined;
  if (type.kind === "object") return own(type.fields, key);
  return type.kind === "map" ? type.of : undefined;
}

/** "an int", "a list of strings". */
export function describeType(type: ValueType): string {
  if (type.kind === "dyn") return "a value of any type";
  const noun = `${/^[io]/.test(type.kind) ? "an" : "a"} ${type.kind}`;
  return "of" in type && type.of.kind !== "dyn" ? `${noun} of ${type.of.kind}s` : noun;
}

/** Whether a value of the actual type can stand where the other is wanted. */
export function fits(actual: ValueType, wanted: ValueType): boolean {
  if (actual.kind === "dyn" || wanted.kind === "dyn") return true;
  if (actual.kind === "object" && wanted.kind === "map") {
    return Object.values(actual.fields).every((field) => fits(field, wanted.of));
  }
  if (actual.kind === "map" && wanted.kind === "object") return true;
  if ("of" in actual && "of" in wanted && !fits(actual.of, wanted.of)) return false;
  return actual.kind === wanted.kind || (actual.kind === "int" && wanted.kind === "double");
}

/** The narrowest type that holds values of all the types. */
export function commonType(types: readonly ValueType[]): ValueType {
  const [first = DYN] = types;
  if (types.every((type) => type === first)) return first;
  const areNumbers = types.every((type) => type.kind === "int" || type.kind === "double");
  if (types.some((type) => type.kind !== first.kind)) return areNumbers ? DOUBLE : DYN;
  if ("of" in first) return { kind: first.kind, of: commonType(types.map((type) => memberType(type, 0) ?? DYN)) };
  if (first.kind !== "object") return first;

  const fields = types.flatMap((type) => (type.kind === "object" ? Object.entries(type.fields) : []));
  const byName = Object.fromEntries(groupBy(fields, ([name]) => name));
  return objectOf(mapValues(byName, (alike) => commonType(alike.map(([, field]) => field))));
}

export function typeOfJson(value: Json): ValueType {
  if (typeof value === "string") return STRING;
  if (typeof value === "boolean") return BOOL;
  if (typeof value === "number") return Number.isSafeInteger(value) ? INT : DOUBLE;
  if (isLargeInt(value)) return INT;
  if (Array.isArray(value)) return listOf(commonType(value.map(typeOfJson)));
  return value === null ? DYN : objectOf(mapValues(value, typeOfJson));
}

const SCALARS: Record<string, ValueType> = { string: STRING, integer: INT, number: DOUBLE, boolean: BOOL };

export function typeOfSchema(schema: Json | undefined): ValueType {
  if (!isJsonObject(schema)) return DYN;
  const { type, properties, additionalProperties: others } = schema;
  if (type === "string" && schema.format === "date-time") return TIMESTAMP;
  if (type === "array") return listOf(typeOfSchema(schema.items));
  if (type === "object") {
    if (!isJsonObject(properties)) return { kind: "map", of: typeOfSchema(others) };
    return others ? { kind: "map", of: DYN } : typeOfProperties(properties);
  }
  const scalar = typeof type === "string" ? own(SCALARS, type) : undefined;
  return scalar ?? (Array.isArray(schema.enum) ? commonType(schema.enum.map(typeOfJson)) : DYN);
}
