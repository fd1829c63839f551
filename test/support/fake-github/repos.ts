import { createHash } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { page, refuse, repoRoutes } from "./http.ts";
import type { FakeCommit, FakeRepo, GitHubState } from "./state.ts";

const ownerOf = (repo: FakeRepo) => repo.full_name.split("/")[0];

export function repositoryRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);
  const show = (repo: FakeRepo) => ({
    id: repo.id,
    full_name: repo.full_name,
    name: repo.full_name.split("/")[1],
    owner: { login: ownerOf(repo) },
    description: null,
    html_url: `https://github.example/${repo.full_name}`,
    default_branch: "main",
    private: repo.private,
    visibility: repo.private ? "private" : "public",
    archived: repo.archived,
    fork: false,
    has_issues: repo.has_issues,
    topics: repo.topics,
    permissions: { admin: repo.can_push, push: repo.can_push, pull: true },
  });
  const owned = (owner: string) => state.repos.filter((repo) => ownerOf(repo) === owner).map(show);

  route("GET", "", show);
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
    repositories: page(request, reply, owned(request.installedFor)),
  }));
}

export function contentRoutes(app: FastifyInstance, state: GitHubState) {
  const route = repoRoutes(app, state);
  const blobs = new Map<string, string>();

  /** Newest first. */
  function history(repo: FakeRepo, ref = "main"): FakeCommit[] {
    const commits = [
      repo.branches[ref] ??
        repo.commits.find(({ sha }) => sha === ref) ??
        refuse(404, `No commit found for the ref ${ref}`),
    ];
    for (let commit = commits[0].parent; commit; commit = commit.parent) commits.push(commit);
    return commits;
  }
  const ids = (commits: FakeCommit[]) => commits.map(({ sha }) => ({ sha }));

  route("GET", "/contents/*", (repo, request) => {
    const path = request.params["*"];
    const tree = Object.assign(
      {},
      ...history(repo, request.query.ref)
        .reverse()
        .map((commit) => commit.changes),
    );
    if (Object.keys(tree).some((name) => name.startsWith(`${path}/`))) return [];
    const bytes = Buffer.from(tree[path] ?? refuse());
    const sha = createHash("sha1").update(bytes).digest("hex");
    blobs.set(sha, bytes.toString("base64").replace(/.{60}/g, "$&\n"));
    const inline = bytes.length <= 1024 * 1024;
    return {
      type: "file",
      sha,
      size: bytes.length,
      encoding: inline ? "base64" : "none",
      content: inline ? blobs.get(sha) : "",
    };
  });
  route("GET", "/git/blobs/:sha", (_repo, request) => ({
    encoding: "base64",
    content: blobs.get(request.params.sha) ?? refuse(),
  }));

  route("GET", "/commits", (repo, request, reply) => {
    if (repo.commits.length === 0) refuse(409, "Git Repository is empty.");
    return page(request, reply, ids(history(repo, request.query.sha)));
  });
  route("GET", "/commits/:sha", (repo, request, reply) => {
    const files = Object.keys(history(repo, request.params.sha)[0].changes).slice(0, 3000);
    return { files: page(request, reply, files, 300).map((filename) => ({ filename })) };
  });
  route("GET", "/compare/:range", (repo, request, reply) => {
    const [base, head] = request.params.range.split("...").map((ref) => history(repo, ref));
    const commits = head.filter((commit) => !base.includes(commit)).reverse();
    return { total_commits: commits.length, commits: page(request, reply, ids(commits)) };
  });
}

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
    // Written by hand, since the ids are too large for JSON.stringify.
    app.get(`${base}/deliveries`, async (request, reply) => {
      const items = page(request, reply, find(request).deliveries).map(({ body: _, ...item }) => item);
      return reply.type("application/json").send(JSON.stringify(items).replace(/"id":"(\d+)"/g, '"id":$1'));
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
    app.patch(`${base}/:id`, async (request: any) => show(Object.assign(hookOf(request), request.body)));
    deliveryRoutes(`${base}/:id`, hookOf);
    app.post(`${base}/:id/pings`, async (request, reply) => {
      const hook = hookOf(request);
      await state.deliver(hook, "ping", JSON.stringify({ zen: "Keep it simple.", hook_id: hook.id }));
      return reply.code(204).send();
    });
  }
}
