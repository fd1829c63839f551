/** GitHub and GitHub Enterprise Server. */
import pMap, { pMapSkip } from "p-map";
import * as z from "zod";
import type { Forge } from "../forge.ts";
import { assembleForge } from "../forges/assemble.ts";
import { issuePath } from "../forges/dialect.ts";
import { type IssueReply, issueReply, repositoryReply, toIssue } from "../forges/replies.ts";
import { component, repoPath } from "../http/url.ts";
import { sameName } from "../losses.ts";
import type { Issue, IssuePatch } from "../sink.ts";
import { createGitHubApi, fetchAccount, type GitHubAccess, githubPager, isOrganisation, pages } from "./api.ts";
import { DUE_LINE_LENGTH, splitDue, withDue } from "./due.ts";
import { githubGit } from "./git.ts";
import { githubLinks } from "./links.ts";

const MAX_ASSIGNEES = 10;
const MAX_LABELS = 100;
const MAX_LABEL_LENGTH = 50;
/** Enterprise Server has no limits unless its operator sets some. */
const HOSTED = /^api\.github\.com$|\.ghe\.com$/;
/** A second between writes also keeps below the 80 a minute that GitHub allows. */
const HOSTED_PACE = { writeGapMs: 1000, creationsPerHour: 500 };

export function createGitHubForge(access: GitHubAccess, settleMs = 120_000): Forge {
  const api = createGitHubApi(access);
  const list = githubPager(api);

  return assembleForge({
    name: "github",
    limits: { title: 256, body: 65_536 - DUE_LINE_LENGTH },
    settleMs,
    ...(HOSTED.test(new URL(api.server.url).hostname) ? HOSTED_PACE : { writeGapMs: 0 }),
    limitsEachOwner: api.app !== null,
    api,
    list,
    fetchAccount: (call) => fetchAccount(api, call),
    formerNames: async () => [],
    toIssue: toGitHubIssue,
    ...githubLinks(api, list),
    ...githubGit(api),

    issueFilter: async (_repo, { state, author, assignee, labels }) => ({
      state,
      creator: author,
      assignee,
      labels: labels.filter((name) => !name.includes(",")).join(",") || null,
      sort: "created",
      direction: "desc",
    }),

    creationFields: async (_repo, draft) => ({ ...withinLimits(draft), body: withDue(draft.body, draft.due) }),

    async prepareUpdate(ref, patch, { signal }) {
      let { body, due } = patch;
      // The two share one field, so a change to one of them needs the other.
      if ((body === undefined) !== (due === undefined)) {
        const current = toGitHubIssue(ref.repo, await api.read(issueReply, { path: issuePath(ref), signal }));
        body ??= current.body;
        if (due === undefined) due = current.due;
      }
      return {
        ...withinLimits(patch),
        body: body === undefined ? undefined : withDue(body, due),
        state: patch.state,
        state_reason: patch.state === "closed" ? patch.reason : undefined,
      };
    },

    labelValues: async (_repo, names) => allowedLabels(names),
    labelAddresses: async (_ref, name) => [name],

    assignable: (repo, logins, { signal }) =>
      pMap(
        logins.filter((login) => /^\w[\w-]*(\[bot\])?$/.test(login)),
        async (login) => {
          const reply = await api.send({
            path: `${repoPath(repo)}/assignees/${component(login)}`,
            tolerate: [404],
            signal,
          });
          return reply.status === 404 ? pMapSkip : login;
        },
        { concurrency: 1 },
      ),

    async *repositories(owner, call) {
      const { signal } = call;
      const path = `/users/${component(owner)}`;
      const query = { sort: "full_name" };
      // A user's own address lists only what is public.
      if (await isOrganisation(api, owner, call)) {
        yield* list(repositoryReply, { path: `/orgs/${component(owner)}/repos`, query, signal });
      } else if (api.app) {
        const page = z.object({ repositories: z.array(repositoryReply) });
        for await (const { repositories } of pages(api.app.installedAt(path), page, {
          path: "/installation/repositories",
          signal,
        })) {
          yield* repositories;
        }
      } else {
        yield* list(repositoryReply, { path: `${path}/repos`, query, signal });
        for await (const repository of list(repositoryReply, {
          path: "/user/repos",
          query: { ...query, visibility: "private" },
          signal,
        })) {
          if (sameName(repository.owner.login, owner)) yield repository;
        }
      }
    },
  });
}

function toGitHubIssue(repo: string, reply: IssueReply): Issue {
  return { ...toIssue(repo, reply), ...splitDue(reply.body) };
}

function allowedLabels(names: string[]): string[] {
  return names.filter((name) => [...name].length <= MAX_LABEL_LENGTH).slice(0, MAX_LABELS);
}

/** What is over GitHub's limits would cost the whole issue. Left out, it is reported as a loss. */
function withinLimits({ title, labels, assignees }: IssuePatch): object {
  return {
    title,
    labels: labels && allowedLabels(labels),
    assignees: assignees?.slice(0, MAX_ASSIGNEES),
  };
}
