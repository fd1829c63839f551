/**
 * Gitea offers a repository's members as assignees, but also takes anyone who may read it. It answers 500, which could
 * not be told from an outage, for an organisation in a new issue and for any bad assignee in a change.
 */
import { LRUCache } from "lru-cache";
import { listReply, userReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import type { Call } from "../sink.ts";
import { foundIn } from "../warnings.ts";

export function createAssignees(api: Api) {
  const seen = new LRUCache<string, true>({ max: 10_000, ttl: 3_600_000 });
  const tolerate = [403, 404];

  /** Those of `logins` that Gitea offers, asked afresh. They are sure to be taken. */
  async function offered(repo: string, logins: string[], { signal }: Call): Promise<string[]> {
    const users = await api.find(listReply(userReply), { path: `${repoPath(repo)}/assignees`, tolerate, signal });
    return foundIn(users?.map((user) => user.login) ?? logins, logins);
  }

  async function isUser(login: string, { signal }: Call): Promise<boolean> {
    if (!/^\w[\w.-]*$/.test(login)) return false;
    if (!(await api.find(userReply, { path: `/users/${component(login)}`, tolerate, signal }))) return false;
    // An organisation answers at a user's address too.
    return (await api.send({ path: `/orgs/${component(login)}`, tolerate, signal })).status === 404;
  }

  /** Those of `logins` that are worth trying on a new issue: the offered ones, and any other user. */
  async function plausible(repo: string, logins: string[], call: Call): Promise<string[]> {
    const unseen = logins.filter((login) => !seen.has(login));
    if (unseen.length === 0) return logins;
    const members = await offered(repo, unseen, call);
    for (const login of unseen) {
      if (members.includes(login) || (await isUser(login, call))) seen.set(login, true);
    }
    return logins.filter((login) => seen.has(login));
  }

  return { offered, plausible };
}
