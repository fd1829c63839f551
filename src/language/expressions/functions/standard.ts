/** Those of CEL's own functions that mean here what they mean everywhere. The library's checker knows their types. */
import type { Optional } from "@marcbachmann/cel-js";
import type { Duration } from "@marcbachmann/cel-js/evaluator";
import { ExpressionError, shorten } from "../error.ts";
import { kindOf, TYPES } from "../kinds.ts";
import { asGiven } from "../values.ts";
import { type FunctionTable, spend } from "./current.ts";
import { parseJson } from "./text.ts";

const same = (value: unknown): unknown => value;
const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
const decode = (bytes: Uint8Array): string => bufferOf(bytes).toString();

function countCharacters(text: string): bigint {
  spend(text.length / 4);
  let count = 0;
  for (const _character of text) count++;
  return BigInt(count);
}

const SIZES: FunctionTable = {
  list: (list: unknown[]) => BigInt(list.length),
  string: countCharacters,
  map: (map: Map<unknown, unknown>) => BigInt(asGiven(map).size),
  bytes: (bytes: Uint8Array) => BigInt(bytes.length),
};

function toBool(text: string): boolean {
  if (/^(?:1|t|true|True|TRUE)$/.test(text)) return true;
  if (/^(?:0|f|false|False|FALSE)$/.test(text)) return false;
  throw new ExpressionError(`"${shorten(text, 40)}" is not true or false`);
}

function byteAt(bytes: Uint8Array, index: bigint): bigint {
  const byte = bytes[Number(index)];
  if (byte === undefined) throw new ExpressionError(`there is no byte ${index} among ${bytes.length}`);
  return BigInt(byte);
}

export const STANDARD_FUNCTIONS: FunctionTable = {
  ...Object.fromEntries(
    Object.entries(SIZES).flatMap(([kind, size]) => [
      [`size(${kind}): int`, size],
      [`${kind}.size(): int`, size],
    ]),
  ),
  "dyn(dyn): dyn": same,
  "type(dyn): type": (value: unknown) => TYPES[kindOf(value)],
  "bool(bool): bool": same,
  "bool(string): bool": toBool,
  "bytes(bytes): bytes": same,
  "bytes(string): bytes": (text: string) => Buffer.from(text),
  "string(string): string": same,
  "string(int): string": String,
  "string(uint): string": String,
  "string(bool): string": String,
  "string(double): string": (value: number) =>
    String(value)
      .replace(/^Infinity/, "+Inf")
      .replace("Infinity", "Inf"),
  "string(bytes): string": decode,
  "string.startsWith(string): bool": (text: string, prefix: string) => text.startsWith(prefix),
  "string.endsWith(string): bool": (text: string, suffix: string) => text.endsWith(suffix),
  "string.lowerAscii(): string": (text: string) => text.toLowerCase(),
  "string.upperAscii(): string": (text: string) => text.toUpperCase(),
  "string.trim(): string": (text: string) => text.trim(),
  "bytes.string(): string": decode,
  "bytes.hex(): string": (bytes: Uint8Array) => bufferOf(bytes).toString("hex"),
  "bytes.base64(): string": (bytes: Uint8Array) => bufferOf(bytes).toString("base64"),
  "bytes.json(): map": (bytes: Uint8Array) => parseJson(decode(bytes)),
  "bytes.at(int): int": byteAt,
  "duration.getSeconds(): int": (span: Duration) => span.seconds,
  "duration.getMilliseconds(): int": (span: Duration) => BigInt(Number(span)),
  // Every zone of today is a whole number of minutes from UTC.
  ...Object.fromEntries(
    ["", "string"].flatMap((zone) => [
      [`timestamp.getSeconds(${zone}): int`, (time: Date) => BigInt(time.getUTCSeconds())],
      [`timestamp.getMilliseconds(${zone}): int`, (time: Date) => BigInt(time.getUTCMilliseconds())],
    ]),
  ),
  "optional.hasValue(): bool": (optional: Optional) => optional.hasValue(),
  "optional.value(): dyn": (optional: Optional) => optional.value(),
};
