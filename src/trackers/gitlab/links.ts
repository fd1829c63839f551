/**
 * GitLab's REST API has no sub-issues, so a parent is blocked by its children. Blocking takes a paid tier. Without
 * one, the two issues are only marked as related.
 */
import * as z from "zod";
import type { Links } from "../forges/dialect.ts";
import { complaint, failureOf } from "../http/failures.ts";
import { refusal } from "../refusals.ts";
import type { Call, IssueRef } from "../sink.ts";
import { type GitLabApi, issuePath } from "./api.ts";
import { requireList } from "./lists.ts";
import { type IssueReply, issueReply } from "./replies.ts";

const linkReply = z.object({
  project_id: z.number(),
  iid: z.number(),
  issue_link_id: z.number(),
  link_type: z.string(),
});
type Link = z.infer<typeof linkReply>;

export function gitlabLinks(api: GitLabApi): Links {
  /** Two issues have at most one link. `target` is null when the other issue is gone. */
  async function between(
    ref: IssueRef,
    other: IssueRef,
    call: Call,
  ): Promise<{ target: IssueReply | null; link?: Link }> {
    if (ref.is_pull_request)
      throw refusal(`GitLab links only issues, and ${ref.repo}!${ref.number} is a merge request.`);
    const { signal } = call;
    const target = await api.find(issueReply, { path: issuePath(other), tolerate: [404], signal });
    if (!target) return requireList(api, other, call).then(() => ({ target }));
    const links = await api.read(z.array(linkReply), { path: `${issuePath(ref)}/links`, signal });
    return { target, link: links.find((one) => one.project_id === target.project_id && one.iid === target.iid) };
  }
  const counts = (link?: Link): link is Link => link !== undefined && link.link_type !== "blocks";

  return {
    isLinked: async (ref, other, _kind, call) => counts((await between(ref, other, call)).link),

    async link(ref, other, _kind, call) {
      const { target, link } = await between(ref, other, call);
      const [one, two] = [ref, other].map(({ repo, number }) => `${repo}#${number}`);
      if (!target) throw refusal(`There is no issue ${two}.`);
      if (link?.link_type === "blocks")
        throw refusal(`${one} already blocks ${two}, so it cannot depend on it. Remove that link first.`);
      if (link) return;
      const ends = { target_project_id: target.project_id, target_issue_iid: target.iid };
      const request = { method: "POST" as const, path: `${issuePath(ref)}/links`, signal: call.signal };
      const reply = await api.send({
        ...request,
        body: { ...ends, link_type: "is_blocked_by" },
        tolerate: [400, 403, 409],
      });
      if (reply.status < 300 || reply.status === 409) return;
      if (!/link_type|license/i.test(complaint(reply))) throw failureOf(api.server, request, reply);
      await api.send({ ...request, body: ends, tolerate: [409] });
    },

    async unlink(ref, other, _kind, call) {
      const { link } = await between(ref, other, call);
      if (!counts(link)) return;
      const path = `${issuePath(ref)}/links/${link.issue_link_id}`;
      await api.send({ method: "DELETE", path, tolerate: [404], signal: call.signal });
    },
  };
}
