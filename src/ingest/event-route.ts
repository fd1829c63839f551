import type { FastifyError, FastifyPluginAsync, FastifyReply, RouteShorthandOptions } from "fastify";
import type { Refusal } from "../language/event.ts";
import { readEventRequest } from "./event-request.ts";
import { type IngestOptions, notStored, rawBody, receipt, takeRawBodies, unreadableBody } from "./http.ts";

function refuse(reply: FastifyReply, { status, reason }: Refusal): FastifyReply {
  return reply.code(status).send({ error: reason });
}

/** `POST /api/events`. Whoever registers it checks the caller, and gives the route's other options. */
export function eventRoute({ eventTypes, publish }: IngestOptions, options: RouteShorthandOptions): FastifyPluginAsync {
  return async (app) => {
    takeRawBodies(app);
    app.post("/api/events", {
      ...options,
      errorHandler: (error: FastifyError, _request, reply) => refuse(reply, unreadableBody(error)),
      async handler(request, reply) {
        const result = readEventRequest(request.headers, rawBody(request), eventTypes());
        if ("reason" in result) return refuse(reply, result);
        return publish(result.envelope).then(
          () => reply.code(202).send(receipt(result.envelope)),
          (error: unknown) => refuse(reply, notStored(error)),
        );
      },
    });
  };
}
