/**
 * A GitLab at its HTTP boundary, written from GitLab's API docs and source. It carries out quick actions, disables
 * hooks that fail, and keeps their log.
 */
import Fastify from "fastify";
import { hookRoutes, webhooksOf } from "./hooks.ts";
import { Refusal, routesOf } from "./http.ts";
import { issuablesOf } from "./issuables.ts";
import { issueRoutes } from "./issue-routes.ts";
import { projectRoutes } from "./project-routes.ts";
import { shapesOf } from "./shapes.ts";
import { createState } from "./state.ts";

export async function startFakeGitLab() {
  const state = createState();
  const shapes = shapesOf(state);
  const webhooks = webhooksOf(state);
  const issuables = issuablesOf(state, shapes, webhooks);
  const app = Fastify({ bodyLimit: 2 ** 24, forceCloseConnections: true, routerOptions: { maxParamLength: 2000 } });
  let limits: ReturnType<typeof hookRoutes>;

  app.setErrorHandler((error, _request, reply) =>
    error instanceof Refusal ? reply.code(error.status).send(error.body) : reply.send(error),
  );
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: "404 Not Found" }));
  app.addHook("onRequest", async ({ headers }) => {
    const token = headers["private-token"] ?? headers.authorization?.replace(/^Bearer /, "");
    if (token !== state.token) throw new Refusal(401, { message: "401 Unauthorized" });
  });
  app.register(
    async (api) => {
      const routes = routesOf(api, state);
      projectRoutes(routes, state, shapes);
      issueRoutes(routes, state, shapes, issuables);
      limits = hookRoutes(routes, state, webhooks);
    },
    { prefix: "/api/v4" },
  );
  state.origin = await app.listen({ host: "127.0.0.1", port: 0 });

  return Object.assign(state, issuables, webhooks, limits, {
    shapes,
    url: state.origin,
    settings: { ISSUE_SINK: "gitlab", GITLAB_URL: state.origin, GITLAB_TOKEN: state.token },
    close: () => app.close(),
  });
}
