/** GitHub's API through Octokit, as a token's account or as an App. */
import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { Pager } from "../forges/dialect.ts";
import { fetchUser } from "../forges/reads.ts";
import { type Api, type ApiRequest, createApi } from "../http/api.ts";
import { exchange, type Server } from "../http/exchange.ts";
import type { Reply } from "../http/failures.ts";
import { component, withQuery } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";

export type GitHubAccess = { url: string } & ({ token: string } | { appId: string; privateKey: string });

export interface GitHubApi extends Api {
  /** Null when a token is used. */
  app: GitHubApp | null;
}

interface GitHubApp {
  /** Speaks as the App itself, not as one of its installations. */
  api: Api;
  /** Speaks as the installation that serves `path`, such as `/users/ana`, in requests that name no owner. */
  installedAt(path: string): Api;
}

/** An installation's token lasts an hour. */
const TOKEN_TTL_MS = 50 * 60_000;

const refusal = z.object({
  response: z.object({ status: z.number(), headers: z.record(z.string(), z.string()), data: z.unknown() }),
});

export function createGitHubApi(access: GitHubAccess): GitHubApi {
  const token = "token" in access ? "GITHUB_TOKEN" : "the App's key (GITHUB_APP_ID, GITHUB_APP_PRIVATE_KEY_FILE)";
  const server: Server = {
    name: "GitHub",
    url: access.url,
    settings: { url: "GITHUB_API_URL", token },
    shortList: (per_page) => ({ per_page }),
  };
  const send = octokitSender(server);
  if ("token" in access) return { ...createApi(server, (request) => send(request, access.token)), app: null };

  const auth = createAppAuth({ appId: access.appId, privateKey: access.privateKey });
  const asApp = createApi(server, async (request) => send(request, (await auth({ type: "app" })).token));
  const tokens = new LRUCache<string, string>({ max: 1000, ttl: TOKEN_TTL_MS });

  async function tokenFor(path: string, { signal }: Call): Promise<string> {
    const [, kind, owner = "", name] = path.toLowerCase().split("/");
    const repo = kind === "repos" ? `${owner}/${name}` : "";
    const known = tokens.get(owner) ?? tokens.get(repo);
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
      const fresh = await asApp.read(z.object({ token: z.string() }), {
        method: "POST",
        path: `/app/installations/${found.id}/access_tokens`,
        signal,
      });
      tokens.set(key, fresh.token);
      return fresh.token;
    }
    // Proves that those 404s came from GitHub, and not from a proxy during an outage.
    await asApp.send({ path: "/app", signal });
    throw new TrackerError(
      "permanent",
      `The GitHub App is not installed for ${owner}. Install it there, or correct the name.`,
    );
  }

  async function asInstallation(request: ApiRequest, path = request.path): Promise<Reply> {
    const reply = await send(request, await tokenFor(path, request));
    if (reply.status !== 401) return reply;
    // The token was revoked. A 401 is a clear refusal, so one more try with a new token cannot make a twin.
    tokens.clear();
    return send(request, await tokenFor(path, request));
  }

  const installedAt = (path: string): Api => createApi(server, (request) => asInstallation(request, path));
  return { ...createApi(server, asInstallation), app: { api: asApp, installedAt } };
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

export async function fetchAccount(api: GitHubApi, { signal }: Call): Promise<string> {
  if (!api.app) return fetchUser(api, { signal });
  return `${(await api.app.api.read(z.object({ slug: z.string() }), { path: "/app", signal })).slug}[bot]`;
}

export async function isOrganisation(api: Api, owner: string, { signal }: Call): Promise<boolean> {
  const { type } = await api.read(z.object({ type: z.string() }), { path: `/users/${component(owner)}`, signal });
  return type === "Organization";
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
