import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { stringify } from "yaml";
import { fence, markdown } from "./definitions.ts";

export function actionFile(keys: object) {
  return markdown(stringify(keys));
}

/** A definition that is run by hand, with one rule. */
export function manualDefinition(rule: object, frontmatter: object = {}) {
  const head = stringify({ trigger: { type: "manual" }, ...frontmatter });
  return markdown(head, fence("rule", stringify({ id: "main", ...rule })));
}

/** An object schema whose properties are all optional. */
export function having(properties: object) {
  return { type: "object", properties };
}

export function unique() {
  return randomUUID().slice(0, 8);
}

/** False for a zombie too, which nobody may collect in a container. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export interface Received {
  method: string;
  /** With the query, as it was sent. */
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

type Answer = { status?: number; headers?: Record<string, string>; body?: unknown };

/** A service that actions call. It records each request, and `answer` says what it replies. */
export async function startReceiver() {
  const server = createServer(async (incoming, response) => {
    const { method = "", url = "", headers } = incoming;
    const request = { method, url, headers, body: await text(incoming) };
    receiver.requests.push(request);
    const { status = 200, headers: extra, body = {} } = await receiver.answer(request);
    response.writeHead(status, extra).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const receiver = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [] as Received[],
    answer: (_request: Received): Answer | Promise<Answer> => ({}),
    reset() {
      receiver.requests.length = 0;
      receiver.answer = () => ({});
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
  return receiver;
}

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;
