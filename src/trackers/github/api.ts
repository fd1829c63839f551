/** GitHub's API through Octokit, as a token's account or as an App. */

import { createPrivateKey } from "node:crypto";
import { resolve } from "node:path";
import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { UserError } from "../../common/errors.ts";
import { memoizeWeakly } from "../../common/memoize.ts";
import { readAtMost } from "../../common/read-file.ts";
import { mapValues } from "../../language/expressions/types.ts";
import { missing, tokenOf, urlOf } from "../client.ts";
import { fetchUser } from "../forges/reads.ts";
import { type Api, type ApiRequest, createApi } from "../http/api.ts";
import { exchange, type Server } from "../http/exchange.ts";
import { outageOf, type Reply } from "../http/failures.ts";
import { component, withQuery } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import { refusal } from "../refusals.ts";
import { type Call, TrackerError } from "../sink.ts";
import { HOSTED_API } from "./kind.ts";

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

const failedRequest = z.object({
  response: z.object({ status: z.number(), headers: z.record(z.string(), z.string()), data: z.unknown() }),
});

/** One for each tracker, so that the sink and the redeliveries share an App's tokens. */
export const githubApi = memoizeWeakly((tracker: Tracker): GitHubApi => {
  const { values, variables } = tracker;
  const server: Server = {
    name: "GitHub",
    url: urlOf(tracker) ?? HOSTED_API,
    settings: variables,
    shortList: (per_page) => ({ per_page }),
  };
  // The App's settings win: nobody has those in a shell by accident.
  if (values.appId || values.keyFile) {
    const token = `the App's key (${variables.appId}, ${variables.keyFile})`;
    return createAppApi(tracker, { ...server, settings: { ...variables, token } });
  }
  const cure = `an access token, or set ${variables.appId} and ${variables.keyFile}`;
  const token = tokenOf(tracker) ?? missing(tracker, "token", cure);
  const send = octokitSender(server);
  return { ...createApi(server, (request) => send(request, token)), app: null };
});

function readKey(tracker: Tracker): string {
  const path = "the path of the .pem file from the App's settings page";
  const file = resolve(tracker.root, tracker.values.keyFile ?? missing(tracker, "keyFile", path));
  try {
    const key = createPrivateKey(new TextDecoder().decode(readAtMost(file)));
    if (key.asymmetricKeyType !== "rsa") throw new Error("it is not an RSA key");
    return key.export({ type: "pkcs8", format: "pem" }).toString();
  } catch {
    // The cause is left out: it quotes the setting, in which people paste the key itself.
    const problem = `${tracker.variables.keyFile} cannot be read as an RSA private key.`;
    throw new UserError(`${problem} Set it to ${path}.`, "invalid");
  }
}

function createAppApi(tracker: Tracker, server: Server): GitHubApi {
  const send = octokitSender(server);
  const appId = tracker.values.appId ?? missing(tracker, "appId", "the id on the App's settings page");
  const auth = createAppAuth({ appId, privateKey: readKey(tracker) });
  const asApp = createApi(server, async (request) => send(request, (await auth({ type: "app" })).token));
  /** By owner, and by repository for one that is no longer with the owner in its name. */
  const installations = new LRUCache<string, number>({ max: 10_000, ttl: TOKEN_TTL_MS });
  // Not `auth`'s own cache: that takes no deadline, and shares a request among all servers by installation id alone.
  const tokens = new LRUCache<number, string>({ max: 1000, ttl: TOKEN_TTL_MS });

  async function lookUp(area: string, name: string, { signal }: Call): Promise<number | undefined> {
    const request = { path: `/${area}/${name}/installation`, tolerate: [404], signal };
    return (await asApp.find(z.object({ id: z.number() }), request))?.id;
  }

  async function installationOf(owner: string, repo: string, call: Call): Promise<number> {
    const known = installations.get(repo) ?? installations.get(owner);
    if (known) return known;
    // After an owner's rename, only the repository's address still leads to the installation.
    for (const [area = "", name = ""] of [["orgs", owner], ["users", owner], ...(repo ? [["repos", repo]] : [])]) {
      const id = await lookUp(area, name, call);
      installations.set(name, id);
      if (id) return id;
    }
    // Proves that those 404s came from GitHub, and not from a proxy during an outage.
    await asApp.send({ path: "/app", signal: call.signal });
    throw refusal(`The GitHub App is not installed for ${owner}. Install it there, or correct the name.`);
  }

  async function sendAs(id: number, request: ApiRequest): Promise<Reply> {
    const known = tokens.get(id);
    if (known) return send(request, known);
    const issuing = { method: "POST" as const, path: `/app/installations/${id}/access_tokens`, signal: request.signal };
    const { token } = await asApp.read(z.object({ token: z.string() }), issuing);
    tokens.set(id, token);
    return send(request, token);
  }

  /** A request is sent again only after a clear refusal, so no duplicate can come of that. */
  async function asInstallation(request: ApiRequest, path = request.path): Promise<Reply> {
    const [, kind, owner = "", name] = path.toLowerCase().split("/");
    const repo = kind === "repos" ? `${owner}/${name}` : "";
    const id = await installationOf(owner, repo, request);
    const reply = await sendAs(id, request);
    if (reply.status === 401) {
      // The token was revoked, perhaps with its installation.
      tokens.clear();
      installations.clear();
      return sendAs(await installationOf(owner, repo, request), request);
    }
    if (!repo || ![403, 404].includes(reply.status) || outageOf(server, reply)) return reply;
    // The repository may have moved to an owner with another installation.
    const present = await lookUp("repos", repo, request);
    if (!present || present === id) return reply;
    installations.set(repo, present);
    return sendAs(present, request);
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
        return failedRequest.parse(error).response;
      });
    return { status, data, headers: new Headers(mapValues(headers, String)) };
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
