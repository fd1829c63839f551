/** Issues and repositories on GitHub and GitHub Enterprise Server. */

import * as z from "zod";
import { type Dialect, issuePath } from "../forges/dialect.ts";
import { type IssueReply, issueReply, repositoryReply, toIssue } from "../forges/replies.ts";
import { linkPager, pages } from "../http/pages.ts";
import { component, repoPath } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import type { Issue, IssuePatch } from "../sink.ts";
import { sameName } from "../warnings.ts";
import type { GitHubApi } from "./api.ts";
import { fetchAccount, isOrganisation } from "./api.ts";
import { DUE_LINE_LENGTH, splitDue, withDue } from "./due.ts";
import { githubGit } from "./git.ts";
import { githubLinks } from "./links.ts";
import { searchIssues } from "./search.ts";

const MAX_ASSIGNEES = 10;
const MAX_LABELS = 100;
const MAX_LABEL_LENGTH = 50;
/** The list of a pull request's files stops here, and does not say so. */
const MAX_LISTED_FILES = 3000;
/** Enterprise Server has no limits unless its operator sets some. */
const HOSTED = /^api\.github\.com$|\.ghe\.com$/;
/** A second between writes also keeps below the 80 a minute that GitHub allows. */
const HOSTED_PACE = { writeGapMs: 1000, creationsPerHour: 500 };

export function githubDialect({ name, settleMs = 120_000 }: Tracker, api: GitHubApi): Dialect {
  const list = linkPager(api);

  return {
    name,
    limits: { title: 256, body: 65_536 - DUE_LINE_LENGTH },
    settleMs,
    ...(HOSTED.test(new URL(api.server.url).hostname) ? HOSTED_PACE : { writeGapMs: 0 }),
    limitsEachOwner: api.app !== null,
    api,
    list,
    fetchAccount: (call) => fetchAccount(api, call),
    formerNames: async () => [],
    noMilestone: null,
    listsRequestsAsReviews: false,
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

    searchIssues: (...args) => searchIssues(api, ...args),
    // Just after a push, the pull request may still be at its former commit.
    listsFilesOf: async (_ref, pull, head) => pull.head.sha === head && (pull.changed_files ?? 0) < MAX_LISTED_FILES,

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

    async assignable(repo, logins, { signal }) {
      const found: string[] = [];
      for (const login of logins.filter((name) => /^\w[\w-]*(\[bot\])?$/.test(name))) {
        const request = { path: `${repoPath(repo)}/assignees/${component(login)}`, tolerate: [404], signal };
        if ((await api.send(request)).status !== 404) found.push(login);
      }
      return found;
    },

    async *repositories(owner, call) {
      const { signal } = call;
      const path = `/users/${component(owner)}`;
      const query = { sort: "full_name" };
      // A user's own address lists only what is public.
      if (await isOrganisation(api, owner, call)) {
        yield* list(repositoryReply, { path: `/orgs/${component(owner)}/repos`, query, signal });
      } else if (api.app) {
        const page = z.object({ repositories: z.array(repositoryReply) });
        const pager = pages(api.app.installedAt(path), page, { path: "/installation/repositories", signal });
        for await (const { repositories } of pager) yield* repositories;
      } else {
        yield* list(repositoryReply, { path: `${path}/repos`, query, signal });
        const own = list(repositoryReply, { path: "/user/repos", query: { ...query, visibility: "private" }, signal });
        for await (const repository of own) if (sameName(repository.owner.login, owner)) yield repository;
      }
    },
  };
}

function toGitHubIssue(repo: string, reply: IssueReply): Issue {
  return { ...toIssue(repo, reply), ...splitDue(reply.body) };
}

function allowedLabels(names: string[]): string[] {
  return names.filter((name) => [...name].length <= MAX_LABEL_LENGTH).slice(0, MAX_LABELS);
}

/** What is over GitHub's limits would cost the whole issue. Left out, it is reported as a warning. */
function withinLimits({ title, labels, assignees }: IssuePatch): object {
  return { title, labels: labels && allowedLabels(labels), assignees: assignees?.slice(0, MAX_ASSIGNEES) };
}
