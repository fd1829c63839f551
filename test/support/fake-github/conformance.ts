/** Holds the fake's traffic against GitHub's description. */
import type { FastifyInstance } from "fastify";
import { endpoint } from "./description.ts";

/** Call it before any route is added. Gives the set in which the disagreements gather. */
export function checkTraffic(app: FastifyInstance): Set<string> {
  const faults = new Set<string>();
  const endpoints = new Map<string, ReturnType<typeof endpoint>>();
  const nameOf = ({ method, routeOptions }: any) => `${method} ${routeOptions.url}`;
  const note = (request: any, found: string[]) => {
    for (const fault of found) faults.add(`${nameOf(request)}: ${fault}`);
  };

  app.addHook("onRoute", ({ method, url, routePath }) => {
    // The description leaves out the address to which a moved repository is redirected.
    const route = routePath.replace("/repositories/:repoId", "/repos/:owner/:name");
    endpoints.set(`${method} ${url}`, endpoint(String(method), route));
  });

  app.addHook("preHandler", async (request: any) => {
    const described = endpoints.get(nameOf(request));
    if (!described) return;
    // GitHub puts a cursor of its own into its links, and the description does not list it.
    const { after: _, ...query } = request.query;
    note(request, described.queryFaults(query));
    const wrong = described.bodyFaults(request.body);
    // An empty body is how `connect` tries its right to write without making anything.
    if (JSON.stringify(request.body) !== "{}") note(request, wrong);
  });

  app.addHook("preSerialization", async (request, reply, payload) => {
    const judged = endpoints.get(nameOf(request))?.reply(reply.statusCode, payload);
    note(request, judged?.faults ?? []);
    return judged?.body ?? payload;
  });

  app.setNotFoundHandler((request, reply) => {
    faults.add(`${request.method} ${request.url}: the fake has no such endpoint`);
    return reply.code(404).send({ message: "Not Found" });
  });
  return faults;
}
