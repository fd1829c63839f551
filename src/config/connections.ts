/** The operator's connections: `CONNECTION_<NAME>_URL` and `CONNECTION_<NAME>_HEADERS`. */
import { unescape as percentDecode } from "node:querystring";
import { isJsonObject } from "../common/json.ts";
import { memoizeWeakly } from "../common/memoize.ts";

export interface Connection {
  /** Without its login, which is in `headers`. */
  url: string;
  /** With names in lower case. */
  headers: Record<string, string>;
  /** The parts of the two settings that have to be hidden wherever they turn up. */
  secrets: string[];
}

type Variables = Readonly<Record<string, string>>;

/** What the names of a connection's variables begin with. `status-page` and `STATUS_PAGE` are one connection. */
export function connectionPrefix(name: string): string {
  return `CONNECTION_${name.toUpperCase().replaceAll("-", "_")}`;
}

/**
 * The connections by their prefix, and what is wrong with the others. No message repeats a value. A variable of such a
 * name may be another program's, so a mistake matters only to what uses that connection.
 */
export const readConnections = memoizeWeakly((variables: Variables) => {
  const prefixes = Object.keys(variables).flatMap((name) => /^CONNECTION_\w+(?=_(?:URL|HEADERS)$)/.exec(name) ?? []);
  const connections = new Map<string, Connection>();
  const mistakes = new Map<string, string>();
  for (const prefix of new Set(prefixes)) {
    const url = readUrl(variables[`${prefix}_URL`]);
    const headers = readHeaders(variables[`${prefix}_HEADERS`] ?? "{}");
    if (typeof url === "string") mistakes.set(prefix, `${prefix}_URL ${url}`);
    else if (typeof headers === "string") mistakes.set(prefix, `${prefix}_HEADERS ${headers}`);
    else connections.set(prefix, connectionOf(url, headers));
  }
  return { connections, mistakes };
});

/** The address, or what is wrong with it. */
function readUrl(text: string | undefined): URL | string {
  if (text === undefined) return "must be set, since the connection has headers";
  return /^\s*https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : "must be an http:// or https:// address";
}

const EXAMPLE = `must be a JSON object of texts, such as '{"Authorization": "Bearer …"}'`;

/** The headers, or what is wrong with them. The libraries' own messages would quote the value. */
function readHeaders(text: string): Headers | string {
  let given: unknown;
  try {
    given = JSON.parse(text);
  } catch {
    return EXAMPLE;
  }
  if (!isJsonObject(given) || Object.values(given).some((value) => typeof value === "object")) return EXAMPLE;
  try {
    return new Headers(given as Record<string, string>);
  } catch {
    return "has a name or a value that HTTP does not allow, such as one with a line break or a curly quote";
  }
}

const HARMLESS_HEADER = /^(accept.*|content-type|user-agent|cache-control|prefer)$|version$/;
const SECRET_PARAMETER = /auth(?!or(?!i))|token|key$|secret|pass|sig|credential|session/i;

function connectionOf(url: URL, headers: Headers): Connection {
  const [user, password] = [percentDecode(url.username), percentDecode(url.password)];
  if ((user || password) && !headers.has("authorization")) {
    headers.set("authorization", `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`);
  }
  const secrets = [
    password || user,
    // A server may quote only the token of `Bearer TOKEN`, or one cookie's value.
    ...[...headers].flatMap(([name, value]) =>
      HARMLESS_HEADER.test(name) ? [] : [value, value.replace(/^\S+ +/, ""), ...valuesIn(value)],
    ),
    ...[...url.searchParams].flatMap(([name, value]) => (SECRET_PARAMETER.test(name) ? value : [])),
    ...[...url.pathname.split("/").map(percentDecode), ...[...url.searchParams].flat()].filter(looksRandom),
  ];
  return { url: url.origin + url.pathname + url.search, headers: Object.fromEntries(headers), secrets };
}

function valuesIn(pairs: string): string[] {
  return pairs.match(/(?<==["']?)[^\s"',;=]+/g) ?? [];
}

/** The other parts of an address are ordinary words, and hiding those would garble the replies. */
function looksRandom(text: string): boolean {
  return text.length >= 16 && /\d.*\d|[a-z][A-Z].*[a-z][A-Z]|secret|token/.test(text);
}
