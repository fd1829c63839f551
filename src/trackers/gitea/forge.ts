/** Gitea and Forgejo. */
import type { Forge } from "../forge.ts";
import { assembleForge } from "../forges/assemble.ts";
import { issuePath } from "../forges/dialect.ts";
import { fetchUser } from "../forges/reads.ts";
import { issueReply, labelReply, listOf, repositoryReply, toIssue } from "../forges/replies.ts";
import { component, repoPath } from "../http/url.ts";
import { foundIn, missingFrom, sameName } from "../losses.ts";
import type { Call, IssueRef } from "../sink.ts";
import { createGiteaApi, type GiteaAccess, giteaPager, isOrganisation } from "./api.ts";
import { createAssignees } from "./assignees.ts";
import { formerNames } from "./former-names.ts";
import { giteaGit } from "./git.ts";
import { createLabels } from "./labels.ts";
import { giteaLinks } from "./links.ts";
import { hasPublicIssues } from "./public-issues.ts";

const topicsReply = repositoryReply.pick({ topics: true });

export function createGiteaForge(access: GiteaAccess, settleMs = 30_000): Forge {
  const api = createGiteaApi(access);
  const list = giteaPager(api);
  const labels = createLabels(api, list);
  const assignees = createAssignees(api);

  function freshLabelIds(repo: string, names: string[], call: Call): Promise<number[]> {
    labels.forget(repo);
    return labels.ids(repo, names, call);
  }

  /** Returns the labels that the issue then has, or undefined when we may not change them. */
  async function replaceLabels(ref: IssueRef, names: string[], call: Call): Promise<string[] | undefined> {
    const body = { labels: await freshLabelIds(ref.repo, names, call) };
    const path = `${issuePath(ref)}/labels`;
    const set = await api.find(listOf(labelReply), { method: "PUT", path, body, tolerate: [403], signal: call.signal });
    return set?.map((label) => label.name);
  }

  return assembleForge({
    name: "gitea",
    // Gitea takes 255 bytes of a title as they are, and the ellipsis of a cut one is three of them.
    limits: { title: 253, body: 200_000 },
    settleMs,
    writeGapMs: 0,
    api,
    list,
    toIssue,
    assignable: assignees.offered,
    ...giteaLinks(api, list),
    ...giteaGit(api, list),

    formerNames: (...args) => formerNames(list, ...args),
    hasPublicIssues: (...args) => hasPublicIssues(api.server, ...args),
    labelValues: freshLabelIds,
    async labelAddresses(ref, name, { signal }) {
      const present = await api.read(listOf(labelReply), { path: `${issuePath(ref)}/labels`, signal });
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
        type: "issues",
        state: query.state,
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
      const kind = (await isOrganisation(api, owner, { signal })) ? "orgs" : "users";
      for await (const repository of list(repositoryReply, { path: `/${kind}/${component(owner)}/repos`, signal })) {
        if (repository.topics !== undefined) yield repository;
        else
          yield {
            ...repository,
            ...(await api.read(topicsReply, {
              path: `${repoPath(repository.full_name)}/topics`,
              query: { limit: 50 },
              signal,
            })),
          };
      }
    },
  });
}

/** Gitea keeps an instant, moved to the end of its day in the zone given. This one has the same date from Hawaii to New Zealand. */
function deadline(date: string | null | undefined): string | undefined {
  return date ? `${date}T23:59:59+13:00` : undefined;
}
