/** What the fake GitLab's routes share: refusals, paging, and finding the project or group (lib/api/helpers.rb). */
import type { FastifyInstance } from "fastify";
import { type GitLabState, type Project, same } from "./state.ts";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: object,
  ) {
    super(JSON.stringify(body));
  }
}

export function refuse(status: number, message: unknown): never {
  throw new Refusal(status, { message });
}

export const notFound = (what = ""): never => refuse(404, what ? `404 ${what} Not Found` : "404 Not found");
export const forbidden = (): never => refuse(403, "403 Forbidden");

/** A parameter that the API's own validation refuses. */
export function invalid(error: string): never {
  throw new Refusal(400, { error });
}

/** One page, with GitLab's headers. A list of over 10,000 has no totals. */
export function page<T>(request: any, reply: any, items: T[]): T[] {
  const size = Math.min(Number(request.query.per_page ?? 20), 100);
  const number = Number(request.query.page ?? 1);
  const last = Math.max(1, Math.ceil(items.length / size));
  const link = (to: number, rel: string) => {
    const url = new URL(request.url, "https://gitlab.invalid");
    url.searchParams.set("page", String(to));
    return `<${url}>; rel="${rel}"`;
  };
  reply.headers({
    "x-page": number,
    "x-per-page": size,
    "x-prev-page": number > 1 ? number - 1 : "",
    "x-next-page": number < last ? number + 1 : "",
    ...(items.length <= 10_000 && { "x-total": items.length, "x-total-pages": last }),
    link: [...(number < last ? [link(number + 1, "next")] : []), link(1, "first")].join(", "),
  });
  return items.slice((number - 1) * size, number * size);
}

export function findProject(state: GitLabState, id: string | number): Project {
  const named = (path: string) => same(path, String(id));
  const project =
    state.projects.find((one) => one.id === Number(id) || named(one.path)) ??
    state.projects.find((one) => one.former_paths.some(named));
  return project && (project.visibility !== "private" || project.members[state.user]) ? project : notFound("Project");
}

type Handler<Parent> = (parent: Parent, request: any, reply: any) => unknown;

export function routesOf(app: FastifyInstance, state: GitLabState) {
  function route(method: string, url: string, handle: (request: any, reply: any) => unknown) {
    const handler = async (request: any, reply: any) => {
      reply.code(method === "POST" ? 201 : 200);
      return (await handle(request, reply)) ?? reply.code(204).send();
    };
    app.route({ method, url, handler });
  }
  return {
    route,
    /** Under a former path a GET is redirected to the project's id, and anything else is refused. */
    project: (method: string, below: string, handle: Handler<Project>) =>
      route(method, `/projects/:id${below}`, (request, reply) => {
        const { id } = request.params;
        const project = findProject(state, id);
        if (/^\d+$/.test(id) || same(id, project.path)) return handle(project, request, reply);
        if (method !== "GET") refuse(405, "Non GET methods are not allowed for moved projects");
        const path = request.url.replace(/\/projects\/[^/?]+/, `/projects/${project.id}`);
        return reply.redirect(`http://${request.headers.host}${path}`, 302);
      }),
    group: (method: string, below: string, handle: Handler<string>) =>
      route(method, `/groups/:id${below}`, (request, reply) =>
        state.isGroup(request.params.id) ? handle(request.params.id, request, reply) : notFound("Group"),
      ),
  };
}

export type Routes = ReturnType<typeof routesOf>;
