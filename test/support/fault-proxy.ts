/** An HTTP proxy that fails chosen requests in the ways that networks and trackers do. */
import { once } from "node:events";
import { createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export type Fault =
  | "pass"
  /** 500, and the server never sees the request. */
  | "fail"
  | "store-then-500"
  | "store-then-drop"
  /** 200 with a web page in place of the reply. */
  | "store-then-garble"
  /** Nothing is forwarded or answered until `release()`, even if the client gives up first. */
  | "hold"
  /** 429 with `Retry-After: 1`. */
  | "rate-limit"
  /** This reply, and the server never sees the request. */
  | { status: number; headers?: Record<string, string>; body?: unknown };

export interface ProxiedRequest {
  method: string;
  /** Without the query. */
  path: string;
  /** `decide` may change it. */
  query: URLSearchParams;
  headers: IncomingMessage["headers"];
  body: string;
}

/** A request that makes an issue or a comment, on any tracker. */
export function isCreation({ method, path }: ProxiedRequest): boolean {
  return method === "POST" && /\/(issues|comments|notes)$/.test(path);
}

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

/** `target` may have a path, which `url` then has too. */
export async function startFaultProxy(target: string) {
  const { origin, pathname } = new URL(target);
  const planned: { fault: Fault; matches: (request: ProxiedRequest) => boolean }[] = [];
  const held: (() => Promise<void>)[] = [];

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const proxy = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${pathname.replace(/\/$/, "")}`,
    /** Every request so far. */
    requests: [] as ProxiedRequest[],
    /** Decides for each request that `next` has no fault for. Replace it at will. */
    decide: (_request: ProxiedRequest): Fault => "pass",
    /** Applies `fault` once, to the next request that matches. */
    next(fault: Fault, matches = isCreation) {
      planned.push({ fault, matches });
    },
    heldCount: () => held.length,
    /** Forwards the held requests, and resolves when the server has answered them. */
    async release() {
      await Promise.all(held.splice(0).map((forward) => forward()));
    },
    /** Forgets the requests and the faults, and lets everything pass. */
    reset() {
      proxy.requests.length = planned.length = 0;
      proxy.decide = () => "pass";
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const body = await buffer(incoming);
    const { method = "GET", url = "/", headers } = incoming;
    const address = new URL(url, origin);
    const { pathname: path, searchParams: query } = address;
    const request = { method, path, query, headers, body: body.toString() };
    proxy.requests.push(request);
    const index = planned.findIndex(({ matches }) => matches(request));
    const fault = index < 0 ? proxy.decide(request) : planned.splice(index, 1)[0].fault;

    const answer = (status: number, extra: object, content: unknown) => {
      response.writeHead(status, {
        "content-type": typeof content === "string" ? "text/html" : "application/json",
        ...extra,
      });
      response.end(typeof content === "string" ? content : JSON.stringify(content));
    };
    const forward = async () => {
      const [reply] = await once(
        httpRequest(origin, { method, path: path + address.search, headers, agent: false }).end(body),
        "response",
      );
      const content = await buffer(reply);
      if (fault === "store-then-500") answer(500, {}, { message: "injected fault" });
      else if (fault === "store-then-drop") response.destroy();
      else if (fault === "store-then-garble") answer(200, {}, "<html>Sign in</html>");
      else response.writeHead(reply.statusCode, reply.headers).end(content);
    };

    if (typeof fault === "object") answer(fault.status, fault.headers ?? {}, fault.body ?? {});
    else if (fault === "fail") answer(500, {}, { message: "injected fault" });
    else if (fault === "rate-limit") answer(429, { "retry-after": "1" }, { message: "rate limit exceeded" });
    else if (fault === "hold") held.push(forward);
    else await forward();
  }

  return proxy;
}
