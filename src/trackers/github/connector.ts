/** Webhooks on GitHub. */

import pLimit from "p-limit";
import * as z from "zod";
import type { Hook, MissingEvents, SavedHook } from "../connect/connector.ts";
import { type HookDialect, hookReply } from "../forges/connector.ts";
import { collect } from "../forges/dialect.ts";
import type { Api } from "../http/api.ts";
import { linkPager } from "../http/pages.ts";
import type { Tracker } from "../kind.ts";
import { watchHook } from "../redeliveries.ts";
import { refusal } from "../refusals.ts";
import type { Call } from "../sink.ts";
import type { GitHubApi } from "./api.ts";
import { fetchAccount, isOrganisation } from "./api.ts";
import { APP_HOOK, apiOfHook, appHookUrl, deliveryIdReply } from "./deliveries.ts";

const deliveriesReply = z.array(z.object({ id: deliveryIdReply, event: z.string(), status: z.string() }));

const HOOKS_AT_ONCE = 8;
const APP_CURE = 'Tick them under "Permissions & events" in its settings.';

async function appEvents(asApp: Api, { signal }: Call): Promise<string[]> {
  return (await asApp.read(z.object({ events: z.array(z.string()) }), { path: "/app", signal })).events;
}

function lacking(subscribed: string[], wanted: string[]): string[] {
  return subscribed.includes("*") ? [] : wanted.filter((event) => !subscribed.includes(event));
}

/** The App's own webhook already covers every repository that it is installed on. Only a person can change its events. */
async function saveAppHook(asApp: Api, { secret, events }: Hook, { signal }: Call): Promise<SavedHook> {
  await asApp.send({ method: "PATCH", path: `${APP_HOOK}/config`, body: { secret, content_type: "json" }, signal });
  const missing = lacking(await appEvents(asApp, { signal }), events);
  const warning = `The App is not subscribed to ${missing.join(", ")}, so rules on those will not fire. ${APP_CURE}`;
  return { path: APP_HOOK, owner: "the App", created: false, warnings: missing.length > 0 ? [warning] : [] };
}

export function githubHooks({ name: tracker }: Tracker, api: GitHubApi): HookDialect {
  const list = linkPager(api);

  async function newestPing(path: string, { signal }: Call): Promise<z.infer<typeof deliveriesReply>[0] | undefined> {
    const request = { path: `${path}/deliveries`, query: { per_page: 100 }, tolerate: [403, 404], signal };
    return (await apiOfHook(api, path).find(deliveriesReply, request))?.find(({ event }) => event === "ping");
  }

  return {
    api,
    account: async (call) => ({ login: await fetchAccount(api, call), isUser: !api.app }),
    isOrganisation: (owner, call) => isOrganisation(api, owner, call),

    watch: (db, name, { path }) => watchHook(db, tracker, api.server.url, path, path === APP_HOOK ? null : name),

    async unwatch(db, name) {
      const path = { startsWith: `/${name.includes("/") ? "repos" : "orgs"}/${name.toLowerCase()}/hooks/` };
      return (await db.watchedHook.deleteMany({ where: { tracker, path } })).count;
    },

    async missingEvents(db, { url, events }, { signal }) {
      const found: MissingEvents[] = [];
      if (api.app && (await appHookUrl(api, { signal })) === url) {
        found.push({
          owner: "the App",
          events: lacking(await appEvents(api.app.api, { signal }), events),
          cure: APP_CURE,
        });
      }
      const where = { tracker, api_url: api.server.url, path: { not: APP_HOOK } };
      const watched = await db.watchedHook.findMany({ where, orderBy: { path: "asc" } });
      await pLimit(HOOKS_AT_ONCE).map(watched, async ({ path }) => {
        // The service's token need not have the right to read webhooks.
        const hook = await api.find(hookReply, { path, tolerate: [403, 404], signal });
        const owner = path.split("/").slice(2, -2).join("/");
        const cure = `\`activity-core connect ${tracker} ${owner}\` adds them.`;
        if (hook) found.push({ owner, events: lacking(hook.events, events), cure });
      });
      return found.filter((one) => one.events.length > 0).sort((a, b) => a.owner.localeCompare(b.owner));
    },

    async userHooksPath(owner) {
      throw refusal(
        `${owner} is a user, and GitHub has no webhooks for users. Connect each ${owner}/REPOSITORY instead.`,
      );
    },

    async saveHook({ hooksPath: path, name }, hook, { signal }) {
      const { url, secret, events } = hook;
      if (api.app && (await appHookUrl(api, { signal })) === url) return saveAppHook(api.app.api, hook, { signal });
      // GitHub hides the webhooks, with a 404, from a token that may not manage them.
      if ((await api.send({ path, tolerate: [403, 404], signal })).status >= 300) {
        throw refusal(
          `The webhooks of ${name} are closed to us. Use an owner's token with admin:org_hook (admin:repo_hook for a repository), or give the token or App write access to Webhooks.`,
        );
      }
      const old = (await collect(list(hookReply, { path, signal }))).find(({ config }) => config.url === url);
      const body = {
        active: true,
        events: [...new Set([...events, ...(old?.events ?? [])])],
        config: { ...old?.config, url, secret, content_type: "json" },
      };
      const { id } = old
        ? await api.read(hookReply, { method: "PATCH", path: `${path}/${old.id}`, body, signal })
        : await api.read(hookReply, { method: "POST", path, body: { ...body, name: "web" }, signal });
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
