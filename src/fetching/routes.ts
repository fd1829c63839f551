/** Where a request may go, with its redirects and further pages, and what it carries there. */
import { UserError } from "../common/errors.ts";
import { connectionPrefix, readConnections } from "../config/connections.ts";
import type { Settings } from "../config/settings.ts";
import { connectionTitle, type HttpRequest, mayClimb, whyNotPath } from "../context/http/request.ts";
import { isAmong } from "../language/policy/globs.ts";

export type HttpSettings = Pick<Settings, "HTTP_ALLOWED_HOSTS" | "variables">;

export interface Route {
  first: URL;
  headers: Record<string, string>;
  secrets: string[];
  /** The address that a reply to `from` names, or an error about `subject` if it may not be asked. */
  follow(address: string, from: URL, subject: string): URL;
  /** For messages. It never has the query, which may hold a key, or any part of a connection's URL. */
  shown(url: URL): string;
}

const SHOWN_LENGTH = 200;

export function routeOf(
  { url, connection, path }: Pick<HttpRequest, "url" | "connection" | "path">,
  settings: HttpSettings,
): Route {
  return connection ? connectionRoute(connection, path ?? "", settings) : openRoute(url ?? "", settings);
}

/** To allowed hosts only, and with no credentials of ours. */
function openRoute(address: string, { HTTP_ALLOWED_HOSTS: hosts }: HttpSettings): Route {
  function follow(address: string, from: URL | undefined, subject: string): URL {
    const url = webUrl(address, from, subject);
    const isLeftOut = hosts.some((entry) => entry.startsWith("!") && covers(entry.slice(1), url));
    if (!isLeftOut && hosts.some((entry) => covers(entry, url))) return url;
    throw new UserError(`${subject} is on ${url.host}, which the operator has not listed in HTTP_ALLOWED_HOSTS`);
  }
  const shown = (url: URL): string => url.origin + url.pathname.slice(0, SHOWN_LENGTH);
  return { first: follow(address, undefined, "the address"), headers: {}, secrets: [], follow, shown };
}

/** An entry is a host or a glob of hosts. If it also gives a scheme or a port, the address must have that too. */
function covers(entry: string, url: URL): boolean {
  const [, scheme, host = "", port] = /^(https?:)?(?:\/\/)?(\[.+\]|[^:/]+)(?::(\d+))?\/?$/i.exec(entry) ?? [];
  const actualPort = url.port || (url.protocol === "https:" ? "443" : "80");
  return (
    isAmong(url.hostname, [host]) &&
    (scheme?.toLowerCase() ?? url.protocol) === url.protocol &&
    (port ?? actualPort) === actualPort
  );
}

/** Only to the connection's URL and what lies under it. */
function connectionRoute(name: string, path: string, { variables }: HttpSettings): Route {
  const title = connectionTitle(name);
  const variable = `${connectionPrefix(name)}_URL`;
  const { connections, mistakes } = readConnections(variables);
  const connection = connections.get(connectionPrefix(name));
  if (!connection) {
    const cause = mistakes.get(connectionPrefix(name)) ?? `the operator can set ${variable}`;
    throw new UserError(`${title} is not set up; ${cause}`);
  }
  const mistake = whyNotPath(path);
  if (mistake) throw new UserError(`the path for ${title} ${mistake}`);
  const base = new URL(connection.url);
  const folder = base.pathname.replace(/\/?$/, "/");

  function follow(address: string, from: URL, subject: string): URL {
    const url = webUrl(address, from, subject);
    if (url.origin !== base.origin || !`${url.pathname}/`.startsWith(folder) || mayClimb(url.pathname)) {
      throw new UserError(`${subject} is outside ${variable}, so it is not asked`);
    }
    // The operator's parameters go with every request, and no other value can take their place.
    const isOwn = (pair: string): boolean =>
      [...new URLSearchParams(pair).keys()].some((key) => base.searchParams.has(key));
    const others = url.search
      .slice(1)
      .split("&")
      .filter((pair) => !isOwn(pair));
    url.search = [base.search.slice(1), ...others].filter(Boolean).join("&");
    return url;
  }
  const address = /^(\?|$)/.test(path) ? path : base.origin + folder + path.replace(/^\//, "");
  const asked = path.replace(/[?#].*/s, "").slice(0, SHOWN_LENGTH);
  const shown = (): string => (asked ? `${asked} at ${title}` : title);
  return { ...connection, first: follow(address, base, `the path for ${title}`), follow, shown };
}

function webUrl(address: string, from: URL | undefined, subject: string): URL {
  const url = URL.canParse(address, from?.href) ? new URL(address, from) : null;
  if (!url || !/^https?:$/.test(url.protocol)) throw new UserError(`${subject} is no http:// or https:// URL`);
  if (url.username || url.password) throw new UserError(`${subject} holds a login, which is never sent`);
  url.hash = "";
  return url;
}
