import type { FastifyError, FastifyPluginAsync, FastifyReply, FastifyRequest } from "fastify";
import type { Vocabulary } from "../language/catalogue.ts";
import type { ClaimedSubject, Refusal } from "../language/event.ts";
import { createSubjectReader } from "../language/events/claimed-subject.ts";
import { isKnownSource, MAX_DELIVERY_BYTES, normaliseDelivery, unknownSource } from "../language/events/delivery.ts";
import { proofsOf } from "../language/events/proof.ts";
import { deliveryId, eventHeader, FORGES, secretVariable, senderAt } from "../language/events/sources.ts";
import { BODY_TOO_LARGE, type IngestOptions, publishAll, rawBody, takeRawBodies, unreadableBody } from "./http.ts";
import { isProved, secretsOf, type Variables, whyUnproved } from "./signatures.ts";

/** A delivery that gave no event, or not all of its events. Every text is short and safe to store. */
export interface RefusedDelivery extends Refusal, ClaimedSubject {
  /** The route's source, or "unknown": a stranger cannot add to the values that this takes. */
  source: string;
  delivery_id: string | undefined;
  /** The forge's event header. */
  event: string | undefined;
}

export interface WebhookOptions extends IngestOptions {
  /** Where `WEBHOOK_SECRET_<SOURCE>` is found. */
  variables: Variables;
  trackers?: Vocabulary["trackers"];
  /** Also called for a ping, with the status 200. Must not throw. */
  onRefused?(refused: RefusedDelivery): void;
  /** Called with the owner or repository whose hook has sent a signed delivery. */
  onHook?(tracker: string, name: string): void;
}

type Route = { Params: { source: string } };
type Request = FastifyRequest<Route>;

/** `POST /webhooks/{source}`: verify, normalise, store, and only then answer. */
export function webhookRoutes(options: WebhookOptions): FastifyPluginAsync {
  const { eventTypes, variables, trackers, onRefused, onHook } = options;
  const sourceOf = ({ params }: Request): string => senderAt(params.source, trackers).source;
  const subjectOf = createSubjectReader();

  function report(request: Request, refusal: Refusal): void {
    const [source, { params, headers }] = [sourceOf(request), request];
    onRefused?.({
      ...refusal,
      ...subjectOf(source, rawBody(request)),
      source: isKnownSource(source, eventTypes()) ? params.source : "unknown",
      delivery_id: deliveryId(source, headers),
      event: eventHeader(source, headers),
    });
  }

  function refuse(
    request: Request,
    reply: FastifyReply,
    refusal: Refusal,
    status: number = refusal.status,
  ): FastifyReply {
    report(request, refusal);
    return reply.code(status).send({ [refusal.status === 200 ? "message" : "error"]: refusal.reason });
  }

  /** What can be refused without holding the body in memory. */
  function screen(request: Request): Refusal | null {
    const [source, { headers }] = [sourceOf(request), request];
    if (!isKnownSource(source, eventTypes())) return unknownSource(source, eventTypes());
    if (Number(headers["content-length"]) > MAX_DELIVERY_BYTES) return BODY_TOO_LARGE;
    const reason = whyUnproved(proofsOf(source, eventTypes()), headers);
    return reason === null ? null : { status: 401, reason };
  }

  function verify(request: Request): Refusal | null {
    const [source, route] = [sourceOf(request), request.params.source];
    const delivery = { source, headers: request.headers, body: rawBody(request) };
    const secrets = secretsOf(route, variables);
    if (isProved(proofsOf(source, eventTypes()), delivery, secrets)) return null;
    const cause = secrets.length > 0 ? "is not the sender's secret" : "is not set, so nothing is accepted";
    return { status: 401, reason: `${secretVariable(route)} ${cause}.` };
  }

  async function receive(request: Request, reply: FastifyReply): Promise<FastifyReply> {
    const delivery = {
      ...senderAt(request.params.source, trackers),
      headers: request.headers,
      body: rawBody(request),
      isWebhook: true,
      onHook,
    };
    const unproved = verify(request);
    if (unproved) return refuse(request, reply, unproved);
    const result = normaliseDelivery(delivery, eventTypes());
    if ("reason" in result)
      return refuse(request, reply, result, FORGES.get(delivery.source)?.disablesFailingHooks ? 200 : result.status);

    const { envelopes, failures } = result;
    const stored = await publishAll(options, envelopes);
    if ("reason" in stored) return refuse(request, reply, stored);
    for (const reason of failures) report(request, { status: 422, reason });
    return reply.code(202).send({ ...stored.receipt, ...(failures.length > 0 && { errors: failures }) });
  }

  return async (app) => {
    takeRawBodies(app);
    app.post<Route>("/webhooks/:source", {
      onRequest(request, reply, done) {
        const refusal = screen(request);
        if (refusal) refuse(request, reply, refusal);
        else done();
      },
      errorHandler: (error: FastifyError, request, reply) => refuse(request, reply, unreadableBody(error)),
      handler: receive,
    });
  };
}
