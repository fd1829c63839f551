/** Runs an action as one signed HTTP request. */
import { createHmac } from "node:crypto";
import { exchangeOnce, Unanswered } from "../../../actions/shared/exchange.ts";
import { writeJson } from "../../../common/json.ts";
import type { HttpRunner } from "../../../language/actions/operator-action.ts";
import { BASE_URL } from "../../../language/actions/runner.ts";
import { fillValue } from "../../../language/actions/templates.ts";
import { ExpressionError } from "../../../language/expressions/error.ts";
import { textOf } from "../../../language/expressions/values.ts";
import { expand } from "../../../language/templates/expand.ts";
import { fillText, fillUrl } from "../../../language/templates/fill.ts";
import { compileTemplate } from "../../../language/templates/template.ts";
import { type ActionReply, AttemptFailure, type Invocation, outputOf } from "./runner.ts";

export async function runHttp(http: HttpRunner, invocation: Invocation): Promise<ActionReply> {
  const { idempotencyKey, scope, signal } = invocation;
  const { method } = http;
  const url = fillAddress(http.url, invocation);
  const content = http.body === undefined ? invocation.input : fillValue(http.body, scope);
  const hasBody = http.body !== undefined || (method !== "GET" && method !== "DELETE");
  const body = hasBody ? writeJson(content) : undefined;

  const timestamp = String(Math.floor(Date.now() / 1000));
  const signed = [timestamp, idempotencyKey, method, url.pathname + url.search, body ?? ""].join("\n");
  const signature = createHmac("sha256", invocation.secrets[http.sign_with] ?? "").update(signed);
  const headers = new Headers({
    accept: "application/json",
    "user-agent": "activity-core",
    ...(hasBody ? { "content-type": "application/json" } : {}),
    "idempotency-key": idempotencyKey,
    "x-activity-attempt": String(invocation.attempt),
    "x-activity-timestamp": timestamp,
    "x-activity-signature": `sha256=${signature.digest("hex")}`,
  });
  for (const [name, template] of Object.entries(http.headers)) {
    const value = textOf(fillValue(template, scope)).trim();
    if (/[^\P{Cc}\t]/u.test(value))
      throw new ExpressionError(`the header ${name} cannot hold a line break or control character`);
    // Headers are bytes, so other characters go as UTF-8.
    headers.set(name, Buffer.from(value).toString("latin1"));
  }

  const { status, text, retryAfterMs } = await exchangeOnce(url, { method, headers, body, signal }).catch((error) => {
    signal.throwIfAborted();
    throw error instanceof Unanswered
      ? new AttemptFailure(error.message, { final: error.kind === "too large" })
      : error;
  });
  if ((status >= 200 && status < 300) || http.accept.includes(status))
    return { code: status, output: outputOf(text, invocation.action.output) };
  const final = status < 500 && ![408, 425, 429].includes(status);
  const redirect = status < 400 ? ", a redirect, which is never followed" : "";
  const details = { code: status, final, retryAfterMs, said: text };
  throw new AttemptFailure(`the server answered ${status}${redirect}`, details);
}

/** The operator's base and the filled rest. No message shows the address, which may be a secret. */
function fillAddress(written: string, { scope, secrets, variables }: Invocation): URL {
  const [start = "", , name = ""] = BASE_URL.exec(written) ?? [];
  const base = (secrets[name] ?? variables[name] ?? "").trim();
  const template = compileTemplate(written.slice(start.length));
  for (const part of expand(template, scope)) {
    if (typeof part === "string" && part.includes("?")) break;
    if (typeof part !== "string" && fillText([part], part.scope) === "") {
      throw new ExpressionError(`{{${part.source}}} is empty, which would change the path of the address`);
    }
  }
  const rest = fillUrl(template, scope);
  const address = (rest.startsWith("/") ? base.replace(/\/+$/, "") : base) + rest;
  const url = URL.canParse(address) ? new URL(address) : null;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new ExpressionError(`${name} must be an http:// or https:// address with no user name in it`);
}
