/** What the two ways in over HTTP have in common. */
import type { FastifyError, FastifyInstance, FastifyRequest } from "fastify";
import { messageOf } from "../common/errors.ts";
import type { EventEnvelope, EventType, Refusal } from "../language/event.ts";
import { MAX_DELIVERY_BYTES } from "../language/events/delivery.ts";
import { BodyDropped, createBodyBudget } from "./body-budget.ts";

export interface IngestOptions {
  /** The current event types. Give a new map when they change. */
  eventTypes(): ReadonlyMap<string, EventType>;
  /** Resolves once the envelope is stored. */
  publish(envelope: EventEnvelope): Promise<void>;
}

export const BODY_TOO_LARGE: Refusal = { status: 413, reason: "The body is larger than 25 MiB." };
const NO_BODY = Buffer.alloc(0);

/** Room for five bodies of the largest size, or for thousands of the usual one. */
const MAX_ARRIVING_BYTES = 128 * 1024 * 1024;

/** Within this plugin every body stays bytes, whatever its content type. */
export function takeRawBodies(app: FastifyInstance): void {
  const count = createBodyBudget(MAX_ARRIVING_BYTES);
  app.addHook("preParsing", (_request, _reply, body, done) => {
    count(body);
    done();
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer", bodyLimit: MAX_DELIVERY_BYTES }, (_request, body, done) =>
    done(null, body),
  );
}

export function rawBody(request: FastifyRequest): Buffer {
  return Buffer.isBuffer(request.body) ? request.body : NO_BODY;
}

/** The refusal for an error that Fastify raised while it read a body. Any other error is thrown on. */
export function unreadableBody(error: FastifyError): Refusal {
  if (error.statusCode === 413) return BODY_TOO_LARGE;
  if (error instanceof BodyDropped) return notStored(error);
  if (!error.code?.startsWith("FST_ERR_CTP")) throw error;
  return { status: 400, reason: `The body cannot be read: ${error.message}` };
}

function notStored(error: unknown): Refusal {
  return { status: 503, reason: `Not stored, so send it again: ${messageOf(error)}` };
}

/** Publishes the events of one request. The receipt names the first, and lists them all when there are several. */
export function publishAll(options: IngestOptions, envelopes: EventEnvelope[]): Promise<{ receipt: object } | Refusal> {
  const events = envelopes.map(({ id, type }) => ({ event_id: id, type }));
  const receipt = { ...events[0], ...(events.length > 1 && { events }) };
  return Promise.all(envelopes.map((envelope) => options.publish(envelope))).then(() => ({ receipt }), notStored);
}
