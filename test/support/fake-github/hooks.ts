import type { FastifyInstance } from "fastify";
import { page, pageByCursor, refuse } from "./http.ts";
import type { GitHubState } from "./state.ts";

export function hookRoutes(app: FastifyInstance, state: GitHubState) {
  type Hook = GitHubState["hooks"][number];
  const show = ({ id, active, events, config }: Hook) => ({
    id,
    active,
    events,
    config: { ...config, secret: "********" },
  });
  const pathOf = (request: any) => request.url.replace(/^\/api\/v3|\/hooks.*/g, "");
  const hookOf = (request: any) =>
    state.hooks.find(({ id, path }) => id === Number(request.params.id) && path === pathOf(request)) ?? refuse();

  function deliveryRoutes(base: string, find: (request: any) => Hook) {
    // The ids are too large for a number, so they are checked as the nearest one, and then written with all their digits.
    app.get(`${base}/deliveries`, async (request, reply) => {
      const items = pageByCursor(request, reply, find(request).deliveries);
      const exact = (whole: any[]) => whole.map((item, index) => ({ ...item, id: items[index].id }));
      reply
        .type("application/json")
        .serializer((body) => JSON.stringify(exact(body)).replace(/"id":"(\d+)"/g, '"id":$1'));
      return items.map(({ body: _, id, ...item }) => ({ ...item, id: Number(id) }));
    });
    app.post(`${base}/deliveries/:delivery/attempts`, async (request: any, reply) => {
      const hook = find(request);
      const { event, body, guid } = hook.deliveries.find(({ id }) => id === request.params.delivery) ?? refuse();
      await state.deliver(hook, event, body, guid);
      return reply.code(202).send({});
    });
  }
  const appHook = () => state.hooks.find(({ path }) => path === "/app") ?? refuse();
  app.get("/app/hook/config", async () => show(appHook()).config);
  app.patch("/app/hook/config", async (request: any) => {
    Object.assign(appHook().config, request.body);
    return show(appHook()).config;
  });
  deliveryRoutes("/app/hook", appHook);

  for (const base of ["/orgs/:owner/hooks", "/repos/:owner/:name/hooks"]) {
    app.get(base, async (request, reply) => {
      if (base.startsWith("/orgs") && !state.scopes.includes("admin:org_hook")) refuse();
      return page(request, reply, state.hooks.filter(({ path }) => path === pathOf(request)).map(show));
    });
    app.post(base, async (request: any, reply) => {
      const { active = true, events = ["push"], config } = request.body;
      if (state.hooks.some((hook) => hook.path === pathOf(request) && hook.config.url === config.url))
        refuse(422, "Hook already exists");
      const hook = { id: state.nextId(), path: pathOf(request), active, events, config, deliveries: [] };
      state.hooks.push(hook);
      return reply.code(201).send(show(hook));
    });
    app.get(`${base}/:id`, async (request) => show(hookOf(request)));
    app.patch(`${base}/:id`, async (request: any) => show(Object.assign(hookOf(request), request.body)));
    deliveryRoutes(`${base}/:id`, hookOf);
    app.post(`${base}/:id/pings`, async (request, reply) => {
      const hook = hookOf(request);
      await state.deliver(hook, "ping", JSON.stringify({ zen: "Keep it simple.", hook_id: hook.id }));
      return reply.code(204).send();
    });
  }
}
