/**
 * Gitea offers a repository's members as assignees, but also takes anyone who may read it. It answers 500, which could
 * not be told from an outage, for an organisation in a new issue and for any bad assignee in a change.
 */
import { LRUCache } from "lru-cache";
import { listOf, userReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import { foundIn } from "../losses.ts";
import type { Call } from "../sink.ts";

/** Each narrows `logins`. */
type Filter = (repo: string, logins: string[], call: Call) => Promise<string[]>;

interface Assignees {
  /** Those that Gitea offers, asked afresh. They are sure to be taken. */
  offered: Filter;
  /** Those worth trying on a new issue: the offered ones, and any other user. */
  plausible: Filter;
}

export function createAssignees(api: Api): Assignees {
  const seen = new LRUCache<string, true>({ max: 10_000, ttl: 3_600_000 });

  const offered: Filter = async (repo, logins, { signal }) => {
    const users = await api.find(listOf(userReply), {
      path: `${repoPath(repo)}/assignees`,
      tolerate: [403, 404],
      signal,
    });
    return foundIn(users?.map((user) => user.login) ?? logins, logins);
  };

  async function isUser(login: string, call: Call): Promise<boolean> {
    if (!/^\w[\w.-]*$/.test(login)) return false;
    const user = await api.find(userReply, {
      path: `/users/${component(login)}`,
      tolerate: [403, 404],
      signal: call.signal,
    });
    if (!user) return false;
    // An organisation answers at a user's address too.
    const asOrganisation = await api.send({
      path: `/orgs/${component(login)}`,
      tolerate: [403, 404],
      signal: call.signal,
    });
    return asOrganisation.status === 404;
  }

  const plausible: Filter = async (repo, logins, call) => {
    const unseen = logins.filter((login) => !seen.has(login));
    if (unseen.length === 0) return logins;
    const members = await offered(repo, unseen, call);
    for (const login of unseen) {
      if (members.includes(login) || (await isUser(login, call))) seen.set(login, true);
    }
    return logins.filter((login) => seen.has(login));
  };

  return { offered, plausible };
}
