/** A tracker's JSON API: a request gives a reply that the caller expects, or a TrackerError of the right kind. */
import type { z } from "zod";
import { exchange, type Sending, type Server, unanswered } from "./exchange.ts";
import { failureOf, outageOf, type Reply } from "./failures.ts";
import { type Query, withQuery } from "./url.ts";

export interface ApiRequest extends Sending {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  body?: object;
  headers?: Record<string, string>;
  /** Failure statuses that the caller deals with. A rate limit or a refused token is thrown all the same. */
  tolerate?: number[];
}

/** Sends a request with its credentials, and returns the reply whatever its status. */
export type Transport = (request: ApiRequest) => Promise<Reply>;

export type Api = ReturnType<typeof createApi>;

export function createApi(server: Server, transport: Transport) {
  let lag = 0;

  async function send(request: ApiRequest): Promise<Reply> {
    const reply = await transport(request);
    lag = Math.max(0, Date.now() - Date.parse(reply.headers.get("date") ?? "") || 0);
    if (reply.status < 300) return reply;
    const outage = outageOf(server, reply);
    if (!outage && request.tolerate?.includes(reply.status)) return reply;
    throw outage ?? failureOf(server, request, reply);
  }

  /** The body of a successful reply. Throws for a failure that was tolerated. */
  function parse<T>(schema: z.ZodType<T>, request: ApiRequest, reply: Reply): T {
    if (reply.status >= 300) throw failureOf(server, request, reply);
    const parsed = schema.safeParse(reply.data);
    if (parsed.success) return parsed.data;
    const what = `${server.name} answered ${reply.status} to ${request.method ?? "GET"} ${request.path}`;
    const field = parsed.error.issues[0]?.path.join(".");
    const fault = field
      ? `without a valid \`${field}\` in its reply.`
      : `not with what its API describes. Check that ${server.settings.url} is right and that no login page stands before it.`;
    throw unanswered(request, `${what}, but ${fault}`);
  }

  return {
    server,
    send,
    parse,
    read: async <T>(schema: z.ZodType<T>, request: ApiRequest): Promise<T> =>
      parse(schema, request, await send(request)),
    /** Like `read`, but null for a tolerated status. */
    async find<T>(schema: z.ZodType<T>, request: ApiRequest): Promise<T | null> {
      const reply = await send(request);
      return reply.status < 300 ? parse(schema, request, reply) : null;
    },
    /** How far the server's clock was behind ours at its last reply, in milliseconds; never negative. */
    clockLag: (): number => lag,
  };
}

/** JSON over plain HTTP. */
export function jsonTransport(
  server: Server,
  authorization: string | undefined,
  toJson: (body: object) => string = JSON.stringify,
): Transport {
  return async (request) => {
    const headers = {
      accept: "application/json",
      "user-agent": "activity-core",
      ...(authorization && { authorization }),
      ...(request.body && { "content-type": "application/json" }),
      ...request.headers,
    };
    const init = { method: request.method ?? "GET", headers, body: request.body && toJson(request.body) };
    const response = await exchange(server, server.url + withQuery(request.path, request.query), init, request);
    return { status: response.status, headers: response.headers, data: jsonOrText(await response.text()) };
  };
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
