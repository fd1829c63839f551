/** Takes secrets out of text that leaves the process: logs, and errors shown to callers. */
import { unescape as percentDecode } from "node:querystring";

const SECRET_NAME = /TOKEN|SECRET|PASSWORD|(API|ACCESS|PRIVATE)_KEY$/;
/** Hiding a shorter value would garble ordinary words, and give the value away. */
const MIN_LENGTH = 8;
const HIDDEN = "[hidden]";

/** Secrets that are told by their place or form. None reaches past a quote, so a line of JSON stays JSON. */
const FORMS = [
  /(?<=:\/\/)[^\s/"\\]{1,500}(?=@)/g,
  /(?<=\bBearer )[\w.~+/=-]{16,}/g,
  /(?<=[?&](?:access_token|token|password|api_key)=)[^\s&"\\]+/gi,
  /\bacn_[0-9a-f]{64}/g,
];

export function createRedactor(variables: Readonly<Record<string, string>>): (text: string) => string {
  const values = Object.entries(variables)
    .flatMap(([name, value]) => secretsIn(name, value))
    .filter((secret) => secret.length >= MIN_LENGTH)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]);
  // The longest first, since one may hold another.
  const secrets = [...new Set(values)].sort((a, b) => b.length - a.length);
  return (text) => [...secrets, ...FORMS].reduce<string>((clean, secret) => clean.replaceAll(secret, HIDDEN), text);
}

function secretsIn(name: string, value: string): string[] {
  // Limits and paths are no secrets, whatever they are called.
  if (SECRET_NAME.test(name) && !/TOKENS_|_FILE$/.test(name)) return [value];
  return [...value.matchAll(/:\/\/(?:([^:@/]*):)?([^\s,/]+)@/g)].flatMap(([, user, password = ""]) =>
    // As in `activity:activity@`, where hiding the word would only garble the log.
    password === user ? [] : [password, percentDecode(password)],
  );
}
