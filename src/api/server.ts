/** The HTTP server of a process. Its roles decide which routes it has. It has no hook that every request pays for. */
import { type FastifyInstance, type FastifyPluginAsync, fastify } from "fastify";
import { answerFailures, type FailureParts } from "./failures.ts";
import { MAX_TEXT } from "./fields.ts";

const LIMITS = {
  /** For a request's headers to arrive, and for all of it. */
  headersMs: 10_000,
  requestMs: 30_000,
  /** For the requests under way to end when the server closes. */
  drainMs: 10_000,
};

/** Each plugin keeps its hooks, parsers and checks to its own routes. */
export function createServer(parts: FailureParts, plugins: FastifyPluginAsync[], limits = LIMITS): FastifyInstance {
  const server = fastify({
    requestTimeout: limits.requestMs,
    http: { headersTimeout: limits.headersMs, connectionsCheckingInterval: limits.headersMs / 10 },
    routerOptions: { maxParamLength: MAX_TEXT },
    // Forges do not send again by themselves, so a delivery that reaches a closing server is still taken.
    return503OnClosing: false,
    frameworkErrors: answerFailures(parts),
  });
  server.setErrorHandler(answerFailures(parts));
  // Otherwise a body sent to an unknown address would be read into memory before its 404.
  server.removeAllContentTypeParsers();
  drainOnClose(server, limits.drainMs);

  server.get("/healthz", async () => ({ status: "ok" }));
  server.get("/readyz", async (_request, reply) => {
    const problems = await parts.whyNotReady();
    if (problems.length > 0) reply.code(503);
    return { status: problems.length > 0 ? "unready" : "ready", problems };
  });
  for (const plugin of plugins) server.register(plugin);
  return server;
}

/** A closing Node server no longer times requests out, and keeps the connections that fall idle later. */
function drainOnClose(app: FastifyInstance, drainMs: number): void {
  app.addHook("preClose", async () => {
    const sweep = setInterval(() => app.server.closeIdleConnections(), 50).unref();
    const deadline = setTimeout(() => app.server.closeAllConnections(), drainMs).unref();
    app.server.once("close", () => {
      clearInterval(sweep);
      clearTimeout(deadline);
    });
  });
}
