/** The type that a value has when an expression runs. */
import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { ExpressionError } from "./error.ts";

/** What `type(x)` gives. There is one for each kind, so they compare by identity. */
class CelType {}

const KINDS = [
  ...(["string", "int", "uint", "double", "bool", "null", "bytes", "list", "map"] as const),
  ...(["timestamp", "duration", "optional", "type"] as const),
];
export type Kind = (typeof KINDS)[number];

export const TYPES = Object.fromEntries(KINDS.map((kind) => [kind, new CelType()])) as Record<Kind, CelType>;

export function kindOf(value: unknown): Kind {
  if (typeof value === "string") return "string";
  if (typeof value === "bigint") return "int";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "number") return "double";
  if (value === null) return "null";
  if (Array.isArray(value)) return "list";
  if (value instanceof Map) return "map";
  if (value instanceof Date) return "timestamp";
  if (value instanceof Duration) return "duration";
  if (value instanceof UnsignedInt) return "uint";
  if (value instanceof Optional) return "optional";
  return value instanceof Uint8Array ? "bytes" : "type";
}

/** For an operator or a function that does not take these values. `write` puts their kinds into the call. */
export function cannotWorkOut(values: unknown[], write: (kinds: Kind[]) => string): ExpressionError {
  return withNullHint(`cannot work out ${write(values.map(kindOf))}`, values);
}

export function wrongKind(what: string, wanted: string, value: unknown): ExpressionError {
  return withNullHint(`${what} must be ${wanted}, but got ${kindOf(value)}`, [value]);
}

function withNullHint(message: string, values: unknown[]): ExpressionError {
  return new ExpressionError(values.includes(null) ? `${message}. Use default(…) where a value may be null` : message);
}
