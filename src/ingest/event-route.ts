import type { FastifyError, FastifyPluginAsync, FastifyReply, onRequestAsyncHookHandler } from "fastify";
import type { Refusal } from "../language/event.ts";
import { readEventRequest } from "./event-request.ts";
import { type IngestOptions, notStored, rawBody, receipt, takeRawBodies, unreadableBody } from "./http.ts";

interface EventRouteOptions extends IngestOptions {
  /** Runs before the body is read. It turns a caller away by throwing or by replying. */
  authorise: onRequestAsyncHookHandler;
}

function refuse(reply: FastifyReply, { status, reason }: Refusal): FastifyReply {
  return reply.code(status).send({ error: reason });
}

/** `POST /api/events`. */
export function eventRoute({ eventTypes, publish, authorise }: EventRouteOptions): FastifyPluginAsync {
  return async (app) => {
    takeRawBodies(app);
    app.post("/api/events", {
      onRequest: authorise,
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
