import { isJsonObject, type Json } from "../../../language/json.ts";

/** A line of a secret that has several, such as a private key, gives it away from this length. */
const TELLING_LINE = 16;

export interface Redactor {
  text(text: string): string;
  json<Value extends Json>(value: Value): Value;
}

/** Replaces each secret with its name: as it is, and as JSON, a URL or Base64 would spell it. */
export function createRedactor(secrets: Record<string, string>): Redactor {
  const names = new Map(Object.entries(secrets).flatMap(([name, value]) => spellings(value).map((one) => [one, name])));
  const longestFirst = [...names.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map((one) => one.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  const text = (given: string): string => (names.size ? given.replace(pattern, (one) => `[${names.get(one)}]`) : given);

  function json(value: Json): Json {
    if (typeof value === "string") return text(value);
    if (typeof value === "number") return names.has(String(value)) ? text(String(value)) : value;
    if (Array.isArray(value)) return value.map(json);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [text(key), json(part)]));
  }
  return { text, json: json as Redactor["json"] };
}

function spellings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const escaped = JSON.stringify(secret).slice(1, -1);
  const url = URL.canParse(secret) ? new URL(secret) : null;
  // A server that echoes a request shows a secret address in parts.
  const parts = url ? [url.pathname, url.search.slice(1), url.password] : secret.split(/\r?\n/);
  return [
    secret,
    secret.trim(),
    escaped,
    escaped.replaceAll("/", "\\/"),
    encodeURIComponent(bytes.toString()),
    bytes.toString("base64").replace(/=+$/, ""),
    bytes.toString("base64url"),
    ...parts.filter((part) => part.length >= TELLING_LINE),
  ].filter(Boolean);
}
