/** What the token can see of an organisation or a user, and how our webhooks there are set up. */
import picomatch from "picomatch";
import semver from "semver";
import * as z from "zod";
import { collect } from "../../forges/dialect.ts";
import { component, repoPath } from "../../http/url.ts";
import { sameName } from "../../losses.ts";
import { account, type Reader, type Rebuilt } from "./reader.ts";

export interface Owner {
  /** In lower case. The forge redirects from a former name, so it may not be the one that was asked for. */
  name: string;
  /** Its place in the API. */
  path: string;
  isOrganisation: boolean;
  /** The token's account. */
  login: string;
  /** Only an administrator sees every repository, and what people do who keep their activity private. */
  isAdministrator: boolean;
  /** Only a member finds the private repositories in an organisation's feed. */
  isMember: boolean;
}

const ownAccount = account.extend({ is_admin: z.boolean().default(false) });
const organisation = z.object({ username: z.string() });
const permissions = z.object({ is_owner: z.boolean(), can_read: z.boolean() });

/** Null when there is no such owner, or it is hidden from the token. */
export async function readOwner(reader: Reader, asked: string): Promise<Owner | null> {
  const me = await reader.find(ownAccount, "/user");
  const found = await reader.find(organisation, `/orgs/${component(asked)}`);
  const name = (found?.username ?? (await reader.find(account, `/users/${component(asked)}`))?.login)?.toLowerCase();
  if (!me || !name) return null;
  const path = `/${found ? "orgs" : "users"}/${component(name)}`;
  const rights =
    found && !me.is_admin ? await reader.find(permissions, `/users/${component(me.login)}${path}/permissions`) : null;
  return {
    name,
    path,
    isOrganisation: found !== null,
    login: me.login,
    isAdministrator: me.is_admin,
    isMember: found !== null && (me.is_admin || rights?.is_owner === true || rights?.can_read === true),
  };
}

const hook = z.object({
  events: z.array(z.string()).nullable(),
  branch_filter: z.string().default(""),
  config: z.object({ url: z.string().default("") }),
});
type Hook = z.infer<typeof hook>;

export interface Hooks {
  /** Whether the owner has one for all its repositories. */
  coverOwner(): Promise<boolean>;
  /** False for what our hooks leave out by their events or their branch filter. True when none can be read. */
  wouldSend(delivery: Rebuilt): Promise<boolean>;
}

/** Each list of hooks is read once, and only when it is needed. Few tokens may read them. */
export function ourHooks(reader: Reader, owner: Owner, publicUrl: string): Hooks {
  const urls = ["gitea", "forgejo"].map((route) => `${publicUrl}/webhooks/${route}`);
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
    coverOwner: async () => (await ofOwner()).length > 0,
    async wouldSend({ event, subscription = event, ref, payload }) {
      const names =
        ref && (!ref.startsWith("refs/tags/") || (await filtersTags())) ? [ref, ref.replace("refs/heads/", "")] : [];
      const sends = ({ events, branch_filter }: Hook): boolean =>
        (events ?? []).includes(subscription) &&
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
