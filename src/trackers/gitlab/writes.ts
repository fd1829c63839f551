/** Making and changing issues, merge requests and their comments. GitLab drops what it cannot set, and says nothing. */
import { cleanText } from "../../language/events/values.ts";
import { tidy } from "../forges/writes.ts";
import type { Call, Issue, IssuePatch, IssueRef, IssueSink } from "../sink.ts";
import { foundIn, warningsOf } from "../warnings.ts";
import { type GitLabApi, issuePath, projectPath } from "./api.ts";
import type { Ids } from "./ids.ts";
import { inertBody, mergeRequestTitle } from "./inert.ts";
import { requireList, toComment } from "./lists.ts";
import { type IssueReply, issueReply, noteReply, toIssue } from "./replies.ts";

type Writes = Pick<IssueSink, "createIssue" | "updateIssue" | "labels" | "createComment" | "deleteComment">;

export function gitlabWrites(api: GitLabApi, ids: Ids): Writes {
  const read = (ref: IssueRef, { signal }: Call): Promise<IssueReply> =>
    api.read(issueReply, { path: issuePath(ref), signal });

  /** GitLab refuses a change that names no field. */
  async function put(ref: IssueRef, body: object, call: Call): Promise<Issue> {
    if (Object.values(body).every((value) => value === undefined)) return toIssue(await read(ref, call));
    return toIssue(await api.read(issueReply, { method: "PUT", path: issuePath(ref), body, signal: call.signal }));
  }

  /** All but the text. Zero and the empty text clear a field. */
  async function fieldsOf(
    repo: string,
    { labels, assignees, milestone, due }: IssuePatch,
    call: Call,
  ): Promise<object> {
    const assignee_ids = assignees && (await ids.users(assignees, call));
    return {
      labels: labels && (await ids.labels(repo, labels, call)),
      assignee_ids: assignee_ids?.length === 0 ? [0] : assignee_ids,
      milestone_id: milestone === null ? 0 : milestone ? await ids.milestone(repo, milestone, call) : undefined,
      due_date: due === null ? "" : due,
    };
  }

  async function newText(ref: IssueRef, { title, body }: IssuePatch, call: Call): Promise<object> {
    const { is_pull_request: closes } = ref;
    const old = body !== undefined || (closes && title !== undefined) ? await read(ref, call) : undefined;
    return {
      title: closes && title ? mergeRequestTitle(title, old?.draft === true) : title,
      description: body && inertBody(body, { closes, replaces: old?.description }),
    };
  }

  return {
    async createIssue(repo, draft, call) {
      const wanted = tidy(draft);
      const path = `${projectPath(repo)}/issues`;
      const given = (names: string[] = []): string[] | undefined => (names.length > 0 ? names : undefined);
      const fields = await fieldsOf(
        repo,
        { ...wanted, labels: given(wanted.labels), assignees: given(wanted.assignees) },
        call,
      );
      const body = { ...fields, title: wanted.title, description: inertBody(wanted.body) };
      const issue = toIssue(
        await api.read(issueReply, { method: "POST", path, body, creates: true, signal: call.signal }),
      );
      return { issue, warnings: warningsOf(wanted, issue) };
    },

    async updateIssue(ref, patch, call) {
      const wanted = tidy(patch);
      // A merge request has no due date.
      const fields = await fieldsOf(ref.repo, ref.is_pull_request ? { ...wanted, due: undefined } : wanted, call);
      const state_event = patch.state && (patch.state === "closed" ? "close" : "reopen");
      const issue = await put(ref, { ...fields, ...(await newText(ref, wanted, call)), state_event }, call);
      return { issue, warnings: warningsOf(wanted, issue) };
    },

    labels: {
      async add(ref, names, call) {
        const add_labels = await ids.labels(ref.repo, names.map(cleanText), call);
        const { labels = [] } = add_labels ? await put(ref, { add_labels }, call) : {};
        return foundIn(labels, names).length > 0 ? labels : null;
      },
      async remove(ref, name, call) {
        const remove_labels = foundIn([name], (await read(ref, call)).labels).join(",");
        if (remove_labels) await put(ref, { remove_labels }, call);
      },
    },

    async createComment(ref, text, { signal }) {
      const request = { path: `${issuePath(ref)}/notes`, body: { body: inertBody(text) }, creates: true, signal };
      return toComment(api, ref, (await api.read(noteReply, { ...request, method: "POST" })).id);
    },

    async deleteComment(ref, id, call) {
      const path = `${issuePath(ref)}/notes/${Number(id)}`;
      const reply = await api.send({ method: "DELETE", path, tolerate: [404], signal: call.signal });
      if (reply.status === 404) await requireList(api, ref, call);
    },
  };
}
