/** The `http` context source: a GET for JSON, from allowed hosts only, that carries no credentials of ours. */
import { messageOf, UserError } from "../../language/errors.ts";
import { isAmong } from "../../language/policy/globs.ts";
import { isRedirect, networkError, readText } from "../../trackers/http/wire.ts";

const MAX_REPLY_BYTES = 5 * 1024 * 1024;
const MAX_REDIRECTS = 5;

/** The text at the address. `timeoutMs` is for all of it: every redirect, and the last byte. */
export async function fetchText(address: string, timeoutMs: number, allowedHosts: string[]): Promise<string> {
  const signal = AbortSignal.timeout(timeoutMs);
  let url = allowedUrl(address, undefined, allowedHosts);
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const headers = { accept: "application/json", "user-agent": "activity-core" };
      const response = await fetch(url, { headers, signal, redirect: "manual" });
      if (response.ok) {
        const text = await readText(response, MAX_REPLY_BYTES);
        if (text === null) throw new UserError(`${shown(url)} answered with more than 5 MiB; ask it for less`);
        return text;
      }
      await response.body?.cancel();
      const location = isRedirect(response) && response.headers.get("location");
      if (!location) throw new UserError(`${shown(url)} answered ${response.status}`);
      url = allowedUrl(location, url, allowedHosts);
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (signal.aborted) throw new UserError(`${shown(url)} took more than ${timeoutMs} ms; raise "timeout"`);
    throw new UserError(`${shown(url)} cannot be read (${messageOf(networkError(error))})`);
  }
  throw new UserError(`${shown(url)} is reached by more than ${MAX_REDIRECTS} redirects; name the last address`);
}

/** Without the query, which may hold a key. */
function shown(url: URL): string {
  return url.origin + url.pathname.slice(0, 200);
}

function allowedUrl(address: string, from: URL | undefined, allowedHosts: string[]): URL {
  const subject = from ? `the address to which ${shown(from)} redirects` : "the address";
  const url = URL.canParse(address, from?.href) ? new URL(address, from) : null;
  if (!url || !/^https?:$/.test(url.protocol)) throw new UserError(`${subject} is no http:// or https:// URL`);
  if (url.username || url.password) throw new UserError(`${subject} holds a login, which is never sent`);
  const isLeftOut = allowedHosts.some((entry) => entry.startsWith("!") && covers(entry.slice(1), url));
  if (!isLeftOut && allowedHosts.some((entry) => covers(entry, url))) return url;
  throw new UserError(`${subject} is on ${url.host}, which the operator has not listed in HTTP_ALLOWED_HOSTS`);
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
