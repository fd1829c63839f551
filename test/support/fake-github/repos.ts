import type { FastifyInstance } from "fastify";
import { page, refuse, repoRoutes } from "./http.ts";
import { ownerOf, showRepository as show } from "./shapes.ts";
import type { GitHubState } from "./state.ts";

export function repositoryRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);
  const owned = (owner: string) => state.repos.filter((repo) => ownerOf(repo) === owner).map(show);

  route("GET", "", show);
  route("GET", "/collaborators/:login/permission", (repo, { params: { login } }) => {
    if (!repo.can_push) refuse(403, "Must have push access to view collaborator permission.");
    const given = repo.roles?.[login] ?? refuse(404, `${login} is not a user`);
    const role = given === "none" && !repo.private ? "read" : given;
    return { permission: { maintain: "write", triage: "read" }[role] ?? role, role_name: role };
  });
  app.get("/users/:owner", async ({ params: { owner } }: any) => {
    if (owner !== state.user && owned(owner).length === 0) refuse();
    return { login: owner, type: owner === state.user ? "User" : "Organization" };
  });
  app.get("/orgs/:owner/repos", async (request: any, reply) => page(request, reply, owned(request.params.owner)));
  app.get("/users/:owner/repos", async (request: any, reply) =>
    page(
      request,
      reply,
      owned(request.params.owner).filter((repo) => !repo.private),
    ),
  );
  app.get("/user/repos", async (request, reply) =>
    page(request, reply, state.repos.filter((repo) => repo.private).map(show)),
  );
  app.get("/installation/repositories", async (request: any, reply) => ({
    total_count: owned(request.installedFor).length,
    repositories: page(request, reply, owned(request.installedFor)),
  }));
}
