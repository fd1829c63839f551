/** From a request to its value, through all its pages. An `http` source and a poll both fetch here. */
import { createHash } from "node:crypto";
import LinkHeader from "http-link-header";
import { UserError } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import { ACCEPT, parseReply } from "../context/http/reply.ts";
import type { HttpRequest } from "../context/http/request.ts";
import { redactorOfSecrets } from "../telemetry/redact.ts";
import { get, type Reply } from "./get.ts";
import { type HttpSettings, type Route, routeOf } from "./routes.ts";

const MAX_PAGES = 1000;
const MAX_TOTAL_BYTES = 20 * 1024 * 1024;
/** All pages together may take this many times the time-out of one. */
const PAGED_TIMEOUTS = 10;

/** What tells a later reply from this one. */
export type Version = { digest: string; etag: string | null; last_modified: string | null };

type Options = { known?: Version; stopping?: AbortSignal };

/** `value` is undefined when the reply is the `known` one, which is then not parsed. Neither it nor an error holds a secret. */
export async function fetchHttp(
  request: HttpRequest,
  settings: HttpSettings,
  { known, stopping }: Options = {},
): Promise<{ value?: Json; version: Version }> {
  const route = routeOf(request, settings);
  const redact = redactorOfSecrets(route.secrets);
  try {
    const pages = await getPages(route, request, { known, stopping });
    const version = versionOf(pages, known);
    if (version.digest === known?.digest) return { version };
    const values = pages.map((page) => parseReply(page, request.parse ?? "json"));
    return { version, value: redact.json(request.pages ? values.flatMap((page) => page ?? []) : (values[0] ?? null)) };
  } catch (error) {
    if (error instanceof Error) error.message = redact.text(error.message);
    throw error;
  }
}

async function getPages(
  route: Route,
  { parse, pages, timeout }: HttpRequest,
  { known, stopping }: Options,
): Promise<Reply[]> {
  const accept = ACCEPT[parse ?? "json"];
  const conditions = {
    ...(known?.etag && { "if-none-match": known.etag }),
    ...(known?.last_modified && { "if-modified-since": known.last_modified }),
  };
  // An unchanged first page says nothing of the later ones.
  if (!pages) return [await get(route, route.first, { accept, ...conditions }, timeout, stopping)];

  const list = `the pages of ${route.shown(route.first)}`;
  const deadline = performance.now() + timeout * PAGED_TIMEOUTS;
  const replies: Reply[] = [];
  const asked = new Set<string>();
  let bytes = 0;
  for (let url: URL | null = route.first; url; ) {
    if (asked.has(url.href)) throw new UserError(`${list} go in a circle`);
    if (replies.length === MAX_PAGES) throw new UserError(`${list} are more than ${MAX_PAGES}; ask for larger ones`);
    if (performance.now() > deadline) throw new UserError(`${list} took more than ${PAGED_TIMEOUTS} times "timeout"`);
    const reply = await get(route, url, { accept }, timeout, stopping);
    asked.add(url.href).add(reply.url.href);
    replies.push(reply);
    bytes += reply.body?.length ?? 0;
    if (bytes > MAX_TOTAL_BYTES) throw new UserError(`${list} hold more than 20 MiB; ask for less`);
    url = nextPage(route, reply);
  }
  return replies;
}

function nextPage(route: Route, { url, headers }: Reply): URL | null {
  let next: string | undefined;
  try {
    next = LinkHeader.parse(headers.get("link") ?? "").rel("next")[0]?.uri;
  } catch {
    throw new UserError(`${route.shown(url)} answered with a Link header that cannot be read`);
  }
  return next === undefined ? null : route.follow(next, url, `the page after ${route.shown(url)}`);
}

function versionOf(pages: Reply[], known?: Version): Version {
  const [first] = pages;
  if (known && !first?.body) return known;
  const hash = createHash("sha256");
  for (const { body } of pages) hash.update(body ?? "");
  const header = (name: string): string | null => first?.headers.get(name) ?? null;
  // The date counts whole seconds, so it would hide a second change in the second of this reply.
  const isSettled = Date.parse(header("last-modified") ?? "") < (Date.parse(header("date") ?? "") || Date.now() - 1000);
  return {
    digest: hash.digest("hex"),
    etag: header("etag"),
    last_modified: isSettled ? header("last-modified") : null,
  };
}
