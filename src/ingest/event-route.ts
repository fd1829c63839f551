import type { FastifyError, FastifyPluginAsync, FastifyReply, FastifyRequest, RouteShorthandOptions } from "fastify";
import type { Refusal } from "../language/event.ts";
import { readEventRequest } from "./event-request.ts";
import { type IngestOptions, publishAll, rawBody, takeRawBodies, unreadableBody } from "./http.ts";

const PATH = "/api/events";

function refuse(reply: FastifyReply, { status, reason }: Refusal): FastifyReply {
  return reply.code(status).send({ error: reason });
}

/** `POST /api/events`. Whoever registers it checks the caller, and gives the route's other options. */
export function eventRoute(ingest: IngestOptions, options: RouteShorthandOptions): FastifyPluginAsync {
  return async (app) => {
    takeRawBodies(app);
    app.post(PATH, {
      ...options,
      errorHandler: (error: FastifyError, _request, reply) => refuse(reply, unreadableBody(error)),
      async handler(request, reply) {
        const result = readEventRequest(request.headers, rawBody(request), ingest.eventTypes());
        const stored = "reason" in result ? result : await publishAll(ingest, [result.envelope]);
        return "reason" in stored ? refuse(reply, stored) : reply.code(202).send(stored.receipt);
      },
    });
  };
}

/**
 * The handshake of CloudEvents' webhook specification, by which a sender asks whether it may deliver here. It needs no
 * token, and grants nothing: each delivery still needs one.
 */
export const handshakeRoute: FastifyPluginAsync = async (app) => {
  app.options(PATH, ({ headers }, reply) => {
    const origin = headers["webhook-request-origin"];
    if (origin) reply.headers({ "webhook-allowed-origin": origin, "webhook-allowed-rate": "*" });
    return reply.header("allow", "GET, POST, OPTIONS").send();
  });
};

/** A hook, for before the token is checked. That specification lets a sender that can set no header put it in the query. */
export async function takeTokenFromQuery({ method, routeOptions, query, headers }: FastifyRequest): Promise<void> {
  const { access_token } = Object(query);
  if (method !== "POST" || routeOptions.url !== PATH || typeof access_token !== "string") return;
  headers.authorization ??= `Bearer ${access_token}`;
}
