/** IssueCoreRestSink: any tracker behind the small contract in docs/rest-sink.md. */
import * as z from "zod";
import { MAX_ISSUE_NUMBER } from "../../language/actions/builtin.ts";
import { type ApiRequest, createApi, jsonTransport } from "../http/api.ts";
import type { Reply } from "../http/failures.ts";
import { lossesOf } from "../losses.ts";
import {
  type Call,
  type Creation,
  type Issue,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
  type LinkKind,
  TrackerError,
} from "../sink.ts";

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

export function createIssueCoreRestSink(url: string, token: string | undefined): IssueSink {
  const server = { name: "The REST tracker", url, settings: { url: "ISSUE_CORE_URL", token: "ISSUE_CORE_TOKEN" } };
  const api = createApi(server, jsonTransport(server, token && `Bearer ${token}`));

  /** A request to one of the endpoints that a receiver may leave out. */
  async function optional(request: ApiRequest): Promise<Reply> {
    const unsupported = [404, 405, 501];
    const reply = await api.send({ ...request, tolerate: [...unsupported, ...(request.tolerate ?? [])] });
    if (!unsupported.includes(reply.status)) return reply;
    throw new TrackerError(
      "permanent",
      `The REST tracker answered ${request.method ?? "GET"} ${request.path} with ${reply.status}. Keyed issues and issue steps need that endpoint: add it as docs/rest-sink.md describes, or use plain tasks.`,
    );
  }

  function creating(request: Omit<ApiRequest, "signal">, { idempotencyKey, signal }: Creation): ApiRequest {
    return {
      ...request,
      method: "POST",
      headers: { "idempotency-key": idempotencyKey },
      creates: true,
      tolerate: [409],
      signal,
    };
  }

  function created<T>(schema: z.ZodType<T>, request: ApiRequest, reply: Reply): T {
    if (reply.status === 409)
      throw new TrackerError("unclear", "The REST tracker is still working on an earlier request with this key.");
    return api.parse(schema, request, reply);
  }

  async function setLink(
    method: "PUT" | "DELETE",
    ref: IssueRef,
    other: IssueRef,
    kind: LinkKind,
    { signal }: Call,
  ): Promise<void> {
    await optional({
      method,
      ...at(ref, `/links/${kind}/${Number(other.number)}`, { other_repo: other.repo }),
      signal,
    });
  }

  return {
    name: "rest",
    limits: { title: 255, body: 65_536 },
    settleMs: 0,
    writeGapMs: 0,
    account: async () => "",
    // Sending again with the same key is safe, and gives what the first attempt made.
    findIssues: async () => [],
    findComments: async () => [],

    async createIssue(repo, draft, creation) {
      const request = creating({ path: "/issues", body: { repo, ...draft } }, creation);
      const issue = toIssue(repo, draft, created(issueReply, request, await api.send(request)));
      return { issue, losses: lossesOf(draft, issue) };
    },

    async getIssue(ref, { signal }) {
      const request = { ...at(ref), tolerate: [410], signal };
      const reply = await optional(request);
      return reply.status === 410 ? null : toIssue(ref.repo, {}, api.parse(wholeIssueReply, request, reply));
    },

    async updateIssue(ref, patch, { signal }) {
      const request: ApiRequest = { method: "PATCH", ...at(ref), body: patch, signal };
      const issue = toIssue(ref.repo, patch, api.parse(issueReply, request, await optional(request)));
      return { issue, losses: lossesOf(patch, issue) };
    },

    async createComment(ref, body, creation) {
      const request = creating({ ...at(ref, "/comments"), body: { body } }, creation);
      const comment = created(commentReply, request, await optional(request));
      return { id: comment.id, url: comment.url ?? "" };
    },

    async deleteComment(ref, comment, { signal }) {
      await optional({ method: "DELETE", ...at(ref, `/comments/${Number(comment)}`), tolerate: [410], signal });
    },

    link: (...args) => setLink("PUT", ...args),
    unlink: (...args) => setLink("DELETE", ...args),
  };
}

function at(ref: IssueRef, below = "", query = {}): Pick<ApiRequest, "path" | "query"> {
  return { path: `/issues/${Number(ref.number)}${below}`, query: { repo: ref.repo, ...query } };
}

/** A field that the reply leaves out is taken to have arrived as it was sent. */
function toIssue(repo: string, sent: IssuePatch, reply: z.infer<typeof issueReply>): Issue {
  if (reply.number > MAX_ISSUE_NUMBER) {
    throw new TrackerError(
      "permanent",
      `The REST tracker has the issue as number ${reply.number}. Have it give numbers up to ${MAX_ISSUE_NUMBER}.`,
    );
  }
  const fields = { ...sent, ...reply };
  return {
    repo,
    number: reply.number,
    url: reply.url ?? "",
    title: fields.title ?? "",
    body: fields.body ?? "",
    state: fields.state ?? "open",
    author: "",
    labels: fields.labels ?? [],
    assignees: fields.assignees ?? [],
    milestone: fields.milestone ?? null,
    due: fields.due ?? null,
    created_at: reply.created_at ?? "",
    updated_at: reply.updated_at ?? "",
  };
}
