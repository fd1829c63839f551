/** Making and changing issues and comments. */
import { cleanText } from "../../language/events/values.ts";
import type { ApiRequest } from "../http/api.ts";
import { complaint, type Reply } from "../http/failures.ts";
import { repoPath } from "../http/url.ts";
import { distinctNames, lossesOf, sameName } from "../losses.ts";
import {
  type Call,
  type Comment,
  type Issue,
  type IssueDraft,
  type IssuePatch,
  type IssueRef,
  TrackerError,
  type Written,
} from "../sink.ts";
import { type Dialect, issuePath } from "./dialect.ts";
import { requireIssues } from "./lookups.ts";
import { existingLabels } from "./relabel.ts";
import { commentReply, issueReply, milestoneReply } from "./replies.ts";

export async function createIssue(forge: Dialect, repo: string, draft: IssueDraft, call: Call): Promise<Written> {
  const wanted = tidy(draft);
  const made = await write(forge, repo, wanted, call, async (fields) => ({
    method: "POST",
    path: `${repoPath(repo)}/issues`,
    body: await forge.creationFields(repo, fields, call),
    creates: true,
    signal: call.signal,
  }));
  // The issue exists now. Whatever goes wrong from here on is a loss, not a failure.
  const issue = (await forge.mend?.(made, wanted, call).catch(() => made)) ?? made;
  return { issue, losses: lossesOf(wanted, issue) };
}

export async function updateIssue(forge: Dialect, ref: IssueRef, patch: IssuePatch, call: Call): Promise<Written> {
  const wanted = tidy(patch);
  const issue = await write(forge, ref.repo, wanted, call, async (fields) => ({
    method: "PATCH",
    path: issuePath(ref),
    body: await forge.prepareUpdate(ref, fields, call),
    signal: call.signal,
  }));
  return { issue, losses: lossesOf(wanted, issue) };
}

export async function createComment({ api }: Dialect, ref: IssueRef, body: string, { signal }: Call): Promise<Comment> {
  const path = `${issuePath(ref)}/comments`;
  const comment = await api.read(commentReply, {
    method: "POST",
    path,
    body: { body: cleanText(body) },
    creates: true,
    signal,
  });
  return { id: comment.id, url: comment.html_url };
}

export async function deleteComment(forge: Dialect, ref: IssueRef, id: number, call: Call): Promise<void> {
  const path = `${repoPath(ref.repo)}/issues/comments/${Number(id)}`;
  const reply = await forge.api.send({ method: "DELETE", path, tolerate: [404], signal: call.signal });
  if (reply.status === 404) await requireIssues(forge.api, ref.repo, call);
}

/** Sends a write. It is sent again only after a clear refusal, and then with fewer labels or assignees. */
async function write<T extends IssuePatch>(
  forge: Dialect,
  repo: string,
  wanted: T,
  call: Call,
  build: (fields: T) => Promise<ApiRequest>,
): Promise<Issue> {
  const milestone = await milestoneValue(forge, repo, wanted.milestone, call);
  for (let fields = wanted; ; ) {
    const built = await build(fields);
    const request = { ...built, body: { ...built.body, milestone }, tolerate: [403, 422] };
    const reply = await forge.api.send(request);
    const fewer = await withoutRefused(forge, repo, fields, reply, call);
    if (!fewer) return forge.toIssue(repo, forge.api.parse(issueReply, request, reply));
    fields = { ...fields, ...fewer };
  }
}

/** What to ask for instead, or null when the reply is no refusal that asking for less could cure. */
async function withoutRefused(
  forge: Dialect,
  repo: string,
  { labels, assignees }: IssuePatch,
  reply: Reply,
  call: Call,
): Promise<IssuePatch | null> {
  const shorter = (before: string[], after: string[]): string[] => (after.length < before.length ? after : []);
  if (reply.status < 300) return null;
  if (assignees?.length && /assignee|access to repo/i.test(complaint(reply))) {
    return { assignees: shorter(assignees, await forge.assignable(repo, assignees, call)) };
  }
  if (labels?.length && /label/i.test(complaint(reply))) {
    return { labels: shorter(labels, await existingLabels(forge, repo, labels, call)) };
  }
  return null;
}

/** Gitea names a milestone by id and clears it with 0, GitHub by number and with null. Undefined leaves it be. */
async function milestoneValue(
  forge: Dialect,
  repo: string,
  title: string | null | undefined,
  { signal }: Call,
): Promise<number | null | undefined> {
  if (title === null) return forge.name === "gitea" ? 0 : null;
  if (!title) return undefined;
  for (const state of ["open", "closed"]) {
    for await (const milestone of forge.list(milestoneReply, {
      path: `${repoPath(repo)}/milestones`,
      query: { state },
      signal,
    })) {
      if (sameName(milestone.title, title)) return milestone.number ?? milestone.id;
    }
  }
  return undefined;
}

/** Takes out what a forge would answer with a 500, which could not be told from an outage. */
function tidy<T extends IssuePatch>(fields: T): T {
  const { title, body, labels, assignees } = fields;
  if (title?.trim() === "")
    throw new TrackerError("permanent", "The title is empty. Give the task a title that always has text.");
  return {
    ...fields,
    title: title && cleanText(title),
    body: body && cleanText(body),
    labels: labels && distinctNames(labels.map(cleanText)),
    assignees: assignees && distinctNames(assignees.map(cleanText)),
  };
}
