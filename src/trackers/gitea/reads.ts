/** Where reading on Gitea and Forgejo differs: the search, permissions, and when a pull request's files are ready. */

import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { IssueQuery } from "../forge.ts";
import type { Dialect, Pager } from "../forges/dialect.ts";
import { issueReply } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { component, type Query, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import { type Call, type IssueRef, TrackerError } from "../sink.ts";
import { withTeams } from "./teams.ts";

/** Between the looks at whether a pull request's commits have reached its repository. */
const PAUSES_MS = [0, 250, 500, 1000, 2000, 4000, 8000];

const refReply = z.object({ ref: z.string(), object: z.object({ sha: z.string() }) });

/** What a repository's list and the search have in common. */
export function commonFilter({ kind = "issues", state, updated_before }: IssueQuery): Query {
  const type = { issues: "issues", pull_requests: "pulls", both: null }[kind];
  return { type, state, before: updated_before?.toISOString().replace(/\.\d+/, "") };
}

export function giteaReads(
  api: Api,
  list: Pager,
): Pick<Dialect, "searchIssues" | "listsFilesOf" | "correctPermission"> {
  async function requireOwner(owner: string, { signal }: Call): Promise<void> {
    const { status } = await api.send({ path: `/users/${component(owner)}`, tolerate: [404], signal });
    if (status !== 404) return;
    throw refusal(`There is no organisation or user ${owner}, or it is hidden from ${api.server.settings.token}.`);
  }

  async function copiedHead({ repo, number }: IssueRef, { signal }: Call): Promise<string | undefined> {
    const name = `refs/pull/${Number(number)}/head`;
    const request = { path: `${repoPath(repo)}/git/${name}`, tolerate: [404], signal };
    const found = await api.find(z.union([z.array(refReply), refReply]), request);
    return [found].flat().find((one) => one?.ref === name)?.object.sha;
  }

  return {
    correctPermission: (...args) => withTeams(api, ...args),

    async *searchIssues(owner, query, call) {
      // The search finds nothing for an owner that we may not see, and does not say so.
      await requireOwner(owner, call);
      // It finds issues with any of the labels, and minds their letter case. So it gets one, in its usual spellings.
      const label = query.labels.find((name) => !name.includes(","));
      const filter = { ...commonFilter(query), owner, labels: label && spellingsOf(label).join(",") };
      yield* list(issueReply, { path: "/repos/issues/search", query: filter, signal: call.signal });
    },

    /** The files are those of a copy of the branch, which Gitea may make only after it has sent the webhook. */
    async listsFilesOf(ref, pull, head, call) {
      if (pull.state === "closed") return true;
      for (const pause of PAUSES_MS) {
        await sleep(pause);
        const copied = await copiedHead(ref, call);
        if (copied === head || copied === pull.head.sha) return true;
      }
      throw new TrackerError("unavailable", `Gitea has not worked out the files of ${ref.repo}#${ref.number} yet.`);
    },
  };
}

function spellingsOf(name: string): string[] {
  const lower = name.toLowerCase();
  const capital = (letter: string): string => letter.toUpperCase();
  return [
    ...new Set([name, lower, name.toUpperCase(), lower.replace(/^./u, capital), lower.replace(/\b\w/g, capital)]),
  ];
}
