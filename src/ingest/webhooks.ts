import type { FastifyError, FastifyPluginAsync, FastifyReply, FastifyRequest } from "fastify";
import type { Refusal } from "../language/event.ts";
import { isKnownSource, MAX_DELIVERY_BYTES, normaliseDelivery, unknownSource } from "../language/events/delivery.ts";
import { deliveryId, eventHeader } from "../language/events/sources.ts";
import { type IngestOptions, notStored, rawBody, receipt, TOO_LARGE, takeRawBodies, unreadableBody } from "./http.ts";
import { isProved, proofHeaders, proofIn, secretsOf, secretVariable, type Variables } from "./signatures.ts";
import { sharedTurn } from "./turns.ts";

/** A delivery that gave no event, or not all of its events. Every text is short and safe to store. */
export interface RefusedDelivery extends Refusal {
  /** The route's source, or "unknown": a stranger cannot add to the values that this takes. */
  source: string;
  delivery_id: string | undefined;
  /** The forge's event header. */
  event: string | undefined;
}

export interface WebhookOptions extends IngestOptions {
  /** Where `WEBHOOK_SECRET_<SOURCE>` is found. */
  variables: Variables;
  /** Also called for a ping, with the status 200. Must not throw. */
  onRefused?(refused: RefusedDelivery): void;
  /** Hears the owner or repository on Gitea whose hook has sent a signed delivery. */
  onHook?(name: string): void;
}

type Route = { Params: { source: string } };
type Request = FastifyRequest<Route>;

/** `POST /webhooks/{source}`: verify, normalise, store, and only then answer. */
export function webhookRoutes({
  eventTypes,
  variables,
  publish,
  onRefused,
  onHook,
}: WebhookOptions): FastifyPluginAsync {
  function report({ params: { source }, headers }: Request, refusal: Refusal): void {
    onRefused?.({
      ...refusal,
      source: isKnownSource(source, eventTypes()) ? source : "unknown",
      delivery_id: deliveryId(source, headers),
      event: eventHeader(source, headers),
    });
  }

  function refuse(request: Request, reply: FastifyReply, refusal: Refusal): FastifyReply {
    report(request, refusal);
    return reply.code(refusal.status).send({ [refusal.status === 200 ? "message" : "error"]: refusal.reason });
  }

  /** What can be refused without holding the body in memory. */
  function screen({ params: { source }, headers }: Request): Refusal | null {
    if (!isKnownSource(source, eventTypes())) return unknownSource(source);
    if (Number(headers["content-length"]) > MAX_DELIVERY_BYTES) return TOO_LARGE;
    if (proofIn(source, headers)) return null;
    return { status: 401, reason: `The delivery needs ${proofHeaders(source)}. Give the hook its secret.` };
  }

  function verify(source: string, request: Request): Refusal | null {
    const proof = proofIn(source, request.headers);
    const secrets = secretsOf(source, variables);
    if (proof && isProved(source, proof, rawBody(request), secrets)) return null;
    const cause = secrets.length > 0 ? "is not the sender's secret" : "is not set, so nothing is accepted";
    return { status: 401, reason: `${secretVariable(source)} ${cause}.` };
  }

  async function receive(request: Request, reply: FastifyReply): Promise<FastifyReply> {
    const { source } = request.params;
    const turn = sharedTurn();
    await turn;
    const unproved = verify(source, request);
    await turn;
    const result =
      unproved ?? normaliseDelivery({ source, headers: request.headers, body: rawBody(request), onHook }, eventTypes());
    if ("reason" in result) return refuse(request, reply, result);

    const { envelopes, failures } = result;
    await turn;
    try {
      await Promise.all(envelopes.map((envelope) => publish(envelope)));
    } catch (error) {
      return refuse(request, reply, notStored(error));
    }
    for (const reason of failures) report(request, { status: 422, reason });
    return reply.code(202).send({
      ...receipt(envelopes[0]),
      ...(envelopes.length > 1 && { events: envelopes.map(receipt) }),
      ...(failures.length > 0 && { errors: failures }),
    });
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
