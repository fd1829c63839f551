/** GitHub's API through Octokit, as a token's account or as an App. */
import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Pager } from "../forges/dialect.ts";
import { type Api, type ApiRequest, createApi } from "../http/api.ts";
import { exchange, type Server } from "../http/exchange.ts";
import type { Reply } from "../http/failures.ts";
import { withQuery } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";

export type GitHubAccess = { url: string } & ({ token: string } | { appId: string; privateKey: string });

export interface GitHubApi extends Api {
  /** Null when a token is used. */
  app: GitHubApp | null;
}

interface GitHubApp {
  /** Speaks as the App itself, not as one of its installations. */
  api: Api;
  /** The token and the rights of the installation that serves an API path such as `/repos/acme/app`. */
  installation(path: string, call: Call): Promise<Installation>;
  /** Speaks as that installation, for paths that name no owner. */
  installedAt(path: string): Api;
}

const installationReply = z.object({ token: z.string(), permissions: z.record(z.string(), z.string()).default({}) });
type Installation = z.infer<typeof installationReply>;

/** An installation's token lasts an hour. */
const TOKEN_TTL_MS = 50 * 60_000;

const refusal = z.object({
  response: z.object({ status: z.number(), headers: z.record(z.string(), z.string()), data: z.unknown() }),
});

export function createGitHubApi(access: GitHubAccess): GitHubApi {
  const token = "token" in access ? "GITHUB_TOKEN" : "the App's key (GITHUB_APP_ID, GITHUB_APP_PRIVATE_KEY_FILE)";
  const server = { name: "GitHub", url: access.url, settings: { url: "GITHUB_API_URL", token } };
  const send = octokitSender(server);
  if ("token" in access) return { ...createApi(server, (request) => send(request, access.token)), app: null };

  const auth = createAppAuth({ appId: access.appId, privateKey: access.privateKey });
  const asApp = createApi(server, async (request) => send(request, (await auth({ type: "app" })).token));
  const installations = new LRUCache<string, Installation>({ max: 1000, ttl: TOKEN_TTL_MS });

  async function installation(path: string, { signal }: Call): Promise<Installation> {
    const [, kind, owner = "", name] = path.toLowerCase().split("/");
    const repo = kind === "repos" ? `${owner}/${name}` : "";
    const known = installations.get(owner) ?? installations.get(repo);
    if (known) return known;
    // After an owner's rename, only the repository's address still leads to the installation.
    const places = [["orgs", owner], ["users", owner], ...(repo ? [["repos", repo]] : [])];
    for (const [place, key = ""] of places) {
      const found = await asApp.find(z.object({ id: z.number() }), {
        path: `/${place}/${key}/installation`,
        tolerate: [404],
        signal,
      });
      if (!found) continue;
      const fresh = await asApp.read(installationReply, {
        method: "POST",
        path: `/app/installations/${found.id}/access_tokens`,
        signal,
      });
      installations.set(key, fresh);
      return fresh;
    }
    // Proves that those 404s came from GitHub, and not from a proxy during an outage.
    await asApp.send({ path: "/app", signal });
    throw new TrackerError(
      "permanent",
      `The GitHub App is not installed for ${owner}. Install it there, or correct the name.`,
    );
  }

  async function asInstallation(request: ApiRequest, path = request.path): Promise<Reply> {
    const reply = await send(request, (await installation(path, request)).token);
    if (reply.status !== 401) return reply;
    // The token was revoked. A 401 is a clear refusal, so one more try with a new token cannot make a twin.
    installations.clear();
    return send(request, (await installation(path, request)).token);
  }

  const installedAt = (path: string): Api => createApi(server, (request) => asInstallation(request, path));
  return { ...createApi(server, asInstallation), app: { api: asApp, installation, installedAt } };
}

function octokitSender(server: Server): (request: ApiRequest, token: string) => Promise<Reply> {
  const octokit = new Octokit({ baseUrl: server.url, userAgent: "activity-core" });
  return async (request, token) => {
    const { status, headers, data } = await octokit
      .request({
        method: request.method ?? "GET",
        url: withQuery(request.path, request.query),
        headers: { authorization: `Bearer ${token}`, "x-github-api-version": "2022-11-28" },
        ...(request.body && { data: request.body }),
        request: { fetch: (url: string, init: RequestInit) => exchange(server, url, init, request) },
      })
      .catch((error: Error) => {
        if (error.cause instanceof TrackerError) throw error.cause;
        return refusal.parse(error).response;
      });
    return {
      status,
      data,
      headers: new Headers(Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)])),
    };
  };
}

/** Follows `Link`, but takes only its query, so the token goes nowhere but to our own address. */
export async function* pages<T>(api: Api, page: z.ZodType<T>, first: ApiRequest): AsyncGenerator<T> {
  for (let request = { ...first, query: { ...first.query, per_page: 100 } }; ; ) {
    const reply = await api.send(request);
    if (reply.status >= 300) return;
    yield api.parse(page, request, reply);
    const next = /<[^>?]*\?([^>]*)>;\s*rel="next"/.exec(reply.headers.get("link") ?? "")?.[1];
    if (!next) return;
    request = { ...first, query: { ...first.query, per_page: 100, ...Object.fromEntries(new URLSearchParams(next)) } };
  }
}

export function githubPager(api: Api): Pager {
  return async function* list(item, request) {
    for await (const items of pages(api, z.array(item), request)) yield* items;
  };
}
