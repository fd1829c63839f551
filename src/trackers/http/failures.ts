/** What a failure status means: its kind, its cause and its cure. */

import { inMs } from "../../common/backoff.ts";
import { isJsonObject } from "../../common/json.ts";
import { refusal } from "../refusals.ts";
import { TrackerError } from "../sink.ts";
import { type Sending, type Server, unanswered } from "./exchange.ts";
import { msUntil, retryAfterMs } from "./wire.ts";

export interface Reply {
  status: number;
  headers: Headers;
  /** Parsed JSON, or else the text. */
  data: unknown;
}

type Request = Sending & { method?: string; path: string };

const DEFAULT_WAIT_MS = 60_000;
/** GitHub's longest window is an hour. A header that asks for more must not stop all tasks for that long. */
export const LONGEST_WAIT_MS = 3_660_000;

const LOCKED_ACCOUNT = /account (is not activated|is prohibited|was suspended)|must change your password/i;

/** The tracker refuses our token or our account, and so every request. */
export class AccountRefused extends TrackerError {
  constructor(message: string) {
    super("unavailable", message);
  }
}

/** A refusal that holds for every request, whatever it asks: a bad token, a locked account or a rate limit. */
export function outageOf(server: Server, reply: Reply): TrackerError | null {
  if (reply.status === 401) {
    return new AccountRefused(
      `${server.name} refuses our credentials (401${quote(reply)}). Renew ${server.settings.token} and restart.`,
    );
  }
  if (reply.status === 403 && LOCKED_ACCOUNT.test(complaint(reply))) {
    return new AccountRefused(`${server.name} has locked our account (403${quote(reply)}). Unlock it there.`);
  }
  if (!isRateLimit(reply)) return null;
  const stated = retryTime(reply.headers);
  return new TrackerError(
    "unavailable",
    `${server.name}'s rate limit is reached.`,
    stated ?? inMs(DEFAULT_WAIT_MS),
    stated && !/secondary rate limit/i.test(complaint(reply)) ? "ends" : "at least",
  );
}

export function failureOf(server: Server, request: Request, reply: Reply): TrackerError {
  const { status } = reply;
  // A repository's whole name can be one part of the path.
  const path = request.path.replaceAll("%2F", "/");
  const what = `${server.name} answered ${request.method ?? "GET"} ${path} with ${status}${quote(reply)}.`;
  if (status >= 500 || status === 408 || status === 499) return unanswered(request, what, retryTime(reply.headers));
  // An API refuses in JSON. A bare 404 comes from a proxy whose server is away, or from a wrong address.
  if (status === 404 && !reply.headers.get("content-type")?.includes("json")) {
    return new TrackerError("unavailable", `${what} Check that it runs and that ${server.settings.url} is right.`);
  }
  return refusal(`${what} ${cure(server, reply)}`);
}

/** The tracker's own words for a refusal, on one short line. */
export function complaint({ data }: Reply): string {
  const parts = isJsonObject(data) ? [data.message ?? data.error, data.errors].flat() : [data];
  const text = parts
    .filter(Boolean)
    .map((part) => (typeof part === "string" ? part : JSON.stringify(part)))
    .join(" ");
  if (text.trimStart().startsWith("<")) return "";
  const start = text.slice(0, 400);
  return start.replace(/[\s\p{Cc}\p{Surrogate}]+/gu, " ").trim();
}

function quote(reply: Reply): string {
  const text = complaint(reply);
  return text && `: "${text}"`;
}

function cure(server: Server, reply: Reply): string {
  const { token } = server.settings;
  if (reply.status === 423 || /archived/i.test(complaint(reply))) {
    return "The repository is archived: unarchive it, or name another.";
  }
  const cures: Record<number, string> = {
    403: `Give ${token} and its account the right to do this; docs/reference/trackers.md lists the rights.`,
    404: `It does not exist, is switched off, or is hidden from ${token}: check the name, the repository's settings and the account's access.`,
    410: "The issue was deleted, or the repository's issues are switched off: switch them on, or name another.",
    412: "The issue is blocked by open issues: close those first, or remove the dependency.",
    413: "Shorten the text, or raise the size limit of the server or its proxy.",
  };
  return cures[reply.status] ?? "Correct what it objects to.";
}

function isRateLimit(reply: Reply): boolean {
  const { status, headers } = reply;
  if (status === 422) return /submitted too quickly/i.test(complaint(reply));
  if (status !== 403) return status === 429;
  return (
    headers.has("retry-after") ||
    isExhausted(headers) ||
    /rate limit|abuse detection|temporarily blocked/i.test(complaint(reply))
  );
}

function isExhausted(headers: Headers): boolean {
  return headers.get("x-ratelimit-remaining") === "0";
}

function retryTime(headers: Headers): Date | undefined {
  const reset = headers.get("x-ratelimit-reset");
  const untilReset = reset && isExhausted(headers) && !headers.get("retry-after");
  const wait = untilReset ? msUntil(Number(reset) * 1000, headers) : retryAfterMs(headers);
  return Number.isNaN(wait) ? undefined : inMs(Math.min(Math.max(wait, 1000), LONGEST_WAIT_MS));
}
