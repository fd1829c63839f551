/** Making and changing issues, their labels and their comments. */

import { distinctNames } from "../../common/names.ts";
import { cleanText } from "../../language/events/values.ts";
import type { ApiRequest } from "../http/api.ts";
import { complaint, failureOf, type Reply } from "../http/failures.ts";
import { component, repoPath } from "../http/url.ts";
import { refusal } from "../refusals.ts";
import type { Call, Comment, Issue, IssueDraft, IssuePatch, IssueRef, Written } from "../sink.ts";
import { sameName, warningsOf } from "../warnings.ts";
import { collect, type Dialect, issuePath } from "./dialect.ts";
import { requireIssues } from "./lookups.ts";
import { commentReply, issueReply, labelReply, listReply, milestoneReply } from "./replies.ts";

export async function createIssue(forge: Dialect, repo: string, draft: IssueDraft, call: Call): Promise<Written> {
  const wanted = tidy(draft);
  const made = await write(forge, repo, wanted, call, async (fields) => ({
    method: "POST",
    path: `${repoPath(repo)}/issues`,
    body: await forge.creationFields(repo, fields, call),
    creates: true,
    signal: call.signal,
  }));
  // The issue exists now. Whatever goes wrong from here on is a warning, not a failure.
  const issue = (await forge.mend?.(made, wanted, call).catch(() => made)) ?? made;
  return { issue, warnings: warningsOf(wanted, issue) };
}

export async function updateIssue(forge: Dialect, ref: IssueRef, patch: IssuePatch, call: Call): Promise<Written> {
  const wanted = tidy(patch);
  const issue = await write(forge, ref.repo, wanted, call, async (fields) => ({
    method: "PATCH",
    path: issuePath(ref),
    body: await forge.prepareUpdate(ref, fields, call),
    signal: call.signal,
  }));
  return { issue, warnings: warningsOf(wanted, issue) };
}

export async function createComment({ api }: Dialect, ref: IssueRef, body: string, { signal }: Call): Promise<Comment> {
  const request = { path: `${issuePath(ref)}/comments`, body: { body: cleanText(body) }, signal };
  const comment = await api.read(commentReply, { ...request, method: "POST", creates: true });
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

/** A milestone is named by its number where it has one, and else by its id. Undefined leaves it as it is. */
async function milestoneValue(
  forge: Dialect,
  repo: string,
  title: string | null | undefined,
  { signal }: Call,
): Promise<number | null | undefined> {
  if (title === null) return forge.noMilestone;
  if (!title) return undefined;
  for (const state of ["open", "closed"]) {
    const request = { path: `${repoPath(repo)}/milestones`, query: { state }, signal };
    for await (const milestone of forge.list(milestoneReply, request)) {
      if (sameName(milestone.title, title)) return milestone.number ?? milestone.id;
    }
  }
  return undefined;
}

/** Takes out what a forge would answer with a 500, which could not be told from an outage. */
export function tidy<T extends IssuePatch>(fields: T): T {
  const { title, body, labels, assignees } = fields;
  if (title?.trim() === "") throw refusal("The title is empty. Give the task a title that always has text.");
  return {
    ...fields,
    title: title && cleanText(title),
    body: body && cleanText(body),
    labels: labels && distinctNames(labels.map(cleanText)),
    assignees: assignees && distinctNames(assignees.map(cleanText)),
  };
}

/** Those of `names` that the repository has. */
async function existingLabels(forge: Dialect, repo: string, names: string[], call: Call): Promise<string[]> {
  const existing = await collect(forge.list(labelReply, { path: `${repoPath(repo)}/labels`, signal: call.signal }));
  return names.filter((name) => existing.some((label) => sameName(label.name, name)));
}

/** Unlike a whole list of labels, this leaves alone what anybody else sets meanwhile. */
export async function addLabels(forge: Dialect, ref: IssueRef, names: string[], call: Call): Promise<string[] | null> {
  const labels = await forge.labelValues(ref.repo, names.map(cleanText), call);
  if (labels.length === 0) return null;
  const path = `${issuePath(ref)}/labels`;
  const request = { method: "POST" as const, path, body: { labels }, tolerate: [403, 422], signal: call.signal };
  const reply = await forge.api.send(request);
  if (reply.status < 300) return forge.api.parse(listReply(labelReply), request, reply).map((label) => label.name);
  requireUnarchived(forge, request, reply);
  // Making a label takes more rights than setting one.
  const fewer = await existingLabels(forge, ref.repo, names, call);
  return fewer.length < names.length ? addLabels(forge, ref, fewer, call) : null;
}

export async function removeLabel(forge: Dialect, ref: IssueRef, name: string, call: Call): Promise<void> {
  for (const address of await forge.labelAddresses(ref, name, call)) {
    const path = `${issuePath(ref)}/labels/${component(address)}`;
    const request = { method: "DELETE" as const, path, tolerate: [403, 404, 422], signal: call.signal };
    requireUnarchived(forge, request, await forge.api.send(request));
  }
}

/** A 403 usually costs only the label. For an archived repository it must fail the step, since nothing can be written. */
function requireUnarchived({ api }: Dialect, request: ApiRequest, reply: Reply): void {
  if (reply.status === 403 && /archived/i.test(complaint(reply))) throw failureOf(api.server, request, reply);
}
