/**
 * A local stand-in for GitHub's REST API, at the address that Enterprise Server uses. It keeps GitHub's documented
 * limits and statuses for the endpoints that the sink calls. `close` throws if a request or a reply has disagreed with
 * GitHub's OpenAPI description.
 *
 *   const github = await startFakeGitHub();
 *   const repo = github.addRepo("acme/app", { assignable: ["ana"] });
 *   // run with github.settings, then look at repo.issues
 */
import { createPublicKey, generateKeyPairSync, randomUUID, verify } from "node:crypto";
import Fastify, { type FastifyInstance } from "fastify";
import { checkTraffic } from "./fake-github/conformance.ts";
import { contentRoutes } from "./fake-github/contents.ts";
import { hookRoutes } from "./fake-github/hooks.ts";
import { Refusal, refuse } from "./fake-github/http.ts";
import { issueRoutes } from "./fake-github/issues.ts";
import { repositoryRoutes } from "./fake-github/repos.ts";
import { reviewRoutes } from "./fake-github/reviews.ts";
import { searchRoutes } from "./fake-github/search.ts";
import { createState, type FakeIssue, type FakeRepo, type GitHubState } from "./fake-github/state.ts";
import { transferIssue } from "./fake-github/transfer.ts";

const TOKEN = "ghp_tokenOfTheFakeGitHub";
const APP = { id: "4711", slug: "activity-app" };

let appKey: string | undefined;

/** The private key of the fake's App, in the form in which GitHub hands it out. */
export function fakeAppKey(): string {
  appKey ??= generateKeyPairSync("rsa", { modulusLength: 2048 })
    .privateKey.export({ type: "pkcs1", format: "pem" })
    .toString();
  return appKey;
}

export async function startFakeGitHub() {
  const state = createState();
  const server = Fastify({
    forceCloseConnections: true,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 500 },
  });
  const disagreements = checkTraffic(server);
  server.setErrorHandler((error: any, _request, reply) =>
    reply.code(error instanceof Refusal ? error.status : 500).send({ message: error.message, errors: error.errors }),
  );
  server.register(
    async (app) => {
      authenticate(app, state);
      for (const routes of [
        accountRoutes,
        repositoryRoutes,
        contentRoutes,
        issueRoutes,
        reviewRoutes,
        searchRoutes,
        hookRoutes,
      ])
        routes(app, state);
    },
    { prefix: "/api/v3" },
  );
  const url = `${await server.listen({ host: "127.0.0.1", port: 0 })}/api/v3`;
  return Object.assign(state, {
    url,
    token: TOKEN,
    app: APP,
    /** The settings that point the service at this server. */
    settings: { ISSUE_SINK: "github", GITHUB_API_URL: url, GITHUB_TOKEN: TOKEN },
    disagreements,
    transferIssue: (from: FakeRepo, issue: FakeIssue, to: FakeRepo, sender?: string) =>
      transferIssue(state, from, issue, to, sender),
    async close() {
      await server.close();
      if (disagreements.size > 0) throw new Error(["Against GitHub's description:", ...disagreements].join("\n"));
    },
  });
}

function authenticate(app: FastifyInstance, state: GitHubState) {
  app.addHook("onRequest", async (request: any, reply) => {
    const now = new Date(state.now());
    reply.header("date", now.toUTCString());
    const token = request.headers.authorization?.split(" ")[1] ?? "";
    if (/^\/api\/v3\/app($|\/)|\/installation$/.test(request.routeOptions.url)) {
      if (!isAppJwt(token)) refuse(401, "A JSON web token could not be decoded");
      return;
    }
    request.installedFor = state.appTokens.get(token);
    if (token !== TOKEN && !request.installedFor) refuse(401, "Bad credentials");
    request.login = request.installedFor ? `${APP.slug}[bot]` : state.user;
    if (!request.installedFor) reply.header("x-oauth-scopes", state.scopes);
    reply.header("x-ratelimit-remaining", Math.max(0, state.remaining - 1));
    reply.header("x-ratelimit-reset", now.getTime() / 1000 + 1800);
    if (state.remaining-- <= 0) refuse(403, "API rate limit exceeded");
  });
}

function isAppJwt(token: string): boolean {
  const [header, payload, signature] = token.split(".");
  if (!signature) return false;
  const { iss, exp } = JSON.parse(Buffer.from(payload, "base64url").toString());
  const signed = verify(
    "sha256",
    Buffer.from(`${header}.${payload}`),
    createPublicKey(fakeAppKey()),
    Buffer.from(signature, "base64url"),
  );
  return signed && String(iss) === APP.id && exp * 1000 > Date.now() && exp * 1000 <= Date.now() + 600_000;
}

function accountRoutes(app: FastifyInstance, state: GitHubState) {
  const installation = (owner = "") => ({ id: state.installations.indexOf(owner) + 1 || refuse() });

  app.get("/user", async (request: any) =>
    request.installedFor ? refuse(403, "Resource not accessible by integration") : { login: state.user },
  );
  app.get("/app", async () => {
    const events = state.hooks.find(({ path }) => path === "/app")?.events ?? [];
    return { id: Number(APP.id), slug: APP.slug, events };
  });
  app.get("/orgs/:owner/installation", async ({ params }: any) =>
    params.owner === state.user ? refuse() : installation(params.owner),
  );
  app.get("/users/:owner/installation", async ({ params }: any) => installation(params.owner));
  app.get("/repos/:owner/:name/installation", async ({ params }: any) => {
    const name = `${params.owner}/${params.name}`;
    return installation(
      state.repos.find((repo) => [repo.full_name, ...repo.former_names].includes(name))?.full_name.split("/")[0],
    );
  });
  app.post("/app/installations/:id/access_tokens", async ({ params }: any, reply) => {
    const token = `ghs_${randomUUID()}`;
    state.appTokens.set(token, state.installations[params.id - 1] ?? refuse());
    return reply.code(201).send({ token });
  });
}
