/** Webhooks on GitHub. */
import * as z from "zod";
import { type Connector, hookReply } from "../connect/connector.ts";
import { collect } from "../forges/dialect.ts";
import { TrackerError } from "../sink.ts";
import { createGitHubApi, fetchAccount, type GitHubAccess, githubPager, isOrganisation } from "./api.ts";

const deliveriesReply = z.array(z.object({ event: z.string(), status: z.string() }));

export function githubConnector(access: GitHubAccess): Connector {
  const api = createGitHubApi(access);
  const list = githubPager(api);

  return {
    api,
    account: async (call) => ({ login: await fetchAccount(api, call), isUser: !api.app }),
    isOrganisation: (owner, call) => isOrganisation(api, owner, call),

    async userHooksPath(owner) {
      throw new TrackerError(
        "permanent",
        `${owner} is a user, and GitHub has no webhooks for users. Connect each ${owner}/REPOSITORY instead.`,
      );
    },

    async saveHook({ hooksPath: path, name }, { url, secret, events }, { signal }) {
      // GitHub hides the webhooks, with a 404, from a token that may not manage them.
      if ((await api.send({ path, tolerate: [403, 404], signal })).status >= 300) {
        throw new TrackerError(
          "permanent",
          `The webhooks of ${name} are closed to us. Use an owner's token with admin:org_hook (admin:repo_hook for a repository), or give the token or App write access to Webhooks.`,
        );
      }
      const old = (await collect(list(hookReply, { path, signal }))).find(({ config }) => config.url === url);
      const body = {
        active: true,
        events: [...new Set([...events, ...(old?.events ?? [])])],
        config: { ...old?.config, url, secret, content_type: "json" },
      };
      const { id } = await api.read(
        hookReply,
        old
          ? { method: "PATCH", path: `${path}/${old.id}`, body, signal }
          : { method: "POST", path, body: { ...body, name: "web" }, signal },
      );
      return { id, created: !old };
    },

    async sendProbe({ hooksPath }, { id }, arrival, { signal }) {
      await api.send({ method: "POST", path: `${hooksPath}/${id}/pings`, signal });
      return arrival();
    },

    async explainSilence({ hooksPath }, { id }, { signal }) {
      const deliveries = await api.find(deliveriesReply, {
        path: `${hooksPath}/${id}/deliveries`,
        tolerate: [403, 404],
        signal,
      });
      const ping = deliveries?.find(({ event }) => event === "ping");
      return ping
        ? `GitHub says of its ping: "${ping.status}". PUBLIC_URL must lead to this service from where GitHub runs.`
        : "GitHub has not sent its ping yet, which can take minutes. Run this again with a longer --wait.";
    },
  };
}
