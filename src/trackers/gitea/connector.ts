/** Webhooks on Gitea and Forgejo. */

import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { addWatches, removeWatches } from "../../store/watches.ts";
import type { Hook, MissingEvents } from "../connect/connector.ts";
import { type HookDialect, type HookReply, hookReply, type Target } from "../forges/connector.ts";
import { collect } from "../forges/dialect.ts";
import { fetchUser } from "../forges/reads.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import { type Call, TrackerError } from "../sink.ts";
import { sameName } from "../warnings.ts";
import { giteaPager, isGiteaOrganisation } from "./api.ts";
import { isOfWorkflows, subscribes } from "./subscriptions.ts";

/** Marks a temporary webhook, so that the next run removes one that a crash has left. */
const PROBE = "?connect=probe";
const CLEANUP_TIMEOUT_MS = 20_000;
const HOOKS_AT_ONCE = { concurrency: 8 };

/** `registry` is the API for packages. */
export function giteaHooks(tracker: string, api: Api, registry: Api): HookDialect {
  const list = giteaPager(api);

  async function hooksTo(path: string, url: string, { signal }: Call): Promise<HookReply[]> {
    return (await collect(list(hookReply, { path, signal }))).filter(({ config }) => config.url === url);
  }

  function addHook(path: string, { url, secret, events }: Hook, extra: object, { signal }: Call): Promise<HookReply> {
    const body = { type: "gitea", active: true, events, config: { url, secret, content_type: "json" }, ...extra };
    return api.read(hookReply, { method: "POST", path, body, signal });
  }

  /** Has a deadline of its own, so that it also runs after Ctrl-C. */
  async function remove(path: string): Promise<void> {
    await api.send({ method: "DELETE", path, tolerate: [404], signal: AbortSignal.timeout(CLEANUP_TIMEOUT_MS) });
  }

  /** With no commit anywhere, a package is the one thing whose delivery is sent and starts no run. */
  async function probeWithPackage<T>({ owner, name }: Target, arrival: () => Promise<T>, { signal }: Call): Promise<T> {
    const version = `/${component(owner)}/generic/activity-core-connect/${randomUUID()}`;
    const upload = await registry
      .send({ method: "PUT", path: `${version}/probe.json`, body: {}, tolerate: [403, 404], signal })
      .catch((error: unknown) => {
        // The package registry says 401 for a missing scope.
        if (error instanceof TrackerError) return null;
        throw error;
      });
    if (upload?.status !== 201) throw cannotProbe(name);
    return arrival().finally(() => remove(`/packages${version}`));
  }

  return {
    api,
    account: async (call) => ({ login: await fetchUser(api, call), isUser: true }),
    isOrganisation: (owner, call) => isGiteaOrganisation(api, owner, call),
    watch: (db, name) => addWatches(db, [{ tracker, name, at: new Date() }]),
    unwatch: (db, name) => removeWatches(db, tracker, name),

    async missingEvents(db, { url, events }, { signal }) {
      const watches = await db.watch.findMany({ where: { tracker, reachable: true }, orderBy: { name: "asc" } });
      const login = watches.length > 0 ? await fetchUser(api, { signal }) : "";
      async function missingAt({ name }: { name: string }): Promise<MissingEvents> {
        const owner = sameName(name, login) ? "/user" : `/orgs/${component(name)}`;
        // The service's token need not have the right to read webhooks.
        const request = { path: `${name.includes("/") ? repoPath(name) : owner}/hooks`, tolerate: [403, 404], signal };
        const ours = (await collect(list(hookReply, request))).filter(({ config }) => config.url === url);
        const saved = ours.flatMap((hook) => hook.events);
        const missing = ours.length > 0 ? events.filter((event) => !subscribes(saved, event)) : [];
        const cure = `\`activity-core connect ${tracker} ${name}\` adds those that the server has.`;
        return { owner: name, events: missing, cure };
      }
      return (await pMap(watches, missingAt, HOOKS_AT_ONCE)).filter((one) => one.events.length > 0);
    },

    async userHooksPath(owner, call) {
      if (sameName(owner, await fetchUser(api, call))) return "/user/hooks";
      throw refusal(
        `${owner} is a user, and only that user's own token can add a webhook there. Use it, or connect ${owner}/REPOSITORY.`,
      );
    },

    /** Gitea's API cannot change a secret, so the webhook is replaced. The new one is there before the old one goes. */
    async saveHook({ hooksPath, name }, hook, call) {
      const old = await hooksTo(hooksPath, hook.url, call);
      // One subscription covers all that happens to a pull request, under several header values.
      const wanted = hook.events.map((event) => (event.startsWith("pull_request") ? "pull_request" : event));
      const events = [...new Set([...wanted, ...old.flatMap((known) => known.events)])];
      const kept = { branch_filter: old[0]?.branch_filter, authorization_header: old[0]?.authorization_header };
      const saved = await addHook(hooksPath, { ...hook, events }, kept, call);
      const covered = [...saved.events];
      const warnings: string[] = [];
      for (const known of old) {
        const own = known.events.filter((event) => wanted.includes(event) && !covered.includes(event));
        covered.push(...own);
        if (own.length === 0) await remove(`${hooksPath}/${known.id}`);
        else
          warnings.push(
            `The earlier webhook stays too, for ${own.join(", ")}, which this server's API cannot subscribe to. If the secret has changed, set it there by hand.`,
          );
      }
      warnings.push(...lacking(wanted, covered));
      return { path: `${hooksPath}/${saved.id}`, owner: name, created: old.length === 0, warnings };
    },

    /** Only a repository's webhook can be tested, and only with a commit. A temporary copy of ours takes the test. */
    async sendProbe(target, hook, arrival, call) {
      const sample = target.samples.find(({ empty, permissions }) => !empty && permissions.admin);
      if (!sample && (target.name !== target.owner || hook.events.includes("package"))) throw cannotProbe(target.name);
      const path = sample ? `${repoPath(sample.full_name)}/hooks` : target.hooksPath;
      const url = hook.url + PROBE;
      for (const { id } of await hooksTo(path, url, call)) await remove(`${path}/${id}`);
      const copy = await addHook(path, { ...hook, url, events: [sample ? "push" : "package"] }, {}, call);
      try {
        if (sample) await api.send({ method: "POST", path: `${path}/${copy.id}/tests`, signal: call.signal });
        // Forgejo before 13.0.3 drops that subscription.
        else if (!copy.events.includes("package")) throw cannotProbe(target.name);
        return await (sample ? arrival() : probeWithPackage(target, arrival, call));
      } finally {
        await remove(`${path}/${copy.id}`);
      }
    },

    async explainSilence(_target, hook) {
      const { hostname } = new URL(hook.url);
      const loopback = /^(localhost|127\.|0\.0\.0\.0|\[::1?\])/.test(hostname);
      return [
        `By default Gitea calls only public addresses: add ${loopback ? "loopback" : hostname} to ALLOWED_HOST_LIST under [webhook] in its app.ini, and restart it.`,
        loopback
          ? "If Gitea runs on another machine or in a container, set HOST and PUBLIC_URL to an address that it can reach."
          : "If that is done, check the firewall and the certificate between the two.",
      ].join(" ");
    },
  };
}

/** A server drops in silence the events that it does not know. */
function lacking(wanted: string[], saved: string[]): string[] {
  const missing = wanted.filter((event) => !subscribes(saved, event));
  if (missing.length === 0) return [];
  const versions = missing.some(isOfWorkflows) ? " Workflow events need Gitea 1.25 or Forgejo 12." : "";
  return [
    `The server did not subscribe the webhook to ${missing.join(", ")}, so rules on those will not fire. Tick them on the webhook's page if it offers them, or upgrade the server.${versions}`,
  ];
}

function cannotProbe(name: string): TrackerError {
  return refusal(
    `No test delivery could be sent: Gitea needs a repository with a commit for that. Push one to ${name}, and run this again.`,
  );
}
