/** One request over the wire, with the care that `fetch` does not take: redirects, size, and whether it was sent. */
import { messageOf } from "../../language/errors.ts";
import { type Call, TrackerError } from "../sink.ts";

export interface Server {
  /** For messages: `Gitea`. */
  name: string;
  /** What API paths are appended to. */
  url: string;
  /** The settings that hold its address and its credentials. */
  settings: { url: string; token: string };
  /** Corrects a same-origin redirect from a server that does not know the address at which we reach it. */
  relocate?(target: URL): URL;
}

export interface Attempt extends Call {
  /** This is the very request that makes an issue or a comment. */
  creates?: boolean;
}

const MAX_REDIRECTS = 5;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;
const REDIRECTS = [301, 302, 303, 307, 308];

/** The error for a request that got no usable answer. */
export function unanswered(attempt: Attempt, message: string, retryAt?: Date): TrackerError {
  return new TrackerError(attempt.creates ? "unclear" : "unavailable", message, retryAt);
}

/** Like `fetch`, but the reply has arrived whole when this resolves, and every failure is a TrackerError. */
export async function exchange(
  server: Server,
  address: string,
  init: RequestInit,
  attempt: Attempt,
): Promise<Response> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetchWhole(server, url, init, attempt);
    if (!REDIRECTS.includes(response.status)) return response;
    url = redirectTarget(server, url, response, init.method ?? "GET", attempt);
  }
  throw new TrackerError("permanent", `${server.name} redirects in a circle. Check ${server.settings.url}.`);
}

function redirectTarget(server: Server, from: URL, response: Response, method: string, attempt: Attempt): URL {
  const { status } = response;
  const location = response.headers.get("location");
  const target = location && URL.canParse(location, from.href) ? new URL(location, from) : null;
  const message = `${server.name} redirected a ${method} request (${status}) to ${target?.origin ?? "nowhere"}, which is not followed. Set ${server.settings.url} to the address at which its API answers directly.`;
  // These two may mean "done, now see this page", so sending the write again could repeat it.
  if (method !== "GET" && (status === 302 || status === 303)) throw unanswered(attempt, message);
  if (target?.origin !== from.origin) {
    throw new TrackerError(status === 301 || status === 308 ? "permanent" : "unavailable", message);
  }
  return server.relocate?.(target) ?? target;
}

async function fetchWhole(server: Server, url: URL, init: RequestInit, attempt: Attempt): Promise<Response> {
  const { signal } = attempt;
  if (signal.aborted) throw new TrackerError("unavailable", `Time ran out before ${server.name} could be asked.`);
  try {
    const response = await fetch(url, { ...init, signal, redirect: "manual" });
    const text = await readText(server, response, attempt);
    const body = response.ok ? text : withoutToken(text, init);
    return new Response(body || null, { status: response.status, headers: response.headers });
  } catch (error) {
    if (error instanceof TrackerError) throw error;
    if (signal.aborted) throw unanswered(attempt, `${server.name} at ${url.origin} did not answer in time.`);
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const first: unknown = cause instanceof AggregateError ? cause.errors[0] : cause;
    const why = withoutToken(messageOf(first).trim(), init);
    if (!neverConnected(first))
      throw unanswered(attempt, `The connection to ${server.name} at ${url.origin} broke (${why}).`);
    throw new TrackerError(
      "unavailable",
      `${server.name} cannot be reached at ${url.origin} (${why}). Check that it runs and that ${server.settings.url} is right.`,
    );
  }
}

async function readText(server: Server, response: Response, attempt: Attempt): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) {
      throw new TrackerError(
        attempt.creates ? "unclear" : "permanent",
        `A reply from ${server.name} is over 64 MiB. Ask for less.`,
      );
    }
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Name resolution, the TCP connection or the TLS handshake failed, so no byte of the request left. */
export function neverConnected(cause: unknown): boolean {
  if (!(cause instanceof Error)) return false;
  const { code = "", syscall, message }: NodeJS.ErrnoException = cause;
  return (
    syscall === "connect" ||
    syscall === "getaddrinfo" ||
    /CONNECT_TIMEOUT|CERT|UNABLE_TO_VERIFY|WRONG_VERSION_NUMBER/.test(code) ||
    /^bad port$|before secure TLS connection/.test(message)
  );
}

/** Some servers quote the token that they refuse. A very short one is no secret, and would match ordinary words. */
function withoutToken(text: string, init: RequestInit): string {
  const token = new Headers(init.headers).get("authorization")?.split(" ").at(-1) ?? "";
  return token.length < 8 ? text : text.replaceAll(token, "[token]");
}
