/** IssueCoreRestSink: any tracker behind the small contract in docs/reference/rest-sink.md. */

import * as z from "zod";
import { MAX_ISSUE_NUMBER } from "../../actions/shared/inputs.ts";
import { type ApiRequest, createApi, jsonTransport } from "../http/api.ts";
import type { Reply } from "../http/failures.ts";
import type { Tracker } from "../kind.ts";
import { refusal } from "../refusals.ts";
import {
  blankIssue,
  type Creation,
  type Issue,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
  TrackerError,
} from "../sink.ts";
import { warningsOf } from "../warnings.ts";

const id = z.union([z.number(), z.string().regex(/^\d+$/).transform(Number)]).pipe(z.number().int().nonnegative());
const issueReply = z.object({
  number: id,
  url: z.string().nullish(),
  title: z.string().nullish(),
  body: z.string().nullish(),
  state: z.enum(["open", "closed"]).nullish(),
  labels: z.array(z.string()).nullish(),
  assignees: z.array(z.string()).nullish(),
  milestone: z.string().nullish(),
  due: z.string().nullish(),
  created_at: z.string().nullish(),
  updated_at: z.string().nullish(),
});
/** A keyed issue is updated from what is read, so a read that left out the body would wipe it. */
const wholeIssueReply = issueReply.extend({ title: z.string(), body: z.string(), state: z.enum(["open", "closed"]) });
const commentReply = z.object({ id, url: z.string().nullish() });

export function createIssueCoreRestSink(tracker: Tracker, url: string, token: string | undefined): IssueSink {
  const server = { name: "The REST tracker", url, settings: tracker.variables };
  const api = createApi(server, jsonTransport(server, token && `Bearer ${token}`));

  /** A request to one of the endpoints that a receiver may leave out. */
  async function optional(request: ApiRequest): Promise<Reply> {
    const unsupported = [404, 405, 501];
    const reply = await api.send({ ...request, tolerate: [...unsupported, ...(request.tolerate ?? [])] });
    if (!unsupported.includes(reply.status)) return reply;
    throw refusal(
      `The REST tracker answered ${request.method ?? "GET"} ${request.path} with ${reply.status}. Keyed issues and issue steps need that endpoint: add it as docs/reference/rest-sink.md describes, or use plain tasks.`,
    );
  }

  function creating(request: Omit<ApiRequest, "signal">, { idempotencyKey, signal }: Creation): ApiRequest {
    const headers = { "idempotency-key": idempotencyKey };
    return { ...request, method: "POST", headers, creates: true, tolerate: [409], signal };
  }

  function created<T>(schema: z.ZodType<T>, request: ApiRequest, reply: Reply): T {
    if (reply.status === 409)
      throw new TrackerError("unclear", "The REST tracker is still working on an earlier request with this key.");
    return api.parse(schema, request, reply);
  }

  function setLink(method: "PUT" | "DELETE"): IssueSink["link"] {
    return async (ref, other, kind, { signal }) => {
      const address = at(ref, `/links/${kind}/${Number(other.number)}`, { other_repo: other.repo });
      await optional({ method, ...address, signal });
    };
  }

  return {
    name: tracker.name,
    limits: { title: 255, body: 65_536 },
    settleMs: 0,
    idempotent: true,
    writeGapMs: 0,
    account: async () => "",
    // The contract has no request for this, so it reads an issue that cannot exist.
    ping: ({ signal }) => api.send({ path: "/issues/0", tolerate: [404, 501], signal }),
    // Sending again with the same key is safe, and gives what the first attempt made.
    findIssues: async () => [],
    findComments: async () => [],

    async createIssue(repo, draft, creation) {
      const request = creating({ path: "/issues", body: { repo, ...draft } }, creation);
      const issue = toIssue(repo, draft, created(issueReply, request, await api.send(request)));
      return { issue, warnings: warningsOf(draft, issue) };
    },

    async getIssue(ref, { signal }) {
      const request = { ...at(ref), tolerate: [410], signal };
      const reply = await optional(request);
      return reply.status === 410 ? null : toIssue(ref.repo, {}, api.parse(wholeIssueReply, request, reply));
    },

    async updateIssue(ref, patch, { signal }) {
      const request: ApiRequest = { method: "PATCH", ...at(ref), body: patch, signal };
      const issue = toIssue(ref.repo, patch, api.parse(issueReply, request, await optional(request)));
      return { issue, warnings: warningsOf(patch, issue) };
    },

    async createComment(ref, body, creation) {
      const request = creating({ ...at(ref, "/comments"), body: { body } }, creation);
      const comment = created(commentReply, request, await optional(request));
      return { id: comment.id, url: comment.url ?? "" };
    },

    async deleteComment(ref, comment, { signal }) {
      await optional({ method: "DELETE", ...at(ref, `/comments/${Number(comment)}`), tolerate: [410], signal });
    },

    link: setLink("PUT"),
    unlink: setLink("DELETE"),
  };
}

function at(ref: IssueRef, below = "", query = {}): Pick<ApiRequest, "path" | "query"> {
  return { path: `/issues/${Number(ref.number)}${below}`, query: { repo: ref.repo, ...query } };
}

/** A field that the reply leaves out is taken to have arrived as it was sent. */
function toIssue(repo: string, sent: IssuePatch, reply: z.infer<typeof issueReply>): Issue {
  if (reply.number > MAX_ISSUE_NUMBER) {
    throw refusal(
      `The REST tracker has the issue as number ${reply.number}. Have it give numbers up to ${MAX_ISSUE_NUMBER}.`,
    );
  }
  const fields = Object.entries({ ...sent, ...reply }).filter(
    ([name, value]) => name in issueReply.shape && value != null,
  );
  return { ...blankIssue({ repo, number: reply.number }), state: "open", ...Object.fromEntries(fields) };
}
