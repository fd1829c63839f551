/** Every attribute of every envelope passes through here: checked against its type, and made safe to store. */

import { isJsonObject, isLargeInt, type Json, type JsonObject } from "../../common/json.ts";
import { suggestion } from "../../common/nearest.ts";
import type { EventType, ValueType } from "../event.ts";

const MAX_DEPTH = 32;
/** Over twice the largest delivery. Only `for_each` can make more of one, by repeating a part. */
const MAX_CHARACTERS = 64 * 1024 * 1024;

/** A value that does not fit. Its message is for the sender. */
export class InvalidValue extends Error {
  override readonly name = "InvalidValue";
}

const UNSTORABLE = /[\0\p{Surrogate}]/gu;

/** Postgres refuses NUL and lone surrogates. Each becomes U+FFFD. */
export function cleanText(text: string): string {
  return text.replace(UNSTORABLE, "\ufffd");
}

/** A copy with `cleanText` applied to every text and key. */
export function cleanJson<T>(value: T): T;
export function cleanJson(value: unknown): unknown {
  if (typeof value === "string") return cleanText(value);
  if (Array.isArray(value)) return value.map(cleanJson);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [cleanText(key), cleanJson(part)]));
}

/** RFC 3339, and the other spellings of a zone that `date`, git and Postgres print: `+0100`, `+01`, `UTC`. */
const TIME_WITH_ZONE = /^(\d{4}-\d\d-(\d\d))[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d)(?::?(\d\d))?)$/i;

/** Null for any other text, and for a day that does not exist. */
export function parseTimestamp(text: string): Date | null {
  const [, date = "", day, clock, hours = "+00", minutes = "00"] = TIME_WITH_ZONE.exec(text) ?? [];
  const time = new Date(`${date}T${clock}${hours}:${minutes}`);
  const year = time.getUTCFullYear();
  // Date would move February 30 into March.
  return year >= 1 && year <= 9999 && new Date(date).getUTCDate() === Number(day) ? time : null;
}

/** RFC 3339 in UTC, with milliseconds only where there are some. */
export function formatTimestamp(date: Date): string {
  return date.toISOString().replace(".000Z", "Z");
}

export function readTimestamp(value: unknown, name: string): string {
  const time = typeof value === "string" && value.length < 100 && parseTimestamp(value);
  if (time) return formatTimestamp(time);
  throw mismatch(name, "a time with its zone, like 2027-01-04T09:00:00Z", value);
}

/** Reads the attributes of the events that come from one request or message, which share a limit of size. */
export class AttributeReader {
  private characters = 0;

  /** `partial` lets any attribute be left out. Throws InvalidValue. */
  read(given: Record<string, unknown>, { type, attributes: declared }: EventType, partial = false): JsonObject {
    for (const name in given) {
      if (Object.hasOwn(declared, name)) continue;
      throw new InvalidValue(`${type} has no attribute ${show(name)}${suggestion(name, Object.keys(declared))}`);
    }
    const attributes: JsonObject = {};
    for (const [name, attribute] of Object.entries(declared)) {
      const value = given[name];
      if (value == null && (partial || attribute.optional)) continue;
      if (value === undefined) throw new InvalidValue(`the attribute ${name} is missing`);
      attributes[name] = this.value(value, attribute.type, name, 1);
    }
    return attributes;
  }

  private value(value: unknown, type: ValueType, name: string, depth: number): Json {
    if (depth > MAX_DEPTH) throw new InvalidValue(`${name} is nested more than ${MAX_DEPTH} levels deep`);
    this.spend(1);
    switch (type.kind) {
      case "string":
      case "duration":
        if (value === null || typeof value === "string") return this.text(value ?? "");
        if (isLargeInt(value)) return this.text(value.$int);
        throw mismatch(name, "text", value);
      case "int":
        if (typeof value === "number" && Number.isSafeInteger(value)) return value;
        if (isLargeInt(value)) return { $int: this.text(value.$int) };
        throw mismatch(name, "a whole number", value);
      case "double":
        if (typeof value === "number" && Number.isFinite(value)) return value;
        if (isLargeInt(value)) return Number(value.$int);
        throw mismatch(name, "a number", value);
      case "bool":
        if (typeof value === "boolean") return value;
        throw mismatch(name, "true or false", value);
      case "timestamp":
        return readTimestamp(value, name);
      case "list": {
        const items = value ?? [];
        if (!Array.isArray(items)) throw mismatch(name, "a list", value);
        const inner = depth === 1 ? `an item of ${name}` : name;
        return items.map((item) => this.value(item, type.of, inner, depth + 1));
      }
      case "map": {
        const entries = value ?? {};
        if (!isJsonObject(entries)) throw mismatch(name, "an object", value);
        const inner = depth === 1 ? `a value in ${name}` : name;
        return Object.fromEntries(
          Object.entries(entries).map(([key, part]) => [this.text(key), this.value(part, type.of, inner, depth + 1)]),
        );
      }
      case "object":
      case "dyn":
        if (value === null || typeof value === "boolean") return value;
        if (typeof value === "string") return this.text(value);
        if (typeof value === "number") return this.value(value, { kind: "double" }, name, depth);
        if (isLargeInt(value)) return this.value(value, { kind: "int" }, name, depth);
        return this.value(value, { kind: Array.isArray(value) ? "list" : "map", of: { kind: "dyn" } }, name, depth);
    }
  }

  private text(text: string): string {
    this.spend(text.length);
    return cleanText(text);
  }

  private spend(characters: number): void {
    this.characters += characters;
    if (this.characters > MAX_CHARACTERS) throw new InvalidValue("the events would hold more than 64 MiB of text");
  }
}

export function mismatch(name: string, wanted: string, value: unknown): InvalidValue {
  return new InvalidValue(`${name} must be ${wanted}, not ${show(value)}`);
}

/** A sender's value, short and harmless enough for a message. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  if (value === null || typeof value !== "object") return String(value ?? "empty");
  if (isLargeInt(value)) return value.$int;
  return Array.isArray(value) ? "a list" : "an object";
}
