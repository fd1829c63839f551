/** One request over the wire, with the care that `fetch` does not take: redirects, size, and whether it was sent. */

import { messageOf } from "../../common/errors.ts";
import { refusal } from "../refusals.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Query } from "./url.ts";
import { isRedirect, networkError, neverConnected, readText } from "./wire.ts";

export interface Server {
  /** For messages: `Gitea`. */
  name: string;
  /** What API paths are appended to. */
  url: string;
  /** The settings that hold its address and its credentials. */
  settings: { url?: string; token?: string };
  /** The query that asks a forge for the first few items of a list, as cheaply as it can give them. */
  shortList?(size: number): Query;
  /** Corrects a same-origin redirect from a server that does not know the address at which we reach it. */
  relocate?(target: URL): URL;
}

export interface Sending extends Call {
  /** This is the very request that makes an issue or a comment. */
  creates?: boolean;
  /** It has no token, so a redirect to a login elsewhere is its answer. */
  anonymous?: boolean;
}

const MAX_REDIRECTS = 5;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** The error for a request that got no usable answer. */
export function unanswered(sending: Sending, message: string, retryAt?: Date): TrackerError {
  return new TrackerError(sending.creates ? "unclear" : "unavailable", message, retryAt);
}

/** Like `fetch`, but the reply has arrived whole when this resolves, and every failure is a TrackerError. */
export async function exchange(
  server: Server,
  address: string,
  init: RequestInit,
  sending: Sending,
): Promise<Response> {
  const { method = "GET" } = init;
  let url = new URL(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetchWhole(server, url, init, sending);
    if (!isRedirect(response)) return response;
    const location = response.headers.get("location");
    const target = location && URL.canParse(location, url.href) ? new URL(location, url) : null;
    if (sending.anonymous && target?.origin !== url.origin) return response;

    const { status } = response;
    const message = `${server.name} redirected a ${method} request (${status}) to ${target?.origin ?? "nowhere"}, which is not followed. Set ${server.settings.url} to the address at which its API answers directly.`;
    // These two may mean "done, now see this page", so sending the write again could repeat it.
    if (method !== "GET" && (status === 302 || status === 303)) throw unanswered(sending, message);
    if (target?.origin !== url.origin) {
      throw new TrackerError(status === 301 || status === 308 ? "permanent" : "unavailable", message);
    }
    url = server.relocate?.(target) ?? target;
  }
  throw refusal(`${server.name} redirects in a circle. Check ${server.settings.url}.`);
}

async function fetchWhole(server: Server, url: URL, init: RequestInit, sending: Sending): Promise<Response> {
  const { signal } = sending;
  if (signal.aborted) throw new TrackerError("unavailable", `Time ran out before ${server.name} could be asked.`);
  try {
    const response = await fetch(url, { ...init, signal, redirect: "manual" });
    const text = await readText(response, MAX_REPLY_BYTES);
    if (text === null) {
      const kind = sending.creates ? "unclear" : "permanent";
      throw new TrackerError(kind, `A reply from ${server.name} is over 64 MiB. Ask for less.`);
    }
    const body = response.ok ? text : withoutToken(text, init);
    return new Response(body || null, { status: response.status, headers: response.headers });
  } catch (error) {
    if (error instanceof TrackerError) throw error;
    if (signal.aborted) throw unanswered(sending, `${server.name} at ${url.origin} did not answer in time.`);
    const cause = networkError(error);
    const why = withoutToken(messageOf(cause).trim(), init);
    if (!neverConnected(cause))
      throw unanswered(sending, `The connection to ${server.name} at ${url.origin} broke (${why}).`);
    throw new TrackerError(
      "unavailable",
      `${server.name} cannot be reached at ${url.origin} (${why}). Check that it runs and that ${server.settings.url} is right.`,
    );
  }
}

/** Some servers quote the token that they refuse. A very short one is no secret, and would match ordinary words. */
function withoutToken(text: string, init: RequestInit): string {
  const token = new Headers(init.headers).get("authorization")?.split(" ").at(-1) ?? "";
  return token.length < 8 ? text : text.replaceAll(token, "[token]");
}
