/** Webhooks on GitHub. */
import * as z from "zod";
import { type Connector, type Hook, hookReply, type SavedHook } from "../connect/connector.ts";
import { collect } from "../forges/dialect.ts";
import type { Api } from "../http/api.ts";
import { type Call, TrackerError } from "../sink.ts";
import { createGitHubApi, fetchAccount, type GitHubAccess, githubPager, isOrganisation } from "./api.ts";
import { APP_HOOK, apiOfHook, appHookUrl, deliveryId } from "./deliveries.ts";

const deliveriesReply = z.array(z.object({ id: deliveryId, event: z.string(), status: z.string() }));

/** The App's own webhook already covers every repository that it is installed on. Only a person can change its events. */
async function saveAppHook(asApp: Api, { secret, events }: Hook, { signal }: Call): Promise<SavedHook> {
  await asApp.send({ method: "PATCH", path: `${APP_HOOK}/config`, body: { secret, content_type: "json" }, signal });
  const app = await asApp.read(z.object({ events: z.array(z.string()) }), { path: "/app", signal });
  const missing = events.filter((event) => !app.events.includes(event));
  const warning = `The App is not subscribed to ${missing.join(", ")}, so rules on those will not fire. Tick them under "Permissions & events" in its settings.`;
  return { path: APP_HOOK, owner: "the App", created: false, warnings: missing.length > 0 ? [warning] : [] };
}

export function githubConnector(access: GitHubAccess): Connector {
  const api = createGitHubApi(access);
  const list = githubPager(api);

  async function newestPing(path: string, { signal }: Call): Promise<z.infer<typeof deliveriesReply>[0] | undefined> {
    const request = { path: `${path}/deliveries`, query: { per_page: 100 }, tolerate: [403, 404], signal };
    return (await apiOfHook(api, path).find(deliveriesReply, request))?.find(({ event }) => event === "ping");
  }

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

    async saveHook({ hooksPath: path, name }, hook, { signal }) {
      const { url, secret, events } = hook;
      if (api.app && (await appHookUrl(api, { signal })) === url) return saveAppHook(api.app.api, hook, { signal });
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
      return { path: `${path}/${id}`, owner: name, created: !old, warnings: [] };
    },

    async sendProbe(_target, { path }, arrival, call) {
      // An App's webhook cannot be pinged. GitHub can repeat the ping with which it began, for a few days.
      const ping = path === APP_HOOK ? await newestPing(path, call) : null;
      if (ping === undefined) return null;
      const sending = ping ? `${path}/deliveries/${ping.id}/attempts` : `${path}/pings`;
      await apiOfHook(api, path).send({ method: "POST", path: sending, signal: call.signal });
      return arrival();
    },

    async explainSilence(_target, { path }, call) {
      const ping = await newestPing(path, call);
      return ping
        ? `GitHub says of its ping: "${ping.status}". PUBLIC_URL must lead to this service from where GitHub runs.`
        : "GitHub has not sent its ping yet, which can take minutes. Run this again with a longer --wait.";
    },
  };
}
