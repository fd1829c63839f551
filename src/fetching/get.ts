/** One GET, with its redirects. No message quotes what the server has said. */
import { messageOf, UserError } from "../common/errors.ts";
import { SourceUnavailable } from "../context/errors.ts";
import { isRedirect, networkError, readBody, retryAfterMs } from "../trackers/http/wire.ts";
import type { Route } from "./routes.ts";

const MAX_REPLY_BYTES = 5 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const TRANSIENT_STATUSES = [429, 502, 503, 504];
/** The connection was refused or dropped, or the name server did not answer. */
const TRANSIENT_CODES = ["ECONNREFUSED", "ECONNRESET", "UND_ERR_SOCKET", "EAI_AGAIN"];

export interface Reply {
  /** After the redirects. */
  url: URL;
  headers: Headers;
  /** Null when a conditional request finds it unchanged. */
  body: Buffer | null;
}

/** `timeoutMs` is for all of it: every redirect, and the last byte. */
export async function get(
  route: Route,
  start: URL,
  given: Record<string, string>,
  timeoutMs: number,
  stopping?: AbortSignal,
): Promise<Reply> {
  const { shown } = route;
  // `AbortSignal.any` would leave a reference on `stopping` for each request of a poll.
  const controller = new AbortController();
  const { signal } = controller;
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, timeoutMs);
  stopping?.addEventListener("abort", abort);
  const headers = { "user-agent": "activity-core", ...given, ...route.headers };
  const isConditional = "if-none-match" in given || "if-modified-since" in given;
  let url = start;
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await fetch(url, { headers, signal, redirect: "manual" });
      if (response.status === 304 && isConditional) return { url, headers: response.headers, body: null };
      if (response.ok) {
        const body = await readBody(response, MAX_REPLY_BYTES);
        if (body === null) throw new UserError(`${shown(url)} answered with more than 5 MiB; ask it for less`);
        return { url, headers: response.headers, body };
      }
      await response.body?.cancel();
      const location = isRedirect(response) && response.headers.get("location");
      const message = `${shown(url)} answered ${response.status}`;
      const waitMs = Math.max(retryAfterMs(response.headers) || 0, 0);
      // Some services, such as GitHub, answer 403 at their rate limit.
      if (TRANSIENT_STATUSES.includes(response.status) || (response.status === 403 && waitMs > 0)) {
        throw new SourceUnavailable(message, url.host, waitMs);
      }
      if (!location) throw new UserError(message);
      url = route.follow(location, url, `the address to which ${shown(url)} redirects`);
    }
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (signal.aborted) throw new UserError(`${shown(url)} took more than ${timeoutMs} ms; raise "timeout"`);
    const cause = networkError(error);
    const message = `${shown(url)} cannot be read (${messageOf(cause)})`;
    throw TRANSIENT_CODES.includes(Object(cause).code)
      ? new SourceUnavailable(message, url.host)
      : new UserError(message);
  } finally {
    clearTimeout(timer);
    stopping?.removeEventListener("abort", abort);
  }
  throw new UserError(`${shown(url)} is reached by more than ${MAX_REDIRECTS} redirects; name the last address`);
}
