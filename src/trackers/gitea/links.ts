/** Gitea has dependencies only. A parent is blocked by its children, so a sub-issue becomes one too. */

import { issuePath, type Links, type Pager } from "../forges/dialect.ts";
import { requireIssues } from "../forges/lookups.ts";
import { issueReply, toIssue } from "../forges/replies.ts";
import type { Api } from "../http/api.ts";
import { failureOf } from "../http/failures.ts";
import { refusal } from "../refusals.ts";
import type { Call, IssueRef } from "../sink.ts";
import { sameName } from "../warnings.ts";

export function giteaLinks(api: Api, list: Pager): Links {
  async function isListed(ref: IssueRef, relation: string, other: IssueRef, { signal }: Call): Promise<boolean> {
    for await (const reply of list(issueReply, { path: `${issuePath(ref)}/${relation}`, signal })) {
      if (reply.number === other.number && sameName(toIssue(ref.repo, reply).repo, other.repo)) return true;
    }
    return false;
  }

  /** Gitea answers 500 when there is nothing to do, and for a circle, so after a 500 the lists decide. */
  async function change(method: "POST" | "DELETE", ref: IssueRef, other: IssueRef, call: Call): Promise<void> {
    const { signal } = call;
    const linking = method === "POST";
    // A name in the request's body is not redirected after a rename, so the present one is looked up.
    const found = await api.find(issueReply, { path: issuePath(other), tolerate: linking ? [] : [404], signal });
    if (!found) return requireIssues(api, other.repo, call);
    const blocker = toIssue(other.repo, found);
    const [owner, repo] = blocker.repo.split("/");
    const body = { owner, repo, index: blocker.number };
    const request = { method, path: `${issuePath(ref)}/dependencies`, body, tolerate: [409, 500], signal };
    const reply = await api.send(request);
    if (reply.status < 300 || (await isListed(ref, "dependencies", blocker, call)) === linking) return;
    if (linking && (await isListed(ref, "blocks", blocker, call))) {
      throw refusal(
        `${ref.repo}#${ref.number} already blocks ${other.repo}#${other.number}, so it cannot depend on it. Remove that link first.`,
      );
    }
    throw failureOf(api.server, request, reply);
  }

  return {
    async isLinked(ref, other, _kind, call) {
      const found = await api.find(issueReply, { path: issuePath(other), tolerate: [404], signal: call.signal });
      return Boolean(found && (await isListed(ref, "dependencies", toIssue(other.repo, found), call)));
    },
    link: (ref, other, _kind, call) => change("POST", ref, other, call),
    unlink: (ref, other, _kind, call) => change("DELETE", ref, other, call),
  };
}
