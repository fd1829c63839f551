/** GitLab takes users and milestones by their ids, and labels only in their exact letter case. */
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { HOUR, MINUTE } from "../../common/duration.ts";
import { collect } from "../forges/dialect.ts";
import type { Call } from "../sink.ts";
import { sameName } from "../warnings.ts";
import { type GitLabApi, projectPath } from "./api.ts";
import { userReply } from "./replies.ts";

const labelReply = z.object({ name: z.string() }).transform(({ name }) => name);
const milestoneReply = z.object({ id: z.number(), title: z.string() });

export type Ids = ReturnType<typeof createIds>;

export function createIds(api: GitLabApi) {
  const users = new LRUCache<string, number>({ max: 10_000, ttl: HOUR });
  const spellings = new LRUCache<string, string>({ max: 20_000, ttl: 10 * MINUTE });

  /** Asked afresh. Undefined when there is no such user. */
  async function user(username: string, { signal }: Call): Promise<number | undefined> {
    const found = await api.read(z.array(userReply), { path: "/users", query: { username }, signal });
    const id = found.find((one) => sameName(one.username, username))?.id;
    users.set(username.toLowerCase(), id);
    return id;
  }

  /** Those of the project and of its groups. */
  function allLabels(repo: string, { signal }: Call): Promise<string[]> {
    return collect(api.list(labelReply, { path: `${projectPath(repo)}/labels`, tolerate: [403], signal }));
  }

  return {
    user,
    allLabels,

    /** Without those that do not exist. */
    async users(usernames: string[], call: Call): Promise<number[]> {
      const ids = [];
      for (const name of usernames) ids.push(users.get(name.toLowerCase()) ?? (await user(name, call)));
      return ids.filter((id) => id !== undefined);
    },

    /** As one text, each in the letter case that the project has it in. A comma would make two labels of one. */
    async labels(repo: string, wanted: string[], call: Call): Promise<string> {
      const names = wanted.filter((name) => !name.includes(","));
      const keyOf = (name: string): string => `${repo} ${name}`;
      const known = names.map((name) => spellings.get(keyOf(name)));
      if (!known.includes(undefined)) return known.join(",");
      const existing = await allLabels(repo, call);
      const spelled = names.map((name) => {
        const spelling = existing.includes(name) ? name : (existing.find((one) => sameName(one, name)) ?? name);
        spellings.set(keyOf(name), spelling);
        return spelling;
      });
      return spelled.join(",");
    },

    /** Of the project or of one of its groups. */
    async milestone(repo: string, title: string, { signal }: Call): Promise<number | undefined> {
      const request = { path: `${projectPath(repo)}/milestones`, query: { include_ancestors: "true" }, signal };
      for await (const one of api.list(milestoneReply, request)) if (sameName(one.title, title)) return one.id;
      return undefined;
    },
  };
}
