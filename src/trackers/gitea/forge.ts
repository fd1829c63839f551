/** Issues and repositories on Gitea and Forgejo. */

import * as z from "zod";
import { type Dialect, issuePath } from "../forges/dialect.ts";
import { fetchUser } from "../forges/reads.ts";
import { issueReply, labelReply, listReply, repositoryReply, toIssue } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { jsonTransport } from "../http/api.ts";
import { failureOf, outageOf } from "../http/failures.ts";
import { component, repoPath } from "../http/url.ts";
import type { Tracker } from "../kind.ts";
import type { Call, IssueRef } from "../sink.ts";
import { foundIn, missingFrom, sameName } from "../warnings.ts";
import { giteaPager, isGiteaOrganisation } from "./api.ts";
import { createAssignees } from "./assignees.ts";
import { giteaGit } from "./git.ts";
import { createLabels } from "./labels.ts";
import { giteaLinks } from "./links.ts";
import { commonFilter, giteaReads } from "./reads.ts";

const topicsReply = repositoryReply.pick({ topics: true });
const activityReply = z.object({ op_type: z.string(), content: z.string().nullish(), created: z.string() });

export function giteaDialect({ name, settleMs = 30_000 }: Tracker, api: Api): Dialect {
  const list = giteaPager(api);
  const labels = createLabels(api, list);
  const assignees = createAssignees(api);

  /** Returns the labels that the issue then has, or undefined when we may not change them. */
  async function replaceLabels(ref: IssueRef, names: string[], call: Call): Promise<string[] | undefined> {
    const body = { labels: await labels.ids(ref.repo, names, call, { fresh: true }) };
    const path = `${issuePath(ref)}/labels`;
    const set = await api.find(listReply(labelReply), {
      method: "PUT",
      path,
      body,
      tolerate: [403],
      signal: call.signal,
    });
    return set?.map((label) => label.name);
  }

  return {
    name,
    // Gitea takes 255 bytes of a title as they are, and the ellipsis of a cut one is three of them.
    limits: { title: 253, body: 200_000 },
    settleMs,
    writeGapMs: 0,
    api,
    list,
    toIssue,
    noMilestone: 0,
    listsRequestsAsReviews: true,
    assignable: assignees.offered,
    ...giteaLinks(api, list),
    ...giteaGit(api, list),
    ...giteaReads(api, list),

    /** Only the activity feed tells of renames and transfers. Newest first. */
    async formerNames(repo, { since, signal, onProgress }) {
      const names: string[] = [];
      const feed = list(activityReply, { path: `${repoPath(repo)}/activities/feeds`, signal });
      for await (const { op_type, content, created } of feed) {
        if (new Date(created) < since) break;
        await onProgress?.();
        // A transfer gives the old owner and name, and a rename only the old name.
        if (op_type === "transfer_repo" && content) names.push(content);
        if (op_type === "rename_repo" && content) names.push(`${(names.at(-1) ?? repo).split("/")[0]}/${content}`);
      }
      return names;
    },

    /** From Gitea 1.24, a private repository can open its issues to everyone. Only asking without a token shows that. */
    async hasPublicIssues(repo, { signal }) {
      const { server } = api;
      const request = {
        path: `${repoPath(repo)}/issues`,
        query: { type: "issues", limit: 1 },
        anonymous: true,
        signal,
      };
      const reply = await jsonTransport(server, undefined)(request);
      if (reply.status === 429 || reply.status >= 500)
        throw outageOf(server, reply) ?? failureOf(server, request, reply);
      return Array.isArray(reply.data);
    },

    labelValues: (...args) => labels.ids(...args, { fresh: true }),
    async labelAddresses(ref, name, { signal }) {
      const present = await api.read(listReply(labelReply), { path: `${issuePath(ref)}/labels`, signal });
      return present.filter((label) => sameName(label.name, name)).map(({ id }) => String(id));
    },

    fetchAccount: (call) => fetchUser(api, call),

    async issueFilter(repo, query, call) {
      // Gitea wants an issue to have every label of a name, and splits names at commas.
      const own = query.labels.length > 0 ? await labels.own(repo, call) : [];
      const safe = query.labels.filter(
        (name) => !name.includes(",") && own.filter((label) => sameName(label.name, name)).length === 1,
      );
      return {
        ...commonFilter(query),
        created_by: query.author,
        assigned_by: query.assignee,
        labels: safe.join(",") || null,
      };
    },

    async creationFields(repo, draft, call) {
      return {
        title: draft.title,
        body: draft.body,
        labels: await labels.ids(repo, draft.labels, call),
        assignees: await assignees.plausible(repo, draft.assignees, call),
        due_date: deadline(draft.due),
      };
    },

    async mend(issue, draft, call) {
      if (missingFrom(issue.labels, draft.labels).length === 0) return issue;
      return { ...issue, labels: (await replaceLabels(issue, draft.labels, call)) ?? issue.labels };
    },

    async prepareUpdate(ref, patch, call) {
      if (patch.labels) await replaceLabels(ref, patch.labels, call);
      let logins = patch.assignees;
      if (logins?.length) {
        // Whoever is assigned already stays, even if Gitea would not offer them any more.
        const current = toIssue(ref.repo, await api.read(issueReply, { path: issuePath(ref), signal: call.signal }));
        const added = missingFrom(current.assignees, logins);
        logins = [...foundIn(current.assignees, logins), ...(await assignees.offered(ref.repo, added, call))];
      }
      const { title, body, state, due } = patch;
      return {
        title,
        body,
        state,
        assignees: logins,
        due_date: deadline(due),
        unset_due_date: due === null || undefined,
      };
    },

    async *repositories(owner, { signal }) {
      const kind = (await isGiteaOrganisation(api, owner, { signal })) ? "orgs" : "users";
      yield* list(repositoryReply, { path: `/${kind}/${component(owner)}/repos`, signal });
    },

    async topicsOf(repo, { signal }) {
      return (
        (await api.read(topicsReply, { path: `${repoPath(repo)}/topics`, query: { limit: 50 }, signal })).topics ?? []
      );
    },
  };
}

/** Gitea keeps an instant, moved to the end of its day in the zone given. This one has the same date from Hawaii to New Zealand. */
function deadline(date: string | null | undefined): string | undefined {
  return date ? `${date}T23:59:59+13:00` : undefined;
}
