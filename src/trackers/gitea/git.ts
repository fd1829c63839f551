/** Commits and trees on Gitea and Forgejo. Their comparison gives only each commit's files, and older ones have none. */
import * as z from "zod";
import type { GitDialect, Pager } from "../forges/dialect.ts";
import { commitReply, type TreeEntry, treeReply } from "../forges/pushes.ts";
import type { Api } from "../http/api.ts";
import { component, type Query, repoPath } from "../http/url.ts";
import type { Call } from "../sink.ts";
import { BRIEF_COMMITS } from "./api.ts";

const treePage = treeReply.extend({ total_count: z.number() });

export function giteaGit(api: Api, list: Pager): GitDialect {
  function tree(repo: string, id: string, query: Query, { signal }: Call): Promise<z.infer<typeof treePage>> {
    return api.read(treePage, { path: `${repoPath(repo)}/git/trees/${component(id)}`, query, signal });
  }

  return {
    async *commits(repo, base, head, { signal }) {
      // The list answers 500 for a base that is gone. This gives a 404 instead.
      const request = { path: `${repoPath(repo)}/git/commits/${component(base)}`, query: BRIEF_COMMITS, signal };
      const start = await api.read(commitReply, request);
      const query = { ...BRIEF_COMMITS, sha: head, not: start.sha };
      yield* list(commitReply, { path: `${repoPath(repo)}/commits`, query, signal });
    },

    async wholeTree(repo, id, call) {
      const found = await tree(repo, id, { recursive: "true" }, call);
      return found.tree.length < found.total_count ? null : found.tree;
    },

    async treeLevel(repo, id, call) {
      const entries: TreeEntry[] = [];
      for (let page = 1; ; page++) {
        const found = await tree(repo, id, { page }, call);
        // Older versions fill the last page up with blank entries.
        entries.push(...found.tree.filter(({ path }) => path));
        if (found.tree.length === 0 || entries.length >= found.total_count) return entries;
      }
    },
  };
}
