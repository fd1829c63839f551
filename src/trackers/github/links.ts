/** GitHub's dependencies and sub-issues. Both name the other issue by its id, not by its number. */

import * as z from "zod";
import { issuePath, type Links, type Pager } from "../forges/dialect.ts";
import { requireIssues } from "../forges/lookups.ts";
import type { Api, ApiRequest } from "../http/api.ts";
import { failureOf } from "../http/failures.ts";
import { isRefusal, refusal } from "../refusals.ts";
import type { IssueRef, LinkKind } from "../sink.ts";

const identified = z.object({ id: z.number() });
const REFUSALS = [400, 404, 422];
const LACKING: Record<LinkKind, string> = {
  dependency:
    "This GitHub has no API for dependencies, which Enterprise Server has from 3.19. Name the other issue in the text instead.",
  sub_issue:
    "This GitHub has no API for sub-issues, as Enterprise Server up to 3.19 has none. Use a dependency, or name the other issue in the text.",
};

export function githubLinks(api: Api, list: Pager): Links {
  async function isListed(ref: IssueRef, kind: LinkKind, id: number, signal: AbortSignal): Promise<boolean> {
    const request = { path: listPath(ref, kind), signal };
    try {
      for await (const issue of list(identified, request)) if (issue.id === id) return true;
      return false;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // If the issue is there and this list is not, the server has no such links.
      await api.send({ path: issuePath(ref), signal });
      throw (await api.send({ ...request, tolerate: [404] })).status === 404 ? refusal(LACKING[kind]) : error;
    }
  }

  /** A refusal does not say reliably whether there was nothing to do, so the list decides. */
  async function change(ref: IssueRef, kind: LinkKind, id: number, request: ApiRequest): Promise<void> {
    const reply = await api.send({ ...request, tolerate: REFUSALS });
    if (reply.status < 300) return;
    const linked = await isListed(ref, kind, id, request.signal);
    if (linked !== (request.method === "POST")) throw failureOf(api.server, request, reply);
  }

  return {
    async isLinked(ref, other, kind, { signal }) {
      const found = await api.find(identified, { path: issuePath(other), tolerate: [404, 410], signal });
      return Boolean(found && (await isListed(ref, kind, found.id, signal)));
    },

    async link(ref, other, kind, { signal }) {
      const { id } = await api.read(identified, { path: issuePath(other), signal });
      const body = kind === "sub_issue" ? { sub_issue_id: id } : { issue_id: id };
      await change(ref, kind, id, { method: "POST", path: listPath(ref, kind), body, signal });
    },

    async unlink(ref, other, kind, call) {
      const { signal } = call;
      const found = await api.find(identified, { path: issuePath(other), tolerate: [404, 410], signal });
      if (!found) return requireIssues(api, other.repo, call);
      const target =
        kind === "sub_issue"
          ? { path: `${issuePath(ref)}/sub_issue`, body: { sub_issue_id: found.id } }
          : { path: `${listPath(ref, kind)}/${found.id}` };
      await change(ref, kind, found.id, { method: "DELETE", ...target, signal });
    },
  };
}

function listPath(ref: IssueRef, kind: LinkKind): string {
  return `${issuePath(ref)}/${kind === "sub_issue" ? "sub_issues" : "dependencies/blocked_by"}`;
}
