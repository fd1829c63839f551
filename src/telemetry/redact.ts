/** Takes secrets out of text that leaves the process: logs, the ledger, and errors shown to callers. */
import { unescape as percentDecode } from "node:querystring";
import { isJsonObject, type Json } from "../common/json.ts";
import { readConnections } from "../config/connections.ts";

const SECRET_NAME = /TOKEN|SECRET|PASSWORD|(API|ACCESS|PRIVATE)_KEY$|^NOTIFY_URL/;
/** Hiding a shorter value would garble ordinary words, and give the value away. */
const MIN_LENGTH = 8;
const HIDDEN = "hidden";

/** Secrets that are told by their place or form. None reaches past a quote, so a line of JSON stays JSON. */
const FORMS = [
  /(?<=:\/\/)[^\s/"\\]{1,500}(?=@)/g,
  /(?<=\bBearer )[\w.~+/=-]{16,}/g,
  /(?<=[?&](?:access_token|token|password|api_key)=)[^\s&"\\]+/gi,
  /\bacn_[0-9a-f]{64}/g,
];

/** For text that may hold any secret among the service's variables. */
export function createRedactor(variables: Readonly<Record<string, string>>): (text: string) => string {
  const known = redactorOfSecrets([
    ...Object.entries(variables).flatMap(([name, value]) => secretsIn(name, value)),
    ...[...readConnections(variables).connections.values()].flatMap(({ secrets }) => secrets),
  ]);
  return (text) => FORMS.reduce((clean, form) => clean.replace(form, `[${HIDDEN}]`), known.text(text));
}

/** For secrets that have no names. */
export function redactorOfSecrets(secrets: string[]): Redactor {
  return redactorOf(Object.fromEntries(secrets.filter((secret) => secret.length >= MIN_LENGTH).entries()), HIDDEN);
}

function secretsIn(name: string, value: string): string[] {
  // Limits and paths are no secrets, whatever they are called.
  if (SECRET_NAME.test(name) && !/TOKENS_|_FILE$/.test(name)) return [value];
  return [...value.matchAll(/:\/\/(?:([^:@/]*):)?([^\s,/]+)@/g)].flatMap(([, user, password = ""]) =>
    // As in `activity:activity@`, where hiding the word would only garble the log.
    password === user ? [] : [password, percentDecode(password)],
  );
}

/** A line of a secret that has several, such as a private key, gives it away from this length. */
const TELLING_LINE = 16;

interface Redactor {
  text(text: string): string;
  json<Value extends Json>(value: Value): Value;
}

/** Replaces each secret with its name, or with `standIn`: as it is, and as JSON, a URL or Base64 would spell it. */
export function redactorOf(secrets: Record<string, string>, standIn?: string): Redactor {
  const names = new Map(Object.entries(secrets).flatMap(([name, value]) => spellings(value).map((one) => [one, name])));
  const longestFirst = [...names.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map((one) => one.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  const text = (given: string): string =>
    names.size ? given.replace(pattern, (one) => `[${standIn ?? names.get(one)}]`) : given;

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
