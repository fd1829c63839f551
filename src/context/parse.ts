/** Other people's JSON and YAML as values. */
import { parse } from "yaml";
import { messageOf, UserError } from "../common/errors.ts";
import { intOf, type Json, readJson } from "../common/json.ts";
import { whyYamlTooLarge } from "../language/files/yaml-size.ts";

const MAX_DEPTH = 64;
const MAX_VALUES = 1_000_000;

/** `what` names the text in a message. Blank text is null. */
export function parseData(text: string, format: "json" | "yaml", what: string): Json {
  if (text.trim() === "") return null;
  const excess = format === "yaml" && whyYamlTooLarge(text);
  if (excess) throw new UserError(`${what} ${excess}`);
  let value: unknown;
  try {
    // The library's search for duplicate keys takes quadratic time. As in JSON, the last one counts.
    const options = { merge: true, uniqueKeys: false, logLevel: "error", intAsBigInt: true } as const;
    value = format === "json" ? readJson(text) : parse(text, options);
  } catch (error) {
    // Without the lines that the parsers quote: the text may be private, and this message goes to the log.
    const [cause] = messageOf(error).split(/:?\n|, (?:\.\.\.)?"/);
    throw new UserError(`${what} is not valid ${format.toUpperCase()}: ${cause}`);
  }
  checkShape(value, what);
  // YAML also has dates, binary data and infinite numbers.
  if (format === "json") return value as Json;
  return JSON.parse(JSON.stringify(value ?? null, (_key, part) => (typeof part === "bigint" ? intOf(part) : part)));
}

/** Aliases can make a short YAML text endless. */
function checkShape(root: unknown, what: string): void {
  let values = 0;
  function visit(value: unknown, depth: number): void {
    if (depth > MAX_DEPTH) throw new UserError(`${what} is nested more than ${MAX_DEPTH} deep`);
    if (++values > MAX_VALUES) throw new UserError(`${what} holds more than ${MAX_VALUES} values`);
    if (typeof value === "object" && value !== null) for (const part of Object.values(value)) visit(part, depth + 1);
  }
  visit(root, 0);
}
