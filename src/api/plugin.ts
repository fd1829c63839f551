/** Everything under `/api`. Its hooks and parsers stay inside this plugin, so they cost the webhooks nothing. */
import swagger from "@fastify/swagger";
import type { FastifyInstance, FastifyPluginAsync } from "fastify";
import { validatorCompiler } from "fastify-type-provider-zod";
import { UserError } from "../common/errors.ts";
import { writeJson } from "../common/json.ts";
import { eventRoute, handshakeRoute, takeTokenFromQuery } from "../ingest/event-route.ts";
import type { IngestOptions } from "../ingest/http.ts";
import { parseJson } from "../language/events/parse-json.ts";
import { requireToken } from "./access.ts";
import { openApiOptions } from "./openapi.ts";
import type { ApiParts } from "./route.ts";
import { approvalRoutes } from "./routes/approvals.ts";
import { definitionRoutes } from "./routes/definitions.ts";
import { draftRoutes } from "./routes/drafts.ts";
import { eventRoutes, publishDeclaration } from "./routes/events.ts";
import { historyRoutes } from "./routes/history.ts";
import { runRoutes } from "./routes/runs.ts";
import { scheduleRoutes } from "./routes/schedules.ts";
import { serviceRoutes } from "./routes/service.ts";
import { taskRoutes } from "./routes/tasks.ts";
import { tokenRoutes } from "./routes/tokens.ts";
import { waitRoutes } from "./routes/waits.ts";

export const ROUTES = [
  ...eventRoutes,
  ...historyRoutes,
  ...definitionRoutes,
  ...draftRoutes,
  ...scheduleRoutes,
  ...runRoutes,
  ...waitRoutes,
  ...taskRoutes,
  ...approvalRoutes,
  ...tokenRoutes,
  ...serviceRoutes,
];

export function apiRoutes(parts: ApiParts, intake: IngestOptions): FastifyPluginAsync {
  return async (server) => {
    await server.register(handshakeRoute);
    await server.register(routesWithToken(parts, intake));
  };
}

function routesWithToken(parts: ApiParts, intake: IngestOptions): FastifyPluginAsync {
  return async (api) => {
    await api.register(swagger, openApiOptions(parts.settings.PUBLIC_URL));
    api.addHook("onRequest", takeTokenFromQuery);
    api.addHook("onRequest", requireToken(parts.store, parts.settings.variables));
    api.addHook("onSend", async (_request, reply) => {
      reply.headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
      // Fastify would hang up on a caller who is still sending, and who would then see a broken pipe and no reason.
      if (reply.statusCode === 413) reply.removeHeader("connection");
    });
    api.setValidatorCompiler(validatorCompiler);
    // The type checker has held each reply to its schema.
    api.setSerializerCompiler(() => (reply) => writeJson(reply));
    takeJsonBodies(api);

    for (const route of ROUTES) api.route(route(parts));
    await api.register(eventRoute(intake, publishDeclaration));
    await api.register(refuseUnknownRoutes, { prefix: "/api" });
  };
}

/** Whatever the content type says, since `curl -d` calls JSON a form. An empty body counts as none. */
function takeJsonBodies(api: FastifyInstance): void {
  api.removeAllContentTypeParsers();
  api.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body: Buffer, done) => {
    const parsed = body.length === 0 ? { value: undefined } : parseJson(body);
    if ("reason" in parsed) done(new UserError(parsed.reason, "invalid"));
    else done(null, parsed.value);
  });
}

async function refuseUnknownRoutes(api: FastifyInstance): Promise<void> {
  api.setNotFoundHandler(({ method, url }) => {
    throw new UserError(
      `There is no ${method} ${url.split("?")[0]}. GET /api/openapi.json lists the routes.`,
      "not_found",
    );
  });
}
