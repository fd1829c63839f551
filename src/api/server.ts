/** The HTTP server of a process. Its roles decide which routes it has. */
import { type FastifyInstance, fastify } from "fastify";
import { type WebhookOptions, webhookRoutes } from "../ingest/webhooks.ts";

export interface ServerParts {
  /** Given for the ingest role. */
  ingest?: WebhookOptions;
  /** What keeps this process from doing its work. Empty when it is ready. */
  obstacles(): Promise<string[]>;
}

export async function createServer({ ingest, obstacles }: ServerParts): Promise<FastifyInstance> {
  const server = fastify({ requestTimeout: 60_000 });
  server.get("/healthz", async () => ({ status: "ok" }));
  server.get("/readyz", async (_request, reply) => {
    const problems = await obstacles();
    return reply
      .code(problems.length > 0 ? 503 : 200)
      .send({ status: problems.length > 0 ? "unready" : "ready", problems });
  });
  if (ingest) await server.register(webhookRoutes(ingest));
  return server;
}
