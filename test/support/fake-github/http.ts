/** What all of the fake GitHub's routes share: refusals, paging and finding the repository. */
import type { FastifyInstance } from "fastify";
import type { FakeRepo, GitHubState } from "./state.ts";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly errors?: object[],
  ) {
    super(message);
  }
}

export function refuse(status = 404, message = "Not Found"): never {
  throw new Refusal(status, message);
}

export function invalid(field: string, resource = "Issue"): never {
  throw new Refusal(422, "Validation Failed", [{ resource, field, code: "invalid" }]);
}

export const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

/** One page, with a `Link` to the next. Deep pages are refused unless they come with the link's cursor. */
export function page<T>(request: any, reply: any, items: T[], standard = 30): T[] {
  const size = Math.min(Number(request.query.per_page ?? standard), Math.max(standard, 100));
  const number = Number(request.query.page ?? 1);
  if (number * size > 10_000 && !request.query.after)
    refuse(422, "Pagination with the page parameter is not supported for large datasets");
  if (number * size < items.length) {
    const next = new URL(request.url, `http://${request.headers.host}`);
    next.searchParams.set("page", String(number + 1));
    next.searchParams.set("after", btoa(`cursor:${number}`));
    reply.header("link", `<${next}>; rel="next"`);
  }
  return items.slice((number - 1) * size, number * size);
}

/** The same for a list that has no page numbers. */
export function pageByCursor<T>(request: any, reply: any, items: T[]): T[] {
  const start = Number(request.query.cursor?.replace("v1_", "") ?? 0);
  const end = start + Math.min(Number(request.query.per_page ?? 30), 100);
  if (end < items.length) {
    const next = new URL(request.url, `http://${request.headers.host}`);
    next.searchParams.set("cursor", `v1_${end}`);
    reply.header("link", `<${next}>; rel="next"`);
  }
  return items.slice(start, end);
}

type Handler = (repo: FakeRepo, request: any, reply: any) => unknown;

/** Declares routes below a repository. A former name and a transferred issue are redirected, as on GitHub. */
export function repoRoutes(app: FastifyInstance, state: GitHubState) {
  return (method: string, below: string, handle: Handler) => {
    const handler = async (request: any, reply: any) => {
      const { owner, name, repoId, number } = request.params;
      const asked = `${owner}/${name}`;
      const repo = state.repos.find(({ id, full_name }) => id === Number(repoId) || same(full_name, asked));
      const redirect = (id: number, rest: string) =>
        reply
          .code(method === "GET" ? 301 : 307)
          .header("location", `http://${request.headers.host}/api/v3/repositories/${id}${rest}`)
          .send({ message: "Moved Permanently" });
      const rest = request.url.replace(/^\/api\/v3\/(repos\/[^/]+|repositories)\/[^/?]+/, "");
      if (!repo) {
        const { id } = state.repos.find(({ former_names }) => former_names.includes(asked)) ?? refuse();
        return redirect(id, rest);
      }
      if (repo.hidden) refuse();
      if (request.installedFor && !repo.full_name.startsWith(`${request.installedFor}/`))
        refuse(403, "Resource not accessible by integration");
      const moved = repo.issues[number - 1]?.moved_to;
      if (moved?.repo.hidden) refuse();
      if (moved) return redirect(moved.repo.id, rest.replace(/\d+/, moved.number));
      if (repo.archived && method !== "GET") refuse(403, "Repository was archived so is read-only.");
      return (await handle(repo, request, reply)) ?? reply.code(204).send();
    };
    app.route({ method, url: `/repos/:owner/:name${below}`, handler });
    app.route({ method, url: `/repositories/:repoId${below}`, handler });
  };
}
