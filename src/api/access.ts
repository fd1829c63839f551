/** Who may call a route. */
import type { FastifyReply, FastifyRequest, onRequestAsyncHookHandler } from "fastify";
import { within } from "../common/deadline.ts";
import type { Queries } from "../store/database.ts";
import { authenticate, type Caller, requireScope, type Scope } from "../store/tokens.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** What a token needs for this route. */
    scope?: Scope;
    /** The command that does what this route does. */
    command?: string;
  }
}

const LOOKUP_MS = 5000;

export const UNKNOWN_TOKEN = "The token is unknown or revoked, or was suspended by a restore.";

const callers = new WeakMap<FastifyRequest, Caller>();

/** Runs before the body is read. A route that names no scope is for the admin alone. */
export function requireToken(
  store: { db: Queries },
  variables: Readonly<Record<string, string>>,
): onRequestAsyncHookHandler {
  return async (request, reply) => {
    const bearer = /^Bearer +(\S.*)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!bearer) return turnAway(reply, "Send the header `Authorization: Bearer TOKEN`.");
    const caller = await within(LOOKUP_MS, authenticate(store, variables, bearer));
    if (!caller) return turnAway(reply, UNKNOWN_TOKEN);
    if (!request.is404) requireScope(caller, request.routeOptions.config.scope ?? "admin");
    callers.set(request, caller);
  };
}

function turnAway(reply: FastifyReply, error: string): FastifyReply {
  return reply.code(401).header("www-authenticate", "Bearer").send({ error });
}

export function callerOf(request: FastifyRequest): Caller {
  const caller = callers.get(request);
  if (!caller) throw new Error(`${request.routeOptions.url} was reached without a token.`);
  return caller;
}
