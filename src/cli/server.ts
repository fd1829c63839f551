/** For the commands that take `--server`: they ask a running service, and need no database or settings of its. */
import { MINUTE } from "../common/duration.ts";
import { messageOf, refuse, UserError } from "../common/errors.ts";
import { writeJson } from "../common/json.ts";
import type { Settings } from "../config/settings.ts";
import type { Problem } from "../language/problem.ts";

const TIMEOUT_MS = 5 * MINUTE;

export interface Server {
  host: string;
  /** Posts to a route whose reply lists the problems of files. */
  submit<Reply extends { problems: Problem[] }>(route: "check" | "backtest", body: object): Promise<Reply>;
}

export function serverAt(address: string, { ACTIVITY_API_TOKEN }: Settings): Server {
  const url = URL.canParse(address) ? new URL(address) : null;
  if (!url?.protocol.startsWith("http") || url.username || url.password) {
    refuse("--server must be the service's http:// or https:// address, without a login.");
  }
  const token = ACTIVITY_API_TOKEN?.trim();
  if (!token) {
    const cure = "The service's operator makes one with `activity-core tokens create`.";
    refuse(`--server needs ACTIVITY_API_TOKEN, a token with the read scope. ${cure}`);
  }
  const api = `${url.origin}${url.pathname.replace(/(\/api)?\/*$/, "")}/api`;
  return { host: url.host, submit: (route, body) => post(`${api}/${route}`, token, body) };
}

async function post<Reply extends { problems: Problem[] }>(
  endpoint: string,
  token: string,
  body: object,
): Promise<Reply> {
  const response = await fetch(endpoint, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: writeJson(body),
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new UserError(`Nothing answers at ${endpoint} (${messageOf(error.cause ?? error)}).`);
  });
  const reply = (await response.json().catch(() => null)) as (Reply & { error?: string }) | null;
  if (response.ok && Array.isArray(reply?.problems)) return reply;
  const reason = reply?.error ?? "Is that the address of activity-core?";
  throw new UserError(`${endpoint} answered ${response.status}. ${reason}`);
}
