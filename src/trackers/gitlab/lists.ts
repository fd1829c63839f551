/** Reading issues, merge requests and their comments. */
import type * as z from "zod";
import type { Forge, IssueQuery, ListedIssue } from "../forge.ts";
import { collect } from "../forges/dialect.ts";
import { distinct, matches } from "../forges/lists.ts";
import { commentsSince, markedAmong } from "../forges/lookups.ts";
import type { Query } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call, Comment, IssueRef, Lookup } from "../sink.ts";
import { foundIn, sameName } from "../warnings.ts";
import { type GitLabApi, groupPath, issuePath, itemPath, mergeRequestPath, projectPath } from "./api.ts";
import type { Ids } from "./ids.ts";
import { plainBody } from "./plain-text.ts";
import { isGroup, projectsNamed, projectsOf, readProject } from "./projects.ts";
import { issueReply, noteReply, toIssue, toRepository } from "./replies.ts";

type Lists = Pick<
  Forge,
  "requireUnambiguous" | "findIssues" | "getIssue" | "findComments" | "listComments" | "listIssues" | "listOwnerIssues"
>;
type Reading = Call & Pick<Lookup, "onProgress">;

/** GitLab gives a note no address of its own. */
export function toComment(api: GitLabApi, ref: IssueRef, id: number): Comment {
  return { id, url: `${api.webUrl}/${ref.repo}/-${itemPath(ref)}#note_${id}` };
}

/** GitLab also answers 404 for what we may not see. This throws unless that can be ruled out. */
export async function requireList(api: GitLabApi, ref: Omit<IssueRef, "number">, call: Call): Promise<void> {
  const { repo, is_pull_request } = ref;
  if (is_pull_request) {
    await api.send({ path: `${projectPath(repo)}/merge_requests`, query: { per_page: 1 }, signal: call.signal });
    return;
  }
  // Issues that we may not see are not refused. Their list is just empty.
  const { issues_enabled, issues_access_level } = await readProject(api, repo, call);
  if (issues_enabled) return;
  throw refusal(
    issues_access_level === "disabled"
      ? `Issues are switched off in ${repo}. Switch them on in its settings.`
      : `The issues of ${repo} are for its members only. Make our account a member.`,
  );
}

export function gitlabLists(api: GitLabApi, ids: Ids, account: Forge["account"]): Lists {
  /** `parent` is the path of a project or a group. The issues come first, and each kind newest first. */
  async function* listed(
    parent: string,
    query: IssueQuery,
    call: Reading,
    more: Query = {},
  ): AsyncGenerator<ListedIssue> {
    const { kind = "issues", state, author, assignee, updated_before } = query;
    const filter = {
      author_username: author,
      assignee_username: assignee,
      updated_before: updated_before?.toISOString(),
    };
    // A merged merge request is not among the closed ones.
    const states = { issues: state, merge_requests: state === "closed" ? "all" : state };
    for (const [list, wanted] of Object.entries(states)) {
      if (kind === (list === "issues" ? "pull_requests" : "issues")) continue;
      const asked = {
        ...filter,
        ...more,
        state: wanted === "open" ? "opened" : wanted,
        order_by: "created_at",
        sort: "desc",
      };
      // Merge requests may be switched off, which leaves the issues.
      const tolerate = kind === "both" && list === "merge_requests" ? [403] : [];
      for await (const reply of api.list(issueReply, {
        path: `${parent}/${list}`,
        query: asked,
        tolerate,
        signal: call.signal,
      })) {
        await call.onProgress?.();
        const issue = toIssue(reply);
        if (matches(issue, query)) yield issue;
      }
    }
  }

  /** GitLab's filter minds letter case, so it gets only the labels that the project has in one spelling. */
  async function labelFilter(repo: string, names: string[], call: Call): Promise<Query> {
    const existing = names.length > 0 ? await ids.allLabels(repo, call) : [];
    const spellings = names.map((name) => foundIn([name], existing)).filter(({ length }) => length === 1);
    // These two words stand for "without labels" and "with any label".
    return {
      labels:
        spellings
          .flat()
          .filter((name) => !/^(none|any)$/i.test(name))
          .join(",") || null,
    };
  }

  function notes(ref: IssueRef, sort: "asc" | "desc", { signal }: Call): AsyncGenerator<z.infer<typeof noteReply>> {
    return api.list(noteReply, { path: `${issuePath(ref)}/notes`, query: { order_by: "created_at", sort }, signal });
  }

  const newestFirst = (issues: ListedIssue[]): ListedIssue[] =>
    issues.sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));

  return {
    async findIssues(repo, lookup) {
      const query: IssueQuery = { state: "all", labels: [], author: await account(lookup), assignee: null };
      return markedAmong(listed(projectPath(repo), query, lookup), lookup, api);
    },

    async requireUnambiguous(ref, { signal }) {
      if (ref.is_pull_request !== undefined) return;
      const reply = await api.send({ path: mergeRequestPath(ref), tolerate: [403, 404], signal });
      if (reply.status >= 300) return;
      throw refusal(
        `${ref.repo} has a merge request !${ref.number}, and GitLab numbers issues apart from those. Say which is meant, with "is_pull_request: true" or "is_pull_request: false" beside "number".`,
      );
    },

    async getIssue(ref, call) {
      const reply = await api.find(issueReply, { path: issuePath(ref), tolerate: [404], signal: call.signal });
      if (!reply) await requireList(api, ref, call);
      return reply && toIssue(reply);
    },

    async findComments(ref, lookup) {
      const ours = await account(lookup);
      const found = new Set<number>();
      for await (const { id, author, body, created_at } of notes(ref, "desc", lookup)) {
        await lookup.onProgress?.();
        if (sameName(author?.username ?? "", ours) && body.includes(lookup.marker)) found.add(id);
        if (new Date(created_at) < commentsSince(lookup, api)) break;
      }
      return [...found].sort((a, b) => a - b).map((id) => toComment(api, ref, id));
    },

    async listComments(ref, call) {
      const written = (await collect(notes(ref, "asc", call))).filter(({ system }) => !system);
      return written.map(({ author, body, created_at }) => ({
        author: author?.username ?? "",
        body: plainBody(body),
        created_at,
      }));
    },

    async listIssues(repo, query, read) {
      const filter = await labelFilter(repo, query.labels, read);
      const found = await distinct(listed(projectPath(repo), query, read, filter), repo, read);
      if (found.length === 0 && (query.kind ?? "issues") === "issues") await requireList(api, { repo }, read);
      return newestFirst(found);
    },

    async listOwnerIssues(owner, query, read) {
      async function* ofUser(): AsyncGenerator<ListedIssue> {
        for await (const project of projectsOf(api, owner, read)) {
          const isOff = { issues: project.issues_access_level, pull_requests: project.merge_requests_access_level };
          for (const kind of ["issues", "pull_requests"] as const) {
            if (project.archived || isOff[kind] === "disabled" || ![kind, "both"].includes(query.kind ?? "issues"))
              continue;
            yield* listed(projectPath(project.path_with_namespace), { ...query, kind }, read);
          }
        }
      }
      // Each project of a group can spell a label in its own letter case, so labels are compared only here.
      const all = (await isGroup(api, owner, read))
        ? listed(groupPath(owner), query, read, { non_archived: "true" })
        : ofUser();
      const found = await distinct(all, owner, read);
      const projects = await projectsNamed(api, new Set(found.map(({ repo }) => repo)), read);
      return newestFirst(found).flatMap((issue) => {
        const project = projects.get(issue.repo);
        return project ? { ...issue, private: issue.confidential || toRepository(project).private } : [];
      });
    },
  };
}
