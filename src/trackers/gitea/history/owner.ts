/** What the token can see of an organisation or a user, and how our webhooks there are set up. */
import picomatch from "picomatch";
import * as z from "zod";
import { collect } from "../../forges/dialect.ts";
import { component, repoPath } from "../../http/url.ts";
import { sameName } from "../../losses.ts";
import { account, type Reader, type Rebuilt } from "./reader.ts";

export interface Owner {
  name: string;
  /** Its place in the API. */
  path: string;
  isOrganisation: boolean;
  /** The token's account. */
  login: string;
  /** Only an administrator is shown what people do who keep their activity private. */
  isAdministrator: boolean;
  /** Only a member finds the private repositories in an organisation's feed. */
  isMember: boolean;
  /** No repository can be hidden from the token, so one that is gone was deleted. */
  seesAll: boolean;
}

const ownAccount = account.extend({ is_admin: z.boolean().default(false) });
const permissions = z.object({ is_owner: z.boolean(), can_read: z.boolean() });

/** Null when there is no such owner, or it is hidden from the token. */
export async function readOwner(reader: Reader, name: string): Promise<Owner | null> {
  const me = await reader.find(ownAccount, "/user");
  if (!me) return null;
  const rights = await reader.find(permissions, `/users/${component(me.login)}/orgs/${component(name)}/permissions`);
  if (!rights && !(await reader.find(account, `/users/${component(name)}`))) return null;
  const seesAll = me.is_admin || (rights?.is_owner ?? sameName(name, me.login));
  return {
    name,
    path: `/${rights ? "orgs" : "users"}/${component(name)}`,
    isOrganisation: rights !== null,
    login: me.login,
    isAdministrator: me.is_admin,
    isMember: rights !== null && (seesAll || rights.can_read),
    seesAll,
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

  return {
    coverOwner: async () => (await ofOwner()).length > 0,
    async wouldSend({ event, subscription = event, branch, payload }) {
      const sends = ({ events, branch_filter }: Hook): boolean =>
        (events ?? []).includes(subscription) &&
        (!branch || !branch_filter || [branch, `refs/heads/${branch}`].some((name) => fits(name, branch_filter)));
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
