/** What the token can see of an organisation or a user, and how our webhooks there are set up. */

import picomatch from "picomatch";
import semver from "semver";
import * as z from "zod";
import { collect } from "../../forges/dialect.ts";
import { component, repoPath } from "../../http/url.ts";
import type { Tracker } from "../../kind.ts";
import { sameName } from "../../warnings.ts";
import { subscribes } from "../subscriptions.ts";
import { account, type Reader, type Rebuilt } from "./reader.ts";

export type Owner = NonNullable<Awaited<ReturnType<typeof readOwner>>>;

const ownAccount = account.extend({ is_admin: z.boolean().default(false) });
const organisation = z.object({ username: z.string() });
const permissions = z.object({ is_owner: z.boolean(), can_read: z.boolean() });

/** Null when there is no such owner, or it is hidden from the token. */
export async function readOwner(reader: Reader, asked: string) {
  const me = await reader.find(ownAccount, "/user");
  const found = await reader.find(organisation, `/orgs/${component(asked)}`);
  const name = (found?.username ?? (await reader.find(account, `/users/${component(asked)}`))?.login)?.toLowerCase();
  if (!me || !name) return null;
  const path = `/${found ? "orgs" : "users"}/${component(name)}`;
  const rights =
    found && !me.is_admin ? await reader.find(permissions, `/users/${component(me.login)}${path}/permissions`) : null;
  return {
    /** In lower case. The forge redirects from a former name, so it may not be the one that was asked for. */
    name,
    /** Its path in the API. */
    path,
    isOrganisation: found !== null,
    /** The token's account. */
    login: me.login,
    /** Only an administrator sees every repository, and what people do who keep their activity private. */
    isAdministrator: me.is_admin,
    /** Only a member finds the private repositories in an organisation's feed. */
    isMember: found !== null && (me.is_admin || rights?.is_owner === true || rights?.can_read === true),
  };
}

const hook = z.object({
  events: z.array(z.string()).nullable(),
  branch_filter: z.string().default(""),
  config: z.object({ url: z.string().default("") }),
});
type Hook = z.infer<typeof hook>;

export type Hooks = ReturnType<typeof ourHooks>;

/** Each list of hooks is read once, and only when it is needed. Few tokens may read them. */
export function ourHooks(reader: Reader, { name, kind }: Tracker, owner: Owner, publicUrl: string) {
  const routes = name === kind.name ? Object.keys(kind.forge?.routes ?? {}) : [name];
  const urls = routes.map((route) => `${publicUrl}/webhooks/${route}`);
  const lists = new Map<string, Hook[]>();
  async function hooksAt(path: string): Promise<Hook[]> {
    const hooks = lists.get(path) ?? (await collect(reader.list(hook, `${path}/hooks`, {}, [403])));
    lists.set(path, hooks);
    return hooks.filter(({ config }) => urls.includes(config.url));
  }
  const ofOwner = async (): Promise<Hook[]> => {
    if (owner.isOrganisation) return hooksAt(owner.path);
    return sameName(owner.name, owner.login) ? hooksAt("/user") : [];
  };

  let version: string | undefined;
  /** Gitea's branch filter judges tags from 1.25 on. Forgejo, whose version ends in Gitea's, lets them pass. */
  async function filtersTags(): Promise<boolean> {
    version ??= (await reader.find(z.object({ version: z.string() }), "/version"))?.version ?? "";
    return !version.includes("gitea") && semver.gte(semver.coerce(version) ?? "0.0.0", "1.25.0");
  }

  return {
    /** Whether the owner has one for all its repositories. */
    coverOwner: async () => (await ofOwner()).length > 0,
    /** False for what our hooks leave out by their events or their branch filter. True when none can be read. */
    async wouldSend({ event, subscription = event, ref, payload }: Rebuilt): Promise<boolean> {
      const names =
        ref && (!ref.startsWith("refs/tags/") || (await filtersTags())) ? [ref, ref.replace("refs/heads/", "")] : [];
      const sends = ({ events, branch_filter }: Hook): boolean =>
        subscribes(events ?? [], subscription) &&
        (names.length === 0 || !branch_filter || names.some((name) => fits(name, branch_filter)));
      const hooks = await ofOwner();
      if (hooks.some(sends)) return true;
      const own = await hooksAt(repoPath(payload.repository.full_name));
      return hooks.length + own.length === 0 || own.some(sends);
    },
  };
}

/** In Gitea's filters `*` also takes a slash. */
function fits(name: string, filter: string): boolean {
  return picomatch.isMatch(name, filter, { bash: true, dot: true, nonegate: true });
}
