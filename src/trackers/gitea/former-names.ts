/** Gitea and Forgejo tell of a repository's renames and transfers only in its activity feed. */
import * as z from "zod";
import type { Pager } from "../forges/dialect.ts";
import { repoPath } from "../http/url.ts";
import type { Lookup } from "../sink.ts";

const activityReply = z.object({ op_type: z.string(), content: z.string().nullish(), created: z.string() });

/** The names that it has had since then, by the forge's clock. Newest first. */
export async function formerNames(list: Pager, repo: string, lookup: Omit<Lookup, "marker">): Promise<string[]> {
  const names: string[] = [];
  const feed = list(activityReply, { path: `${repoPath(repo)}/activities/feeds`, signal: lookup.signal });
  for await (const { op_type, content, created } of feed) {
    if (new Date(created) < lookup.since) break;
    await lookup.onProgress?.();
    // A transfer gives the old owner and name, and a rename only the old name.
    if (op_type === "transfer_repo" && content) names.push(content);
    if (op_type === "rename_repo" && content) names.push(`${(names.at(-1) ?? repo).split("/")[0]}/${content}`);
  }
  return names;
}
