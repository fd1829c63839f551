/** Commits and trees on GitHub. */

import * as z from "zod";
import type { GitDialect } from "../forges/dialect.ts";
import { fileReply } from "../forges/pulls.ts";
import { commitReply, treeReply } from "../forges/pushes.ts";
import { listReply } from "../forges/replies.ts";
import type { Api, ApiRequest } from "../http/api.ts";
import { pages } from "../http/pages.ts";
import { component, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import { type Call, TrackerError } from "../sink.ts";

/** A comparison lists no more, and does not say when it has left some out. */
const COMPARED_FILES = 300;

const comparison = z.object({
  behind_by: z.number(),
  files: listReply(fileReply),
});

export function githubGit(api: Api): GitDialect {
  function comparing(repo: string, base: string, head: string, { signal }: Call): ApiRequest {
    return { path: `${repoPath(repo)}/compare/${component(base)}...${component(head)}`, signal };
  }

  function tree(repo: string, id: string, recursive: 1 | null, { signal }: Call): Promise<z.infer<typeof treeReply>> {
    return api.read(treeReply, { path: `${repoPath(repo)}/git/trees/${component(id)}`, query: { recursive }, signal });
  }

  return {
    async compare(repo, base, head, call) {
      // 404 is also for commits without a common ancestor, and 422 for a diff that takes GitHub too long.
      const request = { ...comparing(repo, base, head, call), query: { per_page: 1 }, tolerate: [404, 422] };
      const found = await api.find(comparison, request);
      // Its files are counted from the common ancestor, which after a force push is not where the branch was.
      if (!found || found.behind_by > 0 || found.files.length >= COMPARED_FILES) return null;
      return found.files.flat();
    },

    async *commits(repo, base, head, call) {
      const request = comparing(repo, base, head, call);
      try {
        for await (const page of pages(api, z.object({ commits: z.array(commitReply) }), request)) yield* page.commits;
      } catch (error) {
        if (!(error instanceof TrackerError && /no common ancestor/i.test(error.message))) throw error;
        const history = { path: `${repoPath(repo)}/commits`, query: { sha: head }, signal: call.signal };
        for await (const page of pages(api, z.array(commitReply), history)) yield* page;
      }
    },

    async wholeTree(repo, id, call) {
      const found = await tree(repo, id, 1, call);
      return found.truncated ? null : found.tree;
    },

    async treeLevel(repo, id, call) {
      const found = await tree(repo, id, null, call);
      if (!found.truncated) return found.tree;
      throw refusal(`A folder in ${repo} has more files than GitHub lists.`);
    },
  };
}
