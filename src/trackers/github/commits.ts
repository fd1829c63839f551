/** The files of a push. A comparison lists only 300 files, and only the net change, so each commit is read. */
import pMap from "p-map";
import * as z from "zod";
import { pushTooLarge } from "../forges/reads.ts";
import type { Api } from "../http/api.ts";
import { component, repoPath } from "../http/url.ts";
import type { Call } from "../sink.ts";
import { pages } from "./api.ts";

/** Each costs a request from the hourly allowance. */
const MAX_COMMITS = 250;
/** GitHub lists no more for one commit, and does not say when it has left some out. */
const MAX_FILES = 3000;

const commits = z.array(z.object({ sha: z.string() }));
const comparison = z.object({ commits }).transform((reply) => reply.commits);
const commitReply = z.object({
  files: z.array(z.object({ filename: z.string(), previous_filename: z.string().optional() })),
});

export async function* commitFiles(
  api: Api,
  repo: string,
  head: string,
  base: string | null,
  call: Call,
): AsyncGenerator<string[]> {
  const { signal } = call;
  const source = base
    ? pages(api, comparison, { path: `${repoPath(repo)}/compare/${component(base)}...${component(head)}`, signal })
    : pages(api, commits, { path: `${repoPath(repo)}/commits`, query: { sha: head }, signal });
  const ids: string[] = [];
  for await (const page of source) {
    if (ids.push(...page.map((commit) => commit.sha)) > MAX_COMMITS) {
      throw pushTooLarge(repo, `the limit is ${MAX_COMMITS} commits`);
    }
  }
  yield* await pMap(ids, (id) => filesOf(api, repo, id, call), { concurrency: 4 });
}

async function filesOf(api: Api, repo: string, id: string, { signal }: Call): Promise<string[]> {
  const files: z.infer<typeof commitReply>["files"] = [];
  for await (const page of pages(api, commitReply, { path: `${repoPath(repo)}/commits/${component(id)}`, signal })) {
    if (files.push(...page.files) >= MAX_FILES) {
      throw pushTooLarge(repo, `GitHub names only ${MAX_FILES} files of commit ${id}`);
    }
  }
  return files.flatMap((file) => [file.filename, file.previous_filename ?? []].flat());
}
