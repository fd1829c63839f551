/** Conversions to numbers. The library's read text as JavaScript does, for which "" is 0 and "0x10" is 16. */
import { UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { ExpressionError, shorten } from "../error.ts";
import type { FunctionTable } from "./current.ts";

export const WHOLE = /^[+-]?\d{1,100}$/;
/** No separators: `1,000` and `1,5` mean different things in different places. */
export const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const NOT_FINITE = /^(?:nan|([+-]?)inf(?:inity)?)$/i;

function notNumber(text: string, wanted: string): ExpressionError {
  const cure = text === "" ? '. For a text that may be empty, write default(text, "0")' : "";
  return new ExpressionError(`"${shorten(text, 40)}" is not ${wanted}${cure}`);
}

function wholeOf(value: string | number | bigint | UnsignedInt): bigint {
  if (typeof value === "string" && !WHOLE.test(value)) throw notNumber(value, "a whole number");
  if (typeof value === "number" && !Number.isFinite(value)) throw notNumber(`${value}`, "a whole number");
  return BigInt(typeof value === "number" ? Math.trunc(value) : value.valueOf());
}

export function toInt(value: string | number | UnsignedInt): bigint {
  const whole = wholeOf(value);
  if (BigInt.asIntN(64, whole) === whole) return whole;
  throw new ExpressionError(`${value} does not fit into an int of 64 bits`);
}

export function toDouble(value: string | number | bigint | UnsignedInt): number {
  if (typeof value !== "string" || DECIMAL.test(value)) return Number(value);
  const [word, sign] = NOT_FINITE.exec(value) ?? [];
  if (!word) throw notNumber(value, "a number");
  return sign === undefined ? Number.NaN : Number(`${sign}Infinity`);
}

const SOURCES = ["string", "double", "int", "uint"];

export const NUMBER_FUNCTIONS: FunctionTable = {
  ...Object.fromEntries(
    SOURCES.flatMap((type) => [
      [`int(${type}): int`, toInt],
      [`uint(${type}): uint`, (value: Parameters<typeof wholeOf>[0]) => new UnsignedInt(wholeOf(value))],
      [`double(${type}): double`, toDouble],
    ]),
  ),
  "int(int): int": (value: bigint) => value,
  "int(timestamp): int": (time: Date) => BigInt(Math.floor(time.getTime() / 1000)),
};
