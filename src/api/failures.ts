/** Errors as answers. Only messages that were written for the caller leave the process; the rest goes to the log. */
import { randomUUID } from "node:crypto";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { UserError } from "../common/errors.ts";
import type { Logger } from "../telemetry/log.ts";

export const STATUSES: Record<UserError["kind"], number> = {
  invalid: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  failed: 422,
};

const PARTS = { querystring: "query", params: "path", body: "body", headers: "headers" };

export interface FailureParts {
  log: Logger;
  redact(text: string): string;
  /** What keeps this process from doing its work. Empty when it is ready. */
  whyNotReady(): Promise<string[]>;
}

type ErrorHandler = (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => Promise<FastifyReply>;

export function answerFailures({ log, redact, whyNotReady }: FailureParts): ErrorHandler {
  return async (error, request, reply) => {
    const refusal = refusalFor(error);
    if (refusal) return reply.code(refusal.status).send({ error: redact(refusal.message) });

    const reference = randomUUID();
    log.error({ err: error, reference }, `${request.method} ${request.routeOptions.url} failed`);
    const problems = await whyNotReady();
    if (problems.length > 0) return reply.code(503).send({ error: `${problems.join(". ")}. Try again later.` });
    return reply.code(500).send({ error: `The request failed. The service's log has the cause under ${reference}.` });
  };
}

function refusalFor(error: FastifyError): { status: number; message: string } | null {
  if (error instanceof UserError) return { status: STATUSES[error.kind], message: error.message };
  if (error.validation) {
    const mistakes = error.validation.map(({ instancePath, message }) =>
      [instancePath.slice(1), message].filter(Boolean).join(": "),
    );
    return { status: 400, message: `The ${PARTS[error.validationContext ?? "body"]} is wrong. ${mistakes.join("; ")}` };
  }
  // Fastify's own refusals, and a sender that hung up.
  const callersFault = error.code?.startsWith("FST_") || error.code === "ECONNRESET";
  return callersFault && error.statusCode && error.statusCode < 500
    ? { status: error.statusCode, message: error.message }
    : null;
}
