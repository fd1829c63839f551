/** How a route of the API is declared: once, for its scope, its checks and its part of the OpenAPI document. */
import type { FastifyContextConfig, FastifyRequest, FastifySchema, RouteOptions } from "fastify";
import * as z from "zod";
import { UserError } from "../common/errors.ts";
import type { Settings } from "../config/settings.ts";
import type { ReadHealth } from "../operations/doctor/service.ts";
import type { Overview } from "../operations/overview.ts";
import type { Caller, Scope } from "../store/tokens.ts";
import type { CatalogueStore } from "../sync/revise.ts";
import { callerOf } from "./access.ts";
import { NO_INPUT, text } from "./fields.ts";
import generated from "./generated/replies.json" with { type: "json" };
import type { Replies } from "./replies.ts";

export interface ApiParts {
  store: CatalogueStore;
  settings: Settings;
  overview(): Promise<Overview>;
  health: ReadHealth;
}

interface Declaration {
  at: `${"GET" | "POST"} /api/${string}`;
  scope: Scope;
  /** The command that does the same. */
  command?: string;
  summary: string;
  /** Of a success. Default 200. */
  status?: number;
  /** In bytes. Default 1 MiB. */
  bodyLimit?: number;
}

interface Call<Input> extends ApiParts {
  request: FastifyRequest;
  caller: Caller;
  /** The `:id` in the path. */
  id: string;
  input: Input;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

export type ApiRoute = (parts: ApiParts) => RouteOptions;

const FAILURE = { $ref: "#/components/schemas/Failure" };

/** `input` has the keys of the query for a GET, and those of the JSON body for a POST. Any other key is refused. */
export function route<Name extends keyof Replies, Shape extends z.ZodRawShape = Record<never, never>>(
  name: Name,
  declaration: Declaration & {
    input?: Shape;
    answer(call: Call<z.output<z.ZodObject<Shape>>>): Promise<Replies[Name]>;
  },
): ApiRoute {
  const [method, url] = declaration.at.split(" ") as ["GET" | "POST", string];
  const input = declaration.input ? z.strictObject(declaration.input) : NO_INPUT;
  const { config, schema } = describeRoute(name, declaration);
  return (parts) => ({
    method,
    url,
    config,
    bodyLimit: declaration.bodyLimit,
    schema: {
      ...schema,
      ...(url.includes(":id") && { params: z.object({ id: text }) }),
      ...(method === "GET" ? { querystring: input } : { querystring: NO_INPUT, body: input }),
    },
    async preValidation(request) {
      if (method === "POST" && request.body === undefined) request.body = {};
    },
    async handler(request, reply) {
      // The schemas above have checked these.
      const { id } = request.params as { id: string };
      const checked = (method === "GET" ? request.query : request.body) as z.output<z.ZodObject<Shape>>;
      const hangUp = new AbortController();
      reply.raw.once("close", () => hangUp.abort(new UserError("The caller has hung up.")));
      const call = { ...parts, request, caller: callerOf(request), id, input: checked, signal: hangUp.signal };
      const result = await declaration.answer(call);
      return reply.code(declaration.status ?? 200).send(result);
    },
  });
}

export function describeRoute(
  name: keyof Replies,
  { at, scope, command, summary, status = 200 }: Declaration,
): { config: FastifyContextConfig; schema: FastifySchema } {
  const replies: Record<string, object> = generated.replies;
  const sameAs = command ? ` The same as \`activity-core ${command}\`.` : "";
  return {
    config: { scope, command },
    schema: {
      operationId: name,
      summary,
      description: `Needs the scope \`${scope}\`.${sameAs}`,
      tags: at.split("/").slice(2, 3),
      security: [{ token: [scope] }],
      response: {
        [status]: { description: "Done", ...replies[name] },
        default: { description: "Refused or failed", ...FAILURE },
      },
    },
  };
}
