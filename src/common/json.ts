import { createHash } from "node:crypto";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** A JSON Schema document, or a part of one. */
export type JsonSchema = JsonObject;

/**
 * A whole number of 2^53 or more, which a JavaScript number would round. In this form its digits pass unchanged through
 * the bus, Prisma and Postgres. `readJson` makes it from other people's text, and `writeJson` writes it as a number again.
 */
export type LargeInt = { $int: string };

const LARGE_DIGITS = /^-?[1-9]\d{15,99}$/;

function isLarge(digits: string): boolean {
  return LARGE_DIGITS.test(digits) && !Number.isSafeInteger(Number(digits));
}

export function isLargeInt(value: unknown): value is LargeInt {
  const digits = (value as Partial<LargeInt> | null | undefined)?.$int;
  return typeof digits === "string" && isLarge(digits) && Object.keys(value as object).length === 1;
}

export function intOf(whole: bigint): number | LargeInt {
  const nearest = Number(whole);
  return Number.isSafeInteger(nearest) || !isLarge(`${whole}`) ? nearest : { $int: `${whole}` };
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isLargeInt(value);
}

/** Sixteen digits where a number can start. V8 searches ten times as fast when they are spelled out. */
const MAY_HOLD_LARGE_INT = new RegExp(String.raw`${"\\d".repeat(16)}(?<![^-\s:,[]\d{16})`);

/**
 * `JSON.parse` that keeps the digits of large whole numbers. Parsers written in JavaScript can do that too, but take
 * many times the time and memory on a delivery of 25 MiB.
 */
export function readJson(text: string): Json {
  const value = JSON.parse(text);
  if (!MAY_HOLD_LARGE_INT.test(text)) return value;
  let marked = "";
  let copied = 0;
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|"|-?\d[\d.eE+-]*/g)) {
    if (token === '"') inString = !inString;
    if (inString || !isLarge(token)) continue;
    marked += `${text.slice(copied, index)}{"$int":"${token}"}`;
    copied = index + token.length;
  }
  return copied === 0 ? value : JSON.parse(marked + text.slice(copied));
}

/** Inside a JSON string every quote has a backslash before it, so this finds only real objects. */
const WRITTEN_LARGE_INT = /\{\s*"\$int": ?"(-?\d+)"\s*\}/g;

function withNumbers(json: string, spell: (digits: string) => string): string {
  return json.replace(WRITTEN_LARGE_INT, (object, digits: string) => (isLarge(digits) ? spell(digits) : object));
}

/** JSON for people and for other programs. */
export function writeJson(value: unknown, indent?: number): string {
  return withNumbers(JSON.stringify(value ?? null, null, indent), String);
}

/** From 10^21 JavaScript writes an exponent. Where that loses no digit, it is the spelling that stored ids have. */
function canonicalInt(digits: string): string {
  const written = String(Number(digits));
  return written.replace(/\.|e.*/g, "") === digits.replace(/0+$/, "") ? written : digits;
}

/** JSON text with sorted keys, so that equal values give equal text, also after a trip through JSONB. */
export function canonicalJson(value: unknown): string {
  const sorted = JSON.stringify(value, (_key, part: unknown) =>
    isJsonObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part,
  );
  return withNumbers(sorted, canonicalInt);
}

/** 128 bits that identify a value. Stored ids are made with it, so its result must never change. */
export function digest(value: unknown): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex").slice(0, 32);
}
